"""One timed interface to our trackers, inside the node's pipeline, and to the baselines."""

import hashlib
import json
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Box, Result, State
from dsnet_tracker.messages.reports import Report, TargetState
from dsnet_tracker.pipeline.frames import Frame
from dsnet_tracker.pipeline.tracker_specs import TrackerSpec
from dsnet_tracker.trackers.baseline_trackers import BASELINE_TRACKERS, BaselineTracker
from dsnet_tracker.trackers.registry import create_tracker

if TYPE_CHECKING:
    from dsnet_tracker.trackers.base import Tracker

NO_LOSS_TIMEOUT = {"give_up_after": 0}
"""Pipeline settings for benchmarks, which expect re-detection after an absence of any length."""

_TRACKING_PACKAGES = (
    *("features", "filters", "geometry", "localization"),
    *("models", "pipeline", "runtime", "trackers"),
)


class TrackerRunner:
    """Runs the tracker of a spec on one target at a time."""

    def __init__(
        self, spec: TrackerSpec, pipeline_settings: Mapping[str, Any] = NO_LOSS_TIMEOUT
    ) -> None:
        self.tracker: BaselineTracker | Tracker
        cv2.setNumThreads(spec.threads)
        if spec.tracker in BASELINE_TRACKERS:
            self.tracker = BaselineTracker(spec.tracker, spec.peer_models)
        else:
            # Imported here so that it does not count in a baseline's memory and start-up time.
            from dsnet_tracker.pipeline.pipeline import Pipeline
            from dsnet_tracker.pipeline.settings import PipelineSettings

            # A box always arrives with its frame, so the frame buffer is not needed.
            settings = PipelineSettings.parse({**pipeline_settings, "history": 0})
            self.tracker = tracker = create_tracker(
                spec.tracker, spec.device, spec.threads, spec.weights, **spec.settings
            )
            self._create_pipeline = partial(Pipeline, lambda: tracker, settings)
        self._name, self.device = spec.tracker, self.tracker.device
        self.result = Result(Box(0, 0, 0, 0), 0.0, State.LOST)
        """The latest result; LOST at the last box after the pipeline has dropped the target."""
        self.seconds = 0.0
        """The wall time of the latest `process_frame`."""
        self.has_loaded_target = False
        """Whether the target came from `load_target`, and so needs no initial box."""

    def describe_configuration(self) -> dict[str, Any]:
        """Everything but the frames that determines the results, as JSON values."""
        configuration = {
            "tracker": self._name,
            "fingerprint": self.tracker.fingerprint,
            "device": self.device.split(":")[0],
        }
        if isinstance(self.tracker, BaselineTracker):
            return configuration
        settings = json.loads(self.tracker.settings.model_dump_json())
        return configuration | {"code": _hash_tracking_code(), "settings": settings}

    def load_target(self, path: Path) -> None:
        """Start from a saved target, which is LOST until it is found."""
        self.check_saves_targets()
        self._pipeline = self._create_pipeline()
        self._pipeline.load_target(path, follow=True)
        self.has_loaded_target = True

    def save_target(self, path: Path) -> None:
        """Write the target's trusted views, also after the pipeline has dropped it."""
        self.check_saves_targets()
        if self._pipeline.followed_id:
            self._pipeline.save_target(self._pipeline.followed_id, path)
        elif not isinstance(self.tracker, BaselineTracker):
            self.tracker.save_target(path)

    def check_saves_targets(self) -> None:
        """Raise `InputError` if the tracker is a baseline, which cannot save or load a target."""
        if isinstance(self.tracker, BaselineTracker):
            raise InputError(f"the tracker {self._name} cannot save or load a target")

    def process_frame(self, frame: Frame, initial_box: Box | None = None) -> Report:
        """Track the target into `frame`, or start a new one at `initial_box` (0-based pixels)."""
        start_time, tracker, image = time.perf_counter(), self.tracker, frame.image
        if isinstance(tracker, BaselineTracker):
            result = tracker.init(image, initial_box) if initial_box else tracker.update(image)
            targets = (TargetState(1, "", *result),)
            report = Report(frame.stamp, (image.shape[1], image.shape[0]), targets, 1)
        else:
            if initial_box:
                self._pipeline, self.has_loaded_target = self._create_pipeline(), False
            report = self._pipeline.process_frame(frame, initial_box)
        self.seconds = time.perf_counter() - start_time
        if target := report.followed:
            self.result = Result(target.box, target.confidence, target.state)
        else:
            self.result = Result(self.result.box, 0.0, State.LOST)
        return report


def _hash_tracking_code() -> str:
    """A digest of the source, since a checkout changes more often than its version number."""
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for package in _TRACKING_PACKAGES:
        for path in sorted((root / package).glob("**/*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
