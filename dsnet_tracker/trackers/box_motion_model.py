"""A box's velocity and growth in the image, and its predicted position."""

import math

from dsnet_tracker.core.results import Box

_VELOCITY_RATE, _GROWTH_RATE = 0.5, 0.2


class BoxMotionModel:
    """Exponential moving averages of a box's change per frame. It starts at rest."""

    def __init__(self) -> None:
        self._velocity_x = self._velocity_y = 0.0
        """Pixels per frame."""
        self._log_growth_w = self._log_growth_h = 0.0

    @property
    def growth(self) -> float:
        """The mean relative change of width and height per frame, unsigned."""
        return (abs(self._log_growth_w) + abs(self._log_growth_h)) / 2

    def observe_step(self, old: Box, new: Box) -> None:
        """Update the averages with the boxes of two consecutive frames."""
        (old_x, old_y), (new_x, new_y) = old.center, new.center
        self._velocity_x += _VELOCITY_RATE * (new_x - old_x - self._velocity_x)
        self._velocity_y += _VELOCITY_RATE * (new_y - old_y - self._velocity_y)
        self._log_growth_w += _GROWTH_RATE * (math.log(new.w / old.w) - self._log_growth_w)
        self._log_growth_h += _GROWTH_RATE * (math.log(new.h / old.h) - self._log_growth_h)

    def predict_box(self, box: Box, momentum: float) -> Box:
        """Return `box` one frame later, with `momentum` (0 to 1) of its velocity and its growth."""
        x, y = box.center
        return Box.from_center(
            (x + momentum * self._velocity_x, y + momentum * self._velocity_y),
            (box.w * math.exp(self._log_growth_w), box.h * math.exp(self._log_growth_h)),
        )
