"""The measurements of one target in one frame: bearing, apparent size and range."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from dsnet_tracker.core.results import Box
from dsnet_tracker.geometry.camera import Camera, Floats

CAMERA_UP = np.array([0.0, -1.0, 0.0])
"""The up direction of a level camera, in its optical frame."""
BORDER_MARGIN = 0.08
"""A target may be truncated if its box is this near to the image border, as a fraction of the box.

A tracker's box around a truncated target often stops short of the border.
"""
_MAX_ELEVATION, _MAX_ROLL = math.radians(60), math.radians(30)


class PoseUnavailableError(Exception):
    """This frame gives no reliable position. The message names the cause."""


class RangeSource(IntEnum):
    """What a range was measured from. The values are those of Target.msg."""

    DEPTH = 1
    SIZE = 2


class RangeMeasurement(NamedTuple):
    """A distance along the line of sight and its two standard deviations, in metres."""

    distance: float
    noise: float
    """The error that is independent from frame to frame."""
    bias: float
    """The error that persists, and that filtering does not reduce."""
    source: RangeSource


class BorderGaps(NamedTuple):
    """Distance from each edge of a box to the image border, as a fraction of the box's size.

    A gap is negative where the box extends past the border.
    """

    top: float
    bottom: float
    left: float
    right: float

    @classmethod
    def from_box(cls, box: Box, image_size: tuple[int, int]) -> "BorderGaps":
        """Measure the gaps of `box` in an image of `image_size` (width, height)."""
        below, right = image_size[1] - box.y - box.h, image_size[0] - box.x - box.w
        return cls(box.y / box.h, below / box.h, box.x / box.w, right / box.w)


class BearingMeasurement(NamedTuple):
    """A box in angular terms. Top, bottom, left and right are relative to gravity.

    A slope is a length divided by the horizontal distance from the camera.
    """

    box: Box
    camera: Camera
    bearing: Floats
    """Unit vector (3,) through the centre of the box, in the optical frame."""
    up: Floats
    """Unit vector (3,) in the optical frame."""
    is_up_measured: bool
    """Whether `up` comes from TF. Otherwise the camera is assumed to be level."""
    is_upright: bool
    """False if the view is too steep or too oblique for the box to span the target's height."""
    quarter_turns: int
    """The argument of `numpy.rot90` that makes the image upright."""
    elevation_cosine: float
    """The horizontal distance divided by the range."""
    top_slope: float
    bottom_slope: float
    width_slope: float
    gaps: BorderGaps

    @classmethod
    def from_box(cls, box: Box, camera: Camera, up: Floats | None = None) -> "BearingMeasurement":
        """Unproject `box`. `up` is a unit vector in the optical frame, or None without TF.

        Raises:
            PoseUnavailableError: The lens model does not cover the centre of the box.
        """
        x, y = box.center
        # The edge midpoints, clockwise from the top.
        points = (x, y), (x, box.y), (box.x + box.w, y), (x, box.y + box.h), (box.x, y)
        rays = camera.unproject(points)
        bearing, edges = rays[0], rays[1:]
        if not np.isfinite(bearing).all():
            raise PoseUnavailableError("the box lies outside the calibrated part of the image")
        top, bottom, left, right = BorderGaps.from_box(box, camera.size)
        gaps = np.array([top, right, bottom, left])
        if (is_uncalibrated := np.isnan(edges[:, 0])).any():
            edges[is_uncalibrated], gaps[is_uncalibrated] = bearing, 0.0
        is_steep = up is not None and abs(up @ bearing) > math.sin(_MAX_ELEVATION)
        vertical = CAMERA_UP if up is None or is_steep else up
        turns, roll_cosine = (0, 1.0) if vertical is CAMERA_UP else _find_roll(edges, vertical)
        top_index, right_index, bottom_index, left_index = ((turns + k) % 4 for k in range(4))
        center_sine, *sines = (rays @ vertical).clip(-0.999, 0.999).tolist()
        slopes = [sine / math.sqrt(1 - sine**2) for sine in sines]
        center = (slopes[top_index] + slopes[bottom_index]) / 2
        # Under roll, the box is shorter than the target, and its axis is tilted from the vertical.
        half_height = max(slopes[top_index] - center, 1e-6) / roll_cosine**2
        elevation_cosine = math.sqrt(1 - center_sine**2)
        chord = min(max(math.dist(edges[left_index], edges[right_index]), 1e-6), 1.99)
        return cls(
            box,
            camera,
            bearing,
            CAMERA_UP if up is None else up,
            vertical is up,
            not is_steep and roll_cosine > math.cos(_MAX_ROLL),
            turns,
            elevation_cosine,
            center + half_height,
            center - half_height,
            chord / math.sqrt(1 - chord**2 / 4) / elevation_cosine,
            BorderGaps(*gaps[[top_index, bottom_index, left_index, right_index]].tolist()),
        )

    @property
    def height_slope(self) -> float:
        return self.top_slope - self.bottom_slope

    @property
    def is_height_truncated(self) -> bool:
        return min(self.gaps.top, self.gaps.bottom) < BORDER_MARGIN

    @property
    def is_width_truncated(self) -> bool:
        return min(self.gaps.left, self.gaps.right) < BORDER_MARGIN


def _find_roll(edges: Floats, up: Floats) -> tuple[int, float]:
    """Return the index of the uppermost of 4 clockwise edge rays, and the cosine of its roll."""
    axes = edges - edges[[2, 3, 0, 1]]
    alignments = axes @ up / np.maximum(np.linalg.norm(axes, axis=1), 1e-12)
    index = int(alignments.argmax())
    return index, max(float(alignments[index]) / max(math.hypot(*alignments[:2]), 1e-12), 0.7)
