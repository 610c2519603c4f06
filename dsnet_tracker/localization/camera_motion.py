"""The camera's own motion between two frames, from odometry."""

import math
from typing import NamedTuple

import numpy as np

from dsnet_tracker.geometry.camera import Camera, Floats
from dsnet_tracker.geometry.transforms import CameraPose, Transform

MAX_SPEED, MAX_TURN_RATE = 40.0, 12.0
"""Metres and radians per second. A faster change of pose is a reset of the odometry."""


class CameraMotion(NamedTuple):
    """The pose of the current optical frame in the previous one, `elapsed` seconds earlier."""

    transform: Transform
    elapsed: float

    @classmethod
    def from_poses(
        cls, previous: CameraPose | None, current: CameraPose | None, elapsed: float
    ) -> "CameraMotion | None":
        """Return the motion between two poses, or None unless both are in one fixed frame."""
        if not (previous and current and previous.is_fixed and current.is_fixed and elapsed > 0):
            return None
        if previous.frame_id != current.frame_id:
            return None
        return cls(previous.transform.compute_inverse() @ current.transform, elapsed)

    @property
    def angle(self) -> float:
        """The rotation in radians."""
        return math.acos(min(max((float(self.transform.rotation.trace()) - 1) / 2, -1), 1))

    @property
    def distance(self) -> float:
        """The translation in metres."""
        return math.hypot(*self.transform.translation)

    @property
    def is_plausible(self) -> bool:
        return (
            self.distance < MAX_SPEED * self.elapsed and self.angle < MAX_TURN_RATE * self.elapsed
        )

    def compute_homography(self, camera: Camera) -> Floats:
        """Return the (3, 3) map of distant points from the previous image to the current one.

        It works in box coordinates, and neglects lens distortion.
        """
        (fx, fy), (cx, cy) = camera.focal, camera.center
        projection = np.array([[fx, 0, cx + 0.5], [0, fy, cy + 0.5], [0, 0, 1]]) @ camera.rotation
        return np.asarray(projection @ self.transform.rotation.T @ np.linalg.inv(projection))

    def compute_apparent_velocity(self, position: Floats) -> Floats:
        """Return the velocity (3,) in the optical frame of a stationary point at `position`."""
        return (position - self.transform.transform_points(position)) / self.elapsed
