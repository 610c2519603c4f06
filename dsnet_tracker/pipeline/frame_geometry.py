"""The calibration, depth and camera motion of one frame, as every target's localization uses it."""

from functools import cached_property

from dsnet_tracker.core.results import Box
from dsnet_tracker.localization.camera_motion import CameraMotion
from dsnet_tracker.localization.depth_surface import Depth
from dsnet_tracker.localization.measurements import BearingMeasurement, PoseUnavailableError
from dsnet_tracker.localization.position_estimator import Observation
from dsnet_tracker.localization.range_estimator import StatedSize
from dsnet_tracker.pipeline.frames import Frame


class FrameGeometry:
    """Turns boxes in one frame into observations. Depth is loaded once, on first use."""

    def __init__(self, frame: Frame, motion: CameraMotion | None, error: str) -> None:
        """A non-empty `error` says why no box in `frame` can be localized."""
        self._frame, self._motion, self._error = frame, motion, error

    @cached_property
    def depth(self) -> Depth | None:
        return self._frame.depth() if callable(self._frame.depth) else self._frame.depth

    def make_observation(self, box: Box, stated_size: StatedSize) -> Observation:
        """Return the observation of `box`, or raise `PoseUnavailableError` if it has no bearing."""
        frame, pose = self._frame, self._frame.camera_pose
        if self._error or frame.camera is None:
            raise PoseUnavailableError(self._error)
        measurement = BearingMeasurement.from_box(box, frame.camera, pose.up if pose else None)
        return Observation(frame.stamp, measurement, self.depth, stated_size, pose, self._motion)
