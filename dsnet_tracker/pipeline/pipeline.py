"""Frames and targets in, target states and locations out. The node and bag replay both run this.

pipeline = Pipeline(lambda: create_tracker("msc_dcf"), PipelineSettings(target_height=1.7))
report = pipeline.process_frame(Frame(image, stamp, camera), initial_box=(x, y, w, h))
report = pipeline.process_frame(Frame(next_image, next_stamp, camera))
report.followed.location
"""

import contextlib
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Box, Image, Result, State
from dsnet_tracker.geometry.boxes import validate_box
from dsnet_tracker.geometry.camera import Camera
from dsnet_tracker.geometry.crops import get_image_size
from dsnet_tracker.geometry.transforms import CameraPose
from dsnet_tracker.localization.camera_motion import CameraMotion
from dsnet_tracker.localization.measurements import PoseUnavailableError
from dsnet_tracker.localization.position_estimator import PositionEstimator
from dsnet_tracker.localization.range_estimator import RangeEstimator, StatedSize, is_truncated
from dsnet_tracker.messages.reports import Report, StateChange, TargetState
from dsnet_tracker.pipeline.detection_association import TrackedBoxes, find_enclosing_detection
from dsnet_tracker.pipeline.frame_buffer import MAX_FRAMES, BufferedFrame, FrameBuffer
from dsnet_tracker.pipeline.frame_geometry import FrameGeometry
from dsnet_tracker.pipeline.frames import Frame
from dsnet_tracker.pipeline.freeze_detector import FreezeDetector
from dsnet_tracker.pipeline.selection import Detection
from dsnet_tracker.pipeline.settings import MAX_TARGET_SIZE, PipelineSettings
from dsnet_tracker.pipeline.target import Target
from dsnet_tracker.pipeline.target_files import TargetMetadata
from dsnet_tracker.trackers.base import Tracker, update_batch
from dsnet_tracker.trackers.camera_motion import project_box

_NOMINAL_FRAME_PERIOD = 1 / 30  # seconds, where stamps do not advance
_MIN_ROTATION = 1e-5  # radians
_DETECTION_STAMP_TOLERANCE = 70_000_000  # nanoseconds


class Pipeline:
    """Tracks and localizes targets. A call that raises leaves the targets unchanged."""

    def __init__(
        self, make_tracker: Callable[[], Tracker], settings: PipelineSettings | None = None
    ) -> None:
        self.settings = settings or PipelineSettings()
        self.frame_buffer = FrameBuffer()
        self.followed_id = 0
        self.tracking_seconds = 0.0
        """The time that the trackers took in the last frame."""
        self.targets: dict[int, Target] = {}
        self.switch_tracker(make_tracker)
        self._last_id = self._stamp = 0
        self._image_size = (0, 0)
        self._camera: Camera | None = None
        self._camera_pose: CameraPose | None = None
        self.geometry: FrameGeometry | None = None
        """The newest frame's calibration and depth."""
        self._freeze_detector = FreezeDetector()
        self._tracked_boxes: deque[TrackedBoxes] = deque(maxlen=MAX_FRAMES)
        self._expired_ids: list[int] = []
        self._state_changes: list[StateChange] = []

    @property
    def device(self) -> str:
        return self._idle_tracker.device

    def process_frame(
        self, frame: Frame, initial_box: Iterable[float] | None = None, now: float | None = None
    ) -> Report:
        """Track and localize every target in `frame`.

        Args:
            initial_box: x, y, w, h in pixels. It starts the followed target in this frame.
            now: The time in seconds that `give_up_after` counts. None: the frame's stamp.
        """
        image, image_size = frame.image, get_image_size(frame.image)
        self._expire_targets(frame.stamp * 1e-9 if now is None else now)
        self.geometry = geometry = self._advance_camera(frame, image_size)
        targets = list(self.targets.values())
        start_time = time.perf_counter()
        results = update_batch([target.tracker for target in targets], image) if targets else []
        self.tracking_seconds = time.perf_counter() - start_time
        for target, result in zip(targets, results, strict=True):
            self._accept_result(target, result, image, geometry)
        self.frame_buffer.add_frame(
            BufferedFrame(frame.stamp, lambda: image, image.nbytes), self.settings.history
        )
        if initial_box is not None:
            self.select_target(initial_box, replace=self.followed_id, follow=True)
        states = [self._localize_target(target, geometry) for target in self.targets.values()]
        boxes = {state.id: state.box for state in states if state.state is State.TRACKING}
        self._tracked_boxes.append(TrackedBoxes(frame.stamp, boxes, frame.camera_pose))
        return self._make_report(frame.stamp, states)

    def report_timeout(self, stamp: int, now: float, cause: str = "no images arrive") -> Report:
        """Report every target as LOST at `stamp`, because frames have stopped.

        The targets resume when frames do. `now` is as for `process_frame`.
        """
        self._expire_targets(now)
        states = []
        for target in self.targets.values():
            box = target.last_tracked[1] if target.last_tracked else target.result.box
            target.is_timed_out |= target.result.state is not State.LOST
            self._set_result(target, Result(box, 0.0, State.LOST), None, cause)
            states.append(self._make_untracked_state(target, stamp))
        return self._make_report(stamp, states)

    def select_target(
        self,
        box: Iterable[float],
        stamp: int = 0,
        *,
        replace: int = 0,
        follow: bool = False,
        label: str = "",
        size: tuple[float, float] | None = None,
    ) -> int:
        """Start a target, and return its id.

        Args:
            box: x, y, w, h in pixels, in the frame at `stamp` nanoseconds (0: the newest).
            replace: The id of a target that this one replaces, or 0.
            follow: Whether it becomes the followed target.
            size: Its height and width in metres (0: unknown), in place of the settings'.
        """
        self.check_capacity(replace)
        if size and not all(0 <= side <= MAX_TARGET_SIZE for side in size):
            raise InputError(f"height and width {size} must be 0 to {MAX_TARGET_SIZE:g} metres")
        first, *later = self.frame_buffer.get_frames_since(stamp)
        image = first.load_image()
        initial_box = validate_box(box, *get_image_size(image))
        tracker = self._make_tracker()
        tracker.init(image, initial_box)
        target = Target(
            replace or self._last_id + 1,
            label,
            StatedSize(*size) if size else None,
            tracker,
            Result(initial_box, 1.0, State.TRACKING),
            PositionEstimator(RangeEstimator(initial_box, get_image_size(image))),
            (image, initial_box),
        )
        for buffered in later:
            with contextlib.suppress(InputError):  # a skipped frame may turn out to be corrupt
                image = buffered.load_image()
                target.set_result(tracker.update(image), image, "")
        return self._add_target(target, follow)

    def save_target(self, target_id: int, path: Path) -> None:
        """Write a target, with its label and real size, to a file that only its owner can read."""
        self._check_id(target_id)
        target = self.targets[target_id]
        metadata = TargetMetadata(label=target.label, class_id=target.class_id)
        stated_size = self._get_stated_size(target)
        size = target.position_estimator.range_estimator.get_enclosed_size(stated_size)
        if target.stated_size or size != stated_size:
            metadata.height, metadata.width = min(size.height, MAX_TARGET_SIZE), size.width
        target.tracker.save_target(path, metadata.to_fields())

    def load_target(self, path: Path, *, follow: bool = False) -> int:
        """Add a saved target, and return its id. It is LOST, with a box of zeros, until found."""
        self.check_capacity()
        tracker = self._make_tracker()
        metadata = TargetMetadata.parse(tracker.load_target(path), path)
        target = Target(
            self._last_id + 1,
            metadata.label,
            None if metadata.height is None else StatedSize(metadata.height, metadata.width),
            tracker,
            Result(Box(0.0, 0.0, 0.0, 0.0), 0.0, State.LOST),
            PositionEstimator(RangeEstimator(tracker.export_target().context_box, None)),
            class_id=metadata.class_id,
        )
        return self._add_target(target, follow)

    def check_capacity(self, replace: int = 0) -> None:
        """Raise `InputError` unless a new target fits, in place of the id `replace` if not 0."""
        if replace:
            self._check_id(replace)
        elif (count := len(self.targets)) >= self.settings.max_targets:
            raise InputError(f"there are {count} targets: max_targets allows no more")

    def follow_target(self, target_id: int) -> None:
        """Make `target_id` the followed target; 0 for none."""
        if target_id:
            self._check_id(target_id)
        self.followed_id = target_id

    def drop_target(self, target_id: int) -> None:
        """Remove a target. If it was the followed one, none is followed."""
        self._check_id(target_id)
        del self.targets[target_id]
        if target_id == self.followed_id:
            self.followed_id = 0

    def add_detections(self, detections: Sequence[Detection], stamp: int) -> None:
        """Use a detector's boxes for the frame at `stamp` nanoseconds (0: the newest).

        They correct the range of a box that covers only a part of its object, and give each
        tracker re-detection candidates and distractors of its target's class.
        """
        stamp = stamp or self._stamp
        record = min(
            reversed(self._tracked_boxes), key=lambda r: abs(r.stamp - stamp), default=None
        )
        if record is None or abs(record.stamp - stamp) > _DETECTION_STAMP_TOLERANCE:
            return
        motion = CameraMotion.from_poses(record.camera_pose, self._camera_pose, 1.0)
        homography = motion.compute_homography(self._camera) if motion and self._camera else None
        valid = []
        for detection in detections:
            with contextlib.suppress(InputError):
                valid.append(detection._replace(box=validate_box(detection.box, *self._image_size)))
        for target in self.targets.values():
            box = record.boxes.get(target.id)
            candidates = [each for each in valid if target.class_id in ("", each.class_id)]
            if box and (match := find_enclosing_detection(box, candidates)):
                target.class_id = match.class_id
                if not is_truncated(match.box, self._image_size):
                    target.position_estimator.add_enclosing_box(box, match.box)
            if not box or target.class_id:
                others = [each.box for each in candidates if target.class_id in ("", each.class_id)]
                if homography is not None:
                    others = [project_box(other, homography) for other in others]
                target.tracker.add_detections(others)

    def switch_tracker(self, make_tracker: Callable[[], Tracker]) -> None:
        """Continue every target, and its identity memory, with a tracker from `make_tracker`."""
        # One is made even with no target: that loads and warms the network, and keeps it loaded.
        idle_tracker, *trackers = (make_tracker() for _ in range(len(self.targets) + 1))
        for target, tracker in zip(self.targets.values(), trackers, strict=True):
            location = target.last_tracked if target.result.state is State.TRACKING else None
            tracker.import_target(target.tracker.export_target(), *(location or ()))
        for target, tracker in zip(self.targets.values(), trackers, strict=True):
            target.tracker = tracker
        self._make_tracker, self._idle_tracker = make_tracker, idle_tracker
        self._time = 0.0  # the time that loading took does not count toward give_up_after

    def _add_target(self, target: Target, follow: bool) -> int:
        self.targets[target.id] = target
        self._last_id = max(self._last_id, target.id)
        for record in self._tracked_boxes:  # they are boxes of the replaced target
            record.boxes.pop(target.id, None)
        if follow:
            self.followed_id = target.id
        return target.id

    def _check_id(self, target_id: int) -> None:
        if target_id not in self.targets:
            raise InputError(f"there is no target {target_id}; the ids are {list(self.targets)}")

    def _expire_targets(self, now: float) -> None:
        """Run before tracking, so that no re-detection happens after the timeout."""
        step = max(now - self._time, 0) if self._time else 0  # a simulated clock starts at 0
        self._time = now
        for target in list(self.targets.values()):
            target.untracked_time += step
            if target.untracked_time > (self.settings.give_up_after or math.inf):
                self.drop_target(target.id)
                self._expired_ids.append(target.id)

    def _advance_camera(self, frame: Frame, image_size: tuple[int, int]) -> FrameGeometry:
        """Check the frame's calibration and freshness, and apply the camera's motion."""
        settings, elapsed = self.settings, (frame.stamp - self._stamp) * 1e-9
        motion = CameraMotion.from_poses(self._camera_pose, frame.camera_pose, elapsed)
        if elapsed <= 0 or image_size != self._image_size or (motion and not motion.is_plausible):
            motion = None
            self._tracked_boxes.clear()
            for target in self.targets.values():
                target.position_estimator.clear_history()
        self._stamp, self._image_size = frame.stamp, image_size
        self._camera, self._camera_pose = None, frame.camera_pose
        if frame.camera is None:
            return FrameGeometry(frame, motion, "there is no usable CameraInfo")
        frame_id = "" if settings.camera_info_any_frame else frame.frame_id
        if error := frame.camera.describe_mismatch(image_size, frame_id):
            return FrameGeometry(frame, motion, error)
        self._camera = frame.camera
        period = elapsed if elapsed > 0 else _NOMINAL_FRAME_PERIOD
        if self._freeze_detector.check_frozen(
            frame.image, period, motion, settings.frozen_image_timeout
        ):
            error = "the camera is frozen: it repeats one image bit for bit"
        if motion and motion.angle > _MIN_ROTATION and not self._freeze_detector.is_repeated:
            homography = motion.compute_homography(frame.camera)
            for target in self.targets.values():
                target.tracker.apply_camera_motion(homography)
        return FrameGeometry(frame, motion, error)

    def _accept_result(
        self, target: Target, result: Result, image: Image, geometry: FrameGeometry
    ) -> None:
        """Store a tracker's result, unless it is a re-detection that the target cannot reach."""
        cause = "images arrive again" if target.is_timed_out else target.tracker.state_cause
        target.is_timed_out = False
        if target.result.state is State.LOST and result.state is State.TRACKING:
            with contextlib.suppress(PoseUnavailableError):
                observation = geometry.make_observation(result.box, self._get_stated_size(target))
                max_speed = self.settings.max_target_speed
                if reason := target.position_estimator.check_redetection(observation, max_speed):
                    target.tracker.reject_redetection()
                    cause = f"a re-detection was rejected: {reason}"
                    self._state_changes.append(
                        StateChange(target.id, State.LOST, State.LOST, cause)
                    )
                    return
        self._set_result(target, result, image, cause)

    def _set_result(self, target: Target, result: Result, image: Image | None, cause: str) -> None:
        if change := target.set_result(result, image, cause):
            self._state_changes.append(change)

    def _get_stated_size(self, target: Target) -> StatedSize:
        return target.stated_size or StatedSize(
            self.settings.target_height, self.settings.target_width
        )

    def _localize_target(self, target: Target, geometry: FrameGeometry) -> TargetState:
        """Return the target's state, with its bearing and location where they are reliable."""
        if target.result.state is not State.TRACKING:
            return self._make_untracked_state(target, self._stamp)
        state = target.make_state()
        try:
            observation = geometry.make_observation(state.box, self._get_stated_size(target))
            state = state._replace(bearing=observation.measurement.bearing)
            return state._replace(location=target.position_estimator.update_location(observation))
        except PoseUnavailableError as error:
            return state._replace(note=str(error))

    def _make_untracked_state(self, target: Target, stamp: int) -> TargetState:
        duration = self.settings.prediction_duration
        prediction = target.position_estimator.predict_estimate(stamp, duration)
        return target.make_state()._replace(prediction=prediction)

    def _make_report(self, stamp: int, states: list[TargetState]) -> Report:
        events = tuple(self._expired_ids), tuple(self._state_changes)
        self._expired_ids, self._state_changes = [], []
        return Report(stamp, self._image_size, tuple(states), self.followed_id, *events)
