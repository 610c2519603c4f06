"""The input and result types of a tracker."""

from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
"""Height × width (grey), or height × width × 1, 3 (BGR) or 4 (BGRA)."""


class Box(NamedTuple):
    """An axis-aligned box in 0-based pixels: pixel (0, 0) covers the box (0, 0, 1, 1)."""

    x: float
    y: float
    w: float
    h: float

    @classmethod
    def from_center(cls, center: tuple[float, float], size: tuple[float, float]) -> "Box":
        """Create the box of `size` (w, h) around `center` (x, y), both in pixels."""
        return cls(center[0] - size[0] / 2, center[1] - size[1] / 2, size[0], size[1])

    @property
    def center(self) -> tuple[float, float]:
        return self.x + self.w / 2, self.y + self.h / 2

    @property
    def size(self) -> tuple[float, float]:
        return self.w, self.h


class State(Enum):
    """Whether a result may be acted on."""

    TRACKING = "TRACKING"
    """The box is on the target."""
    UNCERTAIN = "UNCERTAIN"
    """The box is the best estimate, and may be wrong."""
    LOST = "LOST"
    """The target is not visible; the box is the last one observed."""


class Result(NamedTuple):
    """A tracker's output for one frame. `confidence` is in [0, 1]."""

    box: Box
    confidence: float
    state: State
