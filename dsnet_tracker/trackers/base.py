"""The public tracker."""

import hashlib
import os
from collections import abc
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dsnet_tracker.core.errors import InputError, NotInitializedError
from dsnet_tracker.core.results import Box, Image, Result
from dsnet_tracker.geometry.boxes import validate_box
from dsnet_tracker.geometry.crops import get_image_size
from dsnet_tracker.trackers.components import load_components
from dsnet_tracker.trackers.engine import TrackingEngine
from dsnet_tracker.trackers.localizer import localize_batch
from dsnet_tracker.trackers.long_term import LongTermTracker
from dsnet_tracker.trackers.presence.saved_target import SavedTarget, read_target, write_target
from dsnet_tracker.trackers.settings import TrackerSettings


class Tracker:
    """Tracks one target at a time. Create one with `create_tracker`."""

    def __init__(self, name: str, settings: TrackerSettings, engine: TrackingEngine) -> None:
        self.name, self.settings, self.engine, self.device = name, settings, engine, engine.device
        self._components = load_components(name, settings, engine, engine.weights)
        embedder = self._components.embedder
        digests = f"{engine.model_digest} {embedder and embedder.digest}"
        description = f"{name} {settings.model_dump_json()} {digests}"
        self.fingerprint = hashlib.sha256(description.encode()).hexdigest()[:16]
        """Changes with the tracker's name, settings or weights."""
        self._long_term_tracker: LongTermTracker | None = None
        if engine.is_new_runner:
            self._warm_up()

    @property
    def long_term_tracker(self) -> LongTermTracker:
        """The state of the current target."""
        if self._long_term_tracker is None:
            raise NotInitializedError("the tracker has no target: call init before update")
        return self._long_term_tracker

    @property
    def marks(self) -> tuple[NDArray[np.float64], ...]:
        """Groups of (count, 2) image pixels to draw for the latest frame: HCF's particles."""
        return self.long_term_tracker.localizer.particles

    def init(self, image: Image, box: abc.Iterable[float]) -> None:
        """Replace the target by the one in `box` (x, y, w, h). On an error nothing changes."""
        target = validate_box(box, *get_image_size(image))
        self._long_term_tracker = LongTermTracker.from_image(self._components, image, target)

    def update(self, image: Image) -> Result:
        """Locate the target in the next frame."""
        return update_batch([self], image)[0]

    @property
    def state_cause(self) -> str:
        """Why the state last changed."""
        return self.long_term_tracker.state_cause

    def save_target(
        self, path: str | os.PathLike[str], metadata: abc.Mapping[str, str] | None = None
    ) -> None:
        """Write the trusted views and `metadata` to a file that only its owner can read."""
        write_target(Path(path), self.export_target()._replace(metadata=metadata or {}))

    def load_target(self, path: str | os.PathLike[str]) -> dict[str, str]:
        """Replace the target with a saved one, which starts LOST, and return its metadata.

        On an error nothing changes.
        """
        saved = read_target(Path(path))
        self.import_target(saved)
        return dict(saved.metadata)

    def export_target(self) -> SavedTarget:
        """Return what `save_target` writes."""
        return self.long_term_tracker.export_target()

    def import_target(
        self, saved: SavedTarget, image: Image | None = None, box: Box | None = None
    ) -> None:
        """Like `load_target`, for any tracker's `export_target`; TRACKING if it is in `box`."""
        if image is None or box is None:
            self._long_term_tracker = LongTermTracker.from_saved(self._components, saved)
        else:
            self._long_term_tracker = LongTermTracker.from_image(
                self._components, image, validate_box(box, *get_image_size(image)), saved.patches
            )

    def add_detections(self, boxes: abc.Iterable[abc.Iterable[float]]) -> None:
        """Give a detector's boxes (x, y, w, h) of the target's class, from a recent frame.

        While LOST they are candidates, and otherwise distractors. Invalid boxes are ignored.
        """
        self.long_term_tracker.add_detections(Box(*map(float, box)) for box in boxes)

    def apply_camera_motion(self, homography: ArrayLike) -> None:
        """Give the 3×3 mapping from the last image's pixels to the next's, before `update`."""
        matrix = np.asarray(homography, np.float64)
        if matrix.shape != (3, 3) or not np.isfinite(matrix).all():
            raise InputError(f"homography of shape {matrix.shape} is not a finite 3×3 matrix")
        self.long_term_tracker.apply_camera_motion(matrix)

    def reject_redetection(self) -> None:
        """Return to LOST, right after an `update` that went from LOST to TRACKING."""
        self.long_term_tracker.reject_redetection()

    def _warm_up(self) -> None:
        """Run an initialization and a frame, so that no real frame allocates or loads anything."""
        image = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
        self.init(image, Box(32, 32, 32, 32))
        self.update(image)
        self._long_term_tracker = None


def update_batch(trackers: abc.Sequence[Tracker], image: Image) -> list[Result]:
    """Update each tracker, with one batched step for all that have the same configuration."""
    targets = [tracker.long_term_tracker for tracker in trackers]
    get_image_size(image)
    regions = [target.get_search_regions(image) for target in targets]
    candidates = localize_batch(
        [(target.localizer, own) for target, own in zip(targets, regions, strict=True)]
    )
    return [target.process_candidates(own) for target, own in zip(targets, candidates, strict=True)]
