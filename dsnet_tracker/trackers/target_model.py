"""Everything that is learned about one target, with checkpoints to roll back to."""

from collections import abc, deque
from typing import Any, NamedTuple

import cv2
import numpy as np

from dsnet_tracker.core.results import Box, Image
from dsnet_tracker.trackers.candidate import Candidate
from dsnet_tracker.trackers.components import TrackerComponents
from dsnet_tracker.trackers.localizer import TargetLocalizer
from dsnet_tracker.trackers.presence.color_histogram import compute_color_histogram
from dsnet_tracker.trackers.presence.confidence import ConfidenceEstimator
from dsnet_tracker.trackers.presence.identity_embedder import extract_patch
from dsnet_tracker.trackers.presence.identity_memory import (
    MAX_VIEW_COUNT,
    GalleryView,
    IdentityMemory,
    IdentityScores,
)
from dsnet_tracker.trackers.presence.illumination import IlluminationChange
from dsnet_tracker.trackers.presence.observation import UNCHECKED_IDENTITY, Observation
from dsnet_tracker.trackers.search_region import SearchRegion

_CHECKPOINT_INTERVAL, _TRUST_DELAY = 3, 8
"""In frames. A checkpoint is trusted once the identity has held for the delay after it, since a
box that slides onto another object passes the check for its first few frames."""
_MIN_REGION_CONTRAST = 0.5
"""In grey levels. A flatter search region, such as a black frame's, shows no target."""
_RELIT_VIEW_COUNT = 6


class _Checkpoint(NamedTuple):
    frame_index: int
    region: SearchRegion
    box: Box
    view: GalleryView | None
    localizer_state: Any


class TargetModel:
    """The localizer, the confidence's running means and the identity memory of one target."""

    def __init__(
        self, components: TrackerComponents, image: Image, box: Box, patches: abc.Iterable[Image]
    ) -> None:
        """Learn the target in `box` of `image`. `patches` are its views for the gallery."""
        self._components, self._embedder = components, components.embedder
        self._unchecked_patches = list(patches)[-MAX_VIEW_COUNT:]
        self.identity = None
        if self._embedder:
            self.identity = IdentityMemory(list(map(self._make_view, self._unchecked_patches)))
        self._learn_first_view(SearchRegion.from_box(box, image, components.settings.window))

    def observe_candidate(self, candidate: Candidate, searching: bool) -> Observation:
        """Score a candidate, without checking its identity or learning from it."""
        histogram = compute_color_histogram(candidate.region, candidate.refined_box)
        color_distance = self.estimator.measure_color_distance(histogram)
        features = self.estimator.extract_features(candidate, color_distance, searching)
        confidence = self.estimator.estimate_confidence(features)
        if cv2.meanStdDev(candidate.region.pixels[::8, ::8])[1].max() < _MIN_REGION_CONTRAST:
            confidence = 0.0
        return Observation(candidate, histogram, color_distance, features, confidence)

    def identify_box(self, image: Image, box: Box) -> tuple[GalleryView | None, IdentityScores]:
        """Embed any box of `image`, and compare it with the identity memory."""
        if self.identity is None:
            return None, UNCHECKED_IDENTITY
        view = self._make_view(extract_patch(image, box))
        return view, self.identity.compare_embedding(view.embedding)

    def update_model(self, observation: Observation, box: Box, weight: float) -> None:
        """Learn that the target is in `box`, with a `weight` from 0 to 1."""
        candidate = observation.candidate
        self.estimator.update_means(
            candidate.peak, observation.histogram, observation.color_distance
        )
        self.localizer.update_model(candidate, box, weight)

    def confirm_identity(self, observation: Observation, box: Box, frame_index: int) -> None:
        """Record a frame whose identity is accepted, and trust the checkpoints that are due."""
        if self.identity:
            if observation.view is None:
                return
            self.identity.latest_embedding = observation.view.embedding
            self.identity.update_mean(observation.identity.target)
        while self._pending and frame_index - self._pending[0].frame_index >= _TRUST_DELAY:
            self._trusted = self._pending.popleft()
            if self.identity and self._trusted.view:
                self.identity.add_view(self._trusted.view)
        if not self._pending or frame_index - self._pending[-1].frame_index >= _CHECKPOINT_INTERVAL:
            region, state = observation.candidate.region, self.localizer.snapshot()
            self._pending.append(_Checkpoint(frame_index, region, box, observation.view, state))

    def roll_back(self) -> None:
        """Discard what was learned since the last trusted checkpoint."""
        self._pending.clear()
        if self.identity:
            self.identity.latest_embedding = None
        self.localizer.restore(self._trusted.localizer_state)

    def adapt_to_illumination(self, change: IlluminationChange) -> None:
        """Learn the target again from its latest views, as they would look after `change`."""
        latest = self._pending[-1] if self._pending else self._trusted
        if self.identity:
            views = self.identity.views
            stride = -(-len(views) // _RELIT_VIEW_COUNT)
            patches = [view.patch for view in [*views[::-stride], *filter(None, [latest.view])]]
            for patch in patches:
                self.identity.add_view(self._make_view(change.apply(patch)))
        context, box = _undistort_context(latest)
        window = self._components.settings.window
        self._learn_first_view(SearchRegion.from_box(box, change.apply(context), window))

    def learn_colors(self, image: Image, box: Box) -> None:
        """Learn the target again from a colour image, after it was tracked in grey ones."""
        if self.identity:
            self.identity.add_view(self._make_view(extract_patch(image, box)))
        self._learn_first_view(SearchRegion.from_box(box, image, self._components.settings.window))

    def export_views(self) -> tuple[Image, Box, Image]:
        """Return a trusted view with its surroundings, the box in it, and the gallery's patches."""
        views = self.identity.views if self.identity else ()
        patches = [view.patch for view in views] or self._unchecked_patches
        return *_undistort_context(self._trusted), np.stack(patches)

    def _learn_first_view(self, region: SearchRegion) -> None:
        settings, engine, _, weights = self._components
        self.localizer = TargetLocalizer(settings, engine, region)
        histogram = compute_color_histogram(region, region.expected)
        self.estimator = ConfidenceEstimator(weights, histogram)
        self._trusted = _Checkpoint(0, region, region.expected, None, self.localizer.snapshot())
        self._pending: deque[_Checkpoint] = deque()

    def _make_view(self, patch: Image) -> GalleryView:
        assert self._embedder
        return GalleryView(patch, self._embedder.embed_patch(patch))


def _undistort_context(checkpoint: _Checkpoint) -> tuple[Image, Box]:
    """Return a checkpoint's search region with square pixels, and the target's box in it."""
    (x, y, w, h), side = checkpoint.region.crop.window, checkpoint.region.crop.side
    size = round(side * max(w / h, 1)), round(side * max(h / w, 1))
    scale_x, scale_y, box = size[0] / w, size[1] / h, checkpoint.box
    context = np.asarray(cv2.resize(checkpoint.region.pixels, size), np.uint8)
    return context, Box(
        (box.x - x) * scale_x, (box.y - y) * scale_y, box.w * scale_x, box.h * scale_y
    )
