"""Colour histograms of boxes, for the confidence and for ranking search positions."""

from collections import abc
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.results import Box, Image
from dsnet_tracker.geometry.crops import Crop
from dsnet_tracker.trackers.search_region import SearchRegion

_LUMA_BINS, _CHROMA_BINS = 6, 12
"""Lighting changes luma most, so its bins are the widest."""
_BIN_COUNT = _LUMA_BINS * _CHROMA_BINS**2
_STRIPE_COUNT = 3
_SAMPLE_SIDE, _CONTEXT = 36, 1.6
"""The sampled region's side in samples, and in box sides."""
_MIN_WEIGHT = 0.1
"""The weight of a colour that also fills the surroundings."""

_LEVELS = np.arange(256)
_CHROMA_TABLE = np.clip((_LEVELS - 56) // 12, 0, _CHROMA_BINS - 1)
_BIN_TABLE = np.dstack([_LEVELS * _LUMA_BINS // 256, _CHROMA_TABLE, _CHROMA_TABLE]).astype(np.uint8)
_BIN_STRIDES = np.array([[_CHROMA_BINS**2, _CHROMA_BINS, 1]], np.float32)

_X, _Y = np.meshgrid(*[((np.arange(_SAMPLE_SIDE) + 0.5) / _SAMPLE_SIDE - 0.5) * _CONTEXT] * 2)
_IS_FOREGROUND = (np.abs(_X) < 0.35) & (np.abs(_Y) < 0.45)
_IS_BACKGROUND = np.maximum(np.abs(_X), np.abs(_Y)) > 0.55
_STRIPE_OFFSETS = ((_Y[_IS_FOREGROUND] / 0.9 + 0.5) * _STRIPE_COUNT).astype(int) * _BIN_COUNT

ColorHistogram = NDArray[np.floating[Any]]
"""The concatenated histograms of a box's horizontal stripes, which together sum to 1."""


def _quantize_colors(image: Image) -> NDArray[np.intp]:
    bins = cv2.LUT(cv2.cvtColor(image, cv2.COLOR_BGR2YCrCb), _BIN_TABLE)
    return cv2.transform(bins.astype(np.int16), _BIN_STRIDES).astype(np.intp)


def compute_color_histogram(region: SearchRegion, box: Box) -> ColorHistogram:
    """Histogram `box` (image pixels), with more weight on colours that are rare around it."""
    window = region.crop.to_crop(Box.from_center(box.center, (_CONTEXT * box.w, _CONTEXT * box.h)))
    bins = _quantize_colors(Crop(window, _SAMPLE_SIDE).extract(region.pixels))
    foreground, background = bins[_IS_FOREGROUND], bins[_IS_BACKGROUND]
    inside, outside = (
        np.bincount(part, minlength=_BIN_COUNT)[foreground] / len(part)
        for part in (foreground, background)
    )
    weights = _MIN_WEIGHT + (inside / (inside + 2 * outside)) ** 2
    histogram = np.bincount(
        foreground + _STRIPE_OFFSETS, weights / weights.sum(), _STRIPE_COUNT * _BIN_COUNT
    )
    return histogram.astype(np.float32)


def compute_max_similarity(histogram: ColorHistogram, known: abc.Sequence[ColorHistogram]) -> float:
    """Return the highest Bhattacharyya coefficient, from 0 (disjoint) to 1 (equal)."""
    roots = np.sqrt(histogram)
    return max(float(roots @ np.sqrt(other)) for other in known)


def back_project(image: Image, target: ColorHistogram) -> NDArray[np.float32]:
    """Return, for each pixel of a BGR image, how specific its colour is to the target (0 to 1)."""
    bins, foreground = _quantize_colors(image), target.reshape(_STRIPE_COUNT, _BIN_COUNT).sum(0)
    background = np.bincount(bins.ravel(), minlength=_BIN_COUNT) / bins.size
    return np.asarray((foreground / (foreground + 2 * background + 1e-3))[bins], np.float32)
