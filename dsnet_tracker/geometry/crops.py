"""Extracting square crops from images, and mapping boxes between the two."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Box, Image

_TO_BGR = {1: cv2.COLOR_GRAY2BGR, 4: cv2.COLOR_BGRA2BGR}
MAX_IMAGE_SIDE = 16384
MAX_CROP_ASPECT = 3.0
"""The largest aspect ratio of a target in a crop, so that all of it fits with a margin."""


def get_image_size(image: Image) -> tuple[int, int]:
    """Return the width and height of a grey, BGR or BGRA image, or raise `InputError`."""
    if not isinstance(image, np.ndarray):
        raise InputError(f"the image must be a numpy array, not {type(image).__name__}")
    if image.dtype != np.uint8:
        raise InputError(f"the image must be of type uint8, not {image.dtype}")
    if image.size == 0 or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(f"an image of shape {image.shape} is not grey, BGR or BGRA")
    if max(image.shape) > MAX_IMAGE_SIDE:
        raise InputError(f"an image of shape {image.shape} is over {MAX_IMAGE_SIDE} pixels a side")
    return image.shape[1], image.shape[0]


def compute_window_size(
    size: tuple[float, float], context: float, warp: float
) -> tuple[float, float]:
    """Return the size of a window of `context`² times the area of a target of `size`.

    With `warp` 0 the window is square; with 1 it has the target's shape, so that the target is
    square in the crop.
    """
    aspect = math.log(size[0] / size[1])
    limit = math.log(MAX_CROP_ASPECT)
    elongation = math.exp((aspect - min(max(aspect * (1 - warp), -limit), limit)) / 2)
    side = context * math.sqrt(size[0] * size[1])
    return side * elongation, side / elongation


class Crop(NamedTuple):
    """The part of an image under `window`, resampled to `side` × `side` pixels."""

    window: Box
    side: int

    def to_crop(self, box: Box) -> Box:
        """Convert a box from image pixels to crop pixels."""
        x, y, w, h = self.window
        scale_x, scale_y = self.side / w, self.side / h
        return Box((box.x - x) * scale_x, (box.y - y) * scale_y, box.w * scale_x, box.h * scale_y)

    def to_image(self, box: Box) -> Box:
        """Convert a box from crop pixels to image pixels."""
        x, y, w, h = self.window
        scale_x, scale_y = w / self.side, h / self.side
        return Box(x + box.x * scale_x, y + box.y * scale_y, box.w * scale_x, box.h * scale_y)

    def extract(self, image: Image) -> Image:
        """Return the BGR crop, with a replicated border. The cost depends only on `side`."""
        x, y, w, h = self.window
        rows, columns = _compute_span(y, h, image.shape[0]), _compute_span(x, w, image.shape[1])
        # Supersampling by 2 reduces aliasing without reading every pixel.
        sampled_side = self.side * (2 if w * h > 3 * self.side**2 else 1)
        scale_x, scale_y = w / sampled_side, h / sampled_side
        to_source = np.array(
            [
                [scale_x, 0, x + (scale_x - 1) / 2 - columns.start],
                [0, scale_y, y + (scale_y - 1) / 2 - rows.start],
            ]
        )
        pixels = cv2.warpAffine(
            image[rows, columns],
            to_source,
            (sampled_side, sampled_side),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        if sampled_side > self.side:
            pixels = cv2.resize(pixels, (self.side, self.side), interpolation=cv2.INTER_AREA)
        channels = 1 if pixels.ndim == 2 else pixels.shape[2]
        if channels in _TO_BGR:
            pixels = cv2.cvtColor(pixels, _TO_BGR[channels])
        return np.asarray(pixels, dtype=np.uint8)


def _compute_span(start: float, length: float, limit: int) -> slice:
    """Return the pixel range, never empty, that interpolation over this interval reads."""
    first = min(max(math.floor(start) - 1, 0), limit - 1)
    return slice(first, max(math.ceil(start + length) + 1, first + 1))
