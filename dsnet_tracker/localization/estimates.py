"""The outputs of localization."""

import math
from typing import NamedTuple

import numpy as np

from dsnet_tracker.geometry.camera import Floats
from dsnet_tracker.geometry.transforms import Transform
from dsnet_tracker.localization.measurements import CAMERA_UP, RangeSource


class Estimate(NamedTuple):
    """A target's position in metres and velocity in metres per second, in one frame.

    Vectors have shape (3,), and covariances (3, 3).
    """

    stamp: int
    """Nanoseconds."""
    frame_id: str
    """The fixed frame, or empty for the camera's optical frame."""
    position: Floats
    covariance: Floats
    velocity: Floats | None
    """None until a few frames have been measured."""
    velocity_covariance: Floats
    camera_position: Floats
    up: Floats

    def compute_orientation(self) -> tuple[float, ...]:
        """Return the line of sight as a quaternion (x, y, z, w): x level and outward, z up."""
        offset = self.position - self.camera_position
        if np.array_equal(self.up, CAMERA_UP):  # in closed form, so that only TF loads SciPy
            half = math.atan2(offset[0], offset[2]) / 2
            plus, minus = (
                (math.cos(half) + math.sin(half)) / 2,
                (math.cos(half) - math.sin(half)) / 2,
            )
            return plus, -minus, minus, plus
        forward = offset - self.up * (offset @ self.up)
        if math.hypot(*forward) < 1e-6:  # straight above or below: any level direction serves
            forward = np.cross(self.up, np.eye(3)[np.abs(self.up).argmin()])
        forward = forward / math.hypot(*forward)
        rotation = np.column_stack([forward, np.cross(self.up, forward), self.up])
        return tuple(Transform(rotation).to_quaternion().tolist())


class Location(NamedTuple):
    """A measured location of a target."""

    relative: Estimate
    """In the optical frame, with velocity relative to the camera."""
    source: RangeSource
    fixed: Estimate | None = None
    """In the fixed frame, with ground velocity. None without odometry."""

    @property
    def position(self) -> Floats:
        """Metres in the optical frame, shape (3,)."""
        return self.relative.position
