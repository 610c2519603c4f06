"""Localizing one target in search regions, and scheduling the updates of its models."""

import math
import random
from collections import abc, defaultdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.results import Box
from dsnet_tracker.trackers.candidate import Candidate
from dsnet_tracker.trackers.engine import TrackingEngine
from dsnet_tracker.trackers.search_region import SearchRegion
from dsnet_tracker.trackers.settings import TrackerSettings
from dsnet_tracker.trackers.step.records import (
    Feedback,
    Measurement,
    PendingUpdate,
    Query,
    StepRequest,
    StepResult,
    StepRunner,
)

_MIN_REFINED_SIZE = 0.3
"""The smallest ratio of a side of `Candidate.refined_box` to that of `peak_box`."""


class ModelSnapshot(NamedTuple):
    """All that a localizer has learned. It is immutable."""

    state: Any
    pending_update: PendingUpdate | None
    frame_count: int
    """The number of frames learned from since the first."""


class TargetLocalizer:
    """The learned models of one target, initialized on the `expected` box of `first_region`."""

    def __init__(
        self, settings: TrackerSettings, engine: TrackingEngine, first_region: SearchRegion
    ) -> None:
        self.runner, self._method = engine.runner, engine.method
        window = settings.window
        self._prior_precision = (window.context / window.prior) ** 2 if window.prior else 0.0
        self._random = random.Random(self._method.seed)
        box = first_region.crop.to_crop(first_region.expected)
        state = self.runner.initialize(self._method.make_training_crops(first_region.pixels, box))
        self._model = ModelSnapshot(state, None, 0)
        self.particles: tuple[NDArray[np.float64], ...] = ()
        """Groups of (count, 2) image pixels from the last search region, if they are shown."""

    def localize(self, regions: abc.Sequence[SearchRegion]) -> list[Candidate]:
        """Return one candidate for each search region."""
        return localize_batch([(self, regions)])[0]

    def update_model(self, candidate: Candidate, box: Box, weight: float) -> None:
        """Learn that the target is at `box` (image pixels) in the region of `candidate`.

        `weight`, from 0 to 1, scales the learning rates. The next step does the work.
        """
        if self._model.pending_update is not None:
            self.process_result([], *self.runner.run_step([self.make_request([])]))
        frame_count = self._model.frame_count + 1
        crop_box, peak_box = candidate.region.crop.to_crop(box), candidate.peak_box
        scale_change = math.log(box.w / peak_box.w), math.log(box.h / peak_box.h)
        feedback = {
            name: Feedback(
                (*crop_box.center, *crop_box.size), scale_change, [weight * rate], [frame_count]
            )
            for name, rate in self._method.schedule_updates(frame_count).items()
        }
        update = PendingUpdate(candidate.samples, feedback) if feedback else None
        self._model = ModelSnapshot(self._model.state, update, frame_count)

    def snapshot(self) -> ModelSnapshot:
        """Return the learned state for `restore`. Nothing is copied."""
        return self._model

    def restore(self, snapshot: ModelSnapshot) -> None:
        """Discard all that was learned since `snapshot`."""
        self._model = snapshot

    def make_request(self, regions: abc.Sequence[SearchRegion]) -> StepRequest:
        """Return the runner's input for these search regions."""
        queries = [
            Query(
                size=region.crop.to_crop(region.expected).size,
                prior_precision=[
                    self._prior_precision / region.prior_scale**2 if region.prior_scale else 0.0
                ],
                noise=[self._random.random()],
            )
            for region in regions
        ]
        crops = [region.pixels for region in regions]
        return StepRequest(self._model.state, self._model.pending_update, crops, queries)

    def process_result(
        self, regions: abc.Sequence[SearchRegion], result: StepResult
    ) -> list[Candidate]:
        """Adopt the updated state, and return the candidates of the request for `regions`."""
        self._model = ModelSnapshot(result.state, None, self._model.frame_count)
        if regions and result.measurements[-1].particles is not None:
            window = regions[-1].crop.window
            offsets = np.transpose(result.measurements[-1].particles) / 2 * window.size
            self.particles = tuple(self._method.split_particles(offsets + window.center))
        return list(map(_make_candidate, regions, result.measurements, result.samples))


def localize_batch(
    searches: abc.Sequence[tuple[TargetLocalizer, abc.Sequence[SearchRegion]]],
) -> list[list[Candidate]]:
    """Return each localizer's candidates, with one step for all localizers that share a runner."""
    indices_by_runner: dict[StepRunner, list[int]] = defaultdict(list)
    for index, (localizer, regions) in enumerate(searches):
        if regions:
            indices_by_runner[localizer.runner].append(index)
    candidates: list[list[Candidate]] = [[] for _ in searches]
    for runner, indices in indices_by_runner.items():
        requests = [searches[index][0].make_request(searches[index][1]) for index in indices]
        for index, result in zip(indices, runner.run_step(requests), strict=True):
            localizer, regions = searches[index]
            candidates[index] = localizer.process_result(regions, result)
    return candidates


def _make_candidate(region: SearchRegion, measurement: Measurement, samples: Any) -> Candidate:
    x, y, w, h = measurement.box
    left, top, right, bottom = measurement.edges
    refined_box = Box.from_center(
        (x + w * (left + right) / 2, y + h * (top + bottom) / 2),
        (w * max(right - left, _MIN_REFINED_SIZE), h * max(bottom - top, _MIN_REFINED_SIZE)),
    )
    to_image = region.crop.to_image
    return Candidate(
        region=region,
        peak_box=to_image(Box.from_center((x, y), (w, h))),
        refined_box=to_image(refined_box),
        scale_change=tuple(measurement.scale_change),
        peak=measurement.peak[0],
        second_peak=measurement.second_peak[0],
        second_peak_box=to_image(Box.from_center(measurement.second_center, (w, h))),
        cell_score=measurement.cell_score[0],
        match_logit=measurement.match_logit[0],
        edge_error=math.exp(sum(measurement.log_edge_errors) / 4),
        samples=samples,
    )
