"""Converting 16-bit images to 8 bits, for sensors that use any part of the 16-bit range."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Image

SMOOTHING_RATE = 0.1
"""The weight of each frame in the exponential moving average of the window."""
MAX_GAIN_STEP = 1.1
"""The largest ratio between the gains of consecutive frames."""
MIN_SPAN = 64
"""The fewest counts that are stretched to 8 bits, which bounds the amplification of noise."""
_FLAT_SPAN = 8
_SAMPLE_SIDE = 320


class IntensityWindow(NamedTuple):
    """The values from `black_level` to `black_level + span`, in counts, map to 0 to 255."""

    black_level: float
    span: float


class IntensityScaler:
    """Converts the frames of one stream with a window that follows their content smoothly."""

    def __init__(self) -> None:
        self._window: IntensityWindow | None = None

    def convert_to_uint8(self, pixels: NDArray[Any]) -> Image:
        """Convert (height, width[, channels]) uint16 pixels. uint8 pixels pass unchanged."""
        if pixels.dtype == np.uint8:
            return pixels
        if pixels.dtype != np.uint16:
            raise InputError(f"the image has {pixels.dtype} values; expected uint8 or uint16")
        black_level, span = self._update_window(*_measure_range(pixels))
        gain = 255 / span
        scaled = cv2.addWeighted(pixels, gain, pixels, 0, -gain * black_level, dtype=cv2.CV_8U)
        return np.asarray(scaled, np.uint8).reshape(pixels.shape)

    def _update_window(self, low: float, high: float) -> IntensityWindow:
        target, current = _compute_window(low, high), self._window
        if high - low < _FLAT_SPAN:  # A blank frame has no information about the sensor's range.
            return current or target
        if current and low < current.black_level + current.span and high > current.black_level:
            ratio = (target.span / current.span) ** SMOOTHING_RATE
            span = current.span * min(max(ratio, 1 / MAX_GAIN_STEP), MAX_GAIN_STEP)
            black_level_step = SMOOTHING_RATE * (target.black_level - current.black_level)
            target = IntensityWindow(current.black_level + black_level_step, span)
        self._window = target  # Without any overlap, smoothing would give blank frames.
        return target


def _measure_range(pixels: NDArray[np.uint16]) -> tuple[float, float]:
    """Return the lowest and highest value, without defective pixels and small extreme regions."""
    stride = max(max(pixels.shape[:2]) // _SAMPLE_SIDE, 1)
    samples = cv2.medianBlur(np.ascontiguousarray(pixels[::stride, ::stride]), 3)
    low, high = np.percentile(samples[::4, ::4], (1, 99))
    # A small target may exceed the percentiles, but an exhaust pipe must not flatten the image.
    margin = max(2 * (high - low), 8 * MIN_SPAN)
    return float(max(samples.min(), low - margin)), float(min(samples.max(), high + margin))


def _compute_window(low: float, high: float) -> IntensityWindow:
    """Return the window for values in [low, high], as a continuous function of both."""
    # An 8, 10, 12, 14 or 16-bit sensor that reaches half of its range keeps its own scale.
    full_scale = 4 ** max(math.ceil(math.log(high + 1, 4)), 4) - 1
    previous_scale = max(full_scale // 4, 255)
    white_level = float(
        np.interp(high, (previous_scale, full_scale / 2), (previous_scale, full_scale))
        if full_scale > 255
        else full_scale
    )
    if high - low < _FLAT_SPAN:
        return IntensityWindow(0, white_level)
    # Values on a large offset, as from a thermal camera, are stretched instead.
    weight = float(np.interp(low / high, (0.5, 0.75), (0, 1)))
    span = max(high - low, MIN_SPAN)
    return IntensityWindow(
        weight * (low + high - span) / 2, span**weight * white_level ** (1 - weight)
    )
