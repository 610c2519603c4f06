"""Checking and comparing boxes."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Box

MAX_BOX_TO_IMAGE_RATIO = 10
"""How many times wider or higher than the image a box may be."""


def validate_box(values: Iterable[float], width: int, height: int) -> Box:
    """Return `values` (x, y, w, h in pixels) as a trackable box, or raise `InputError`."""
    image = f"the {width}×{height} image"
    try:
        box = Box(*(float(value) for value in values))
    except (TypeError, ValueError):
        raise InputError(f"box {values!r} for {image} is not four numbers x, y, w, h") from None
    name = "box ({:g}, {:g}, {:g}, {:g})".format(*box)
    if not all(math.isfinite(value) for value in box):
        raise InputError(f"{name} for {image} holds a value that is not finite")
    if box.w < 1 or box.h < 1:
        raise InputError(f"{name} for {image} must be at least 1 pixel wide and high")
    if compute_visible_fraction(box, width, height) == 0:
        raise InputError(f"{name} lies wholly outside {image}")
    if box.w > MAX_BOX_TO_IMAGE_RATIO * width or box.h > MAX_BOX_TO_IMAGE_RATIO * height:
        raise InputError(f"{name} is over {MAX_BOX_TO_IMAGE_RATIO} times the size of {image}")
    return box


def compute_visible_fraction(box: Box, width: int, height: int) -> float:
    """Return the fraction of the box's area inside an image of `width` × `height` pixels."""
    visible_width = min(box.x + box.w, width) - max(box.x, 0)
    visible_height = min(box.y + box.h, height) - max(box.y, 0)
    return max(visible_width, 0) * max(visible_height, 0) / (box.w * box.h)


def compute_iou(first: ArrayLike, second: ArrayLike) -> NDArray[np.float64]:
    """Intersection over union of (…, 4) boxes x, y, w, h, which broadcast. Empty or NaN gives 0."""
    a, b = np.asarray(first, dtype=np.float64), np.asarray(second, dtype=np.float64)
    low = np.maximum(a[..., :2], b[..., :2])
    high = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    intersection = np.maximum(high - low, 0).prod(axis=-1)
    union = a[..., 2:].prod(axis=-1) + b[..., 2:].prod(axis=-1) - intersection
    ratio = np.divide(intersection, union, out=np.zeros(np.shape(intersection)), where=union > 0)
    return np.asarray(np.minimum(ratio, 1.0))
