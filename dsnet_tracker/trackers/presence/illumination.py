"""Detecting an abrupt change of exposure, white balance or saturation over the whole image."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.results import Image

_SAMPLE_SIZE, _COARSE_SIZE = (48, 36), (12, 9)
_REFERENCE_FRAMES = 6
"""The lifetime of a reference, so that a change is also detected when it takes a few frames."""
_MIN_LOG_CHANGE = 0.16
"""In a channel's mean. The models tolerate smaller changes."""
_GREY_CHROMA = 0.25
"""An image whose channels differ by fewer grey levels than this, on average, is grey."""
_SATURATED = 250
_MAX_RESIDUAL_RATIO = 0.55
_MIN_CORRELATION = 0.7


class IlluminationChange(NamedTuple):
    """A colour mapping from earlier images to the present one."""

    table: NDArray[np.uint8]
    """(1, 256, 3): a lookup table for each BGR channel."""
    removes_color: bool
    adds_color: bool
    """If so, `table` leads to the grey version of the present image."""

    def apply(self, pixels: Image) -> Image:
        """Return earlier BGR pixels as they would look now."""
        return np.asarray(
            cv2.LUT(remove_color(pixels) if self.removes_color else pixels, self.table), np.uint8
        )


class _Thumbnail(NamedTuple):
    pixels: Image
    log_means: NDArray[np.float64]
    is_grey: bool


class IlluminationMonitor:
    """Compares each image with a recent one, at a cost independent of the image size."""

    def __init__(self) -> None:
        self._reference: _Thumbnail | None = None
        self._reference_age = 0

    def detect_change(self, image: Image) -> IlluminationChange | None:
        """Return the change since the reference, if the same scene has other colours."""
        current, reference = _make_thumbnail(image), self._reference
        change = None
        self._reference_age += 1
        if reference is not None and (
            current.is_grey != reference.is_grey
            or np.abs(current.log_means - reference.log_means).max() > _MIN_LOG_CHANGE
        ):
            change = _fit_change(reference, current)
        if change or reference is None or self._reference_age >= _REFERENCE_FRAMES:
            self._reference, self._reference_age = current, 0
        return change


def remove_color(image: Image) -> Image:
    """Return a grey, BGR or BGRA image as grey in three channels."""
    if image.shape[2:] in ((3,), (4,)):
        image = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR), np.uint8)


def _make_thumbnail(image: Image) -> _Thumbnail:
    sampled = cv2.resize(image, _SAMPLE_SIZE, interpolation=cv2.INTER_NEAREST)
    if sampled.ndim == 2:
        sampled = cv2.cvtColor(sampled, cv2.COLOR_GRAY2BGR)
    pixels = np.ascontiguousarray(sampled[..., :3], np.uint8)
    chroma = cv2.norm(pixels, remove_color(pixels), cv2.NORM_L1) / pixels.size
    return _Thumbnail(pixels, np.log(np.add(cv2.mean(pixels)[:3], 1)), chroma < _GREY_CHROMA)


def _fit_change(old: _Thumbnail, new: _Thumbnail) -> IlluminationChange | None:
    """Fit each channel's gain and offset to its quantiles, which motion hardly changes."""
    removes_color, adds_color = new.is_grey > old.is_grey, new.is_grey < old.is_grey
    if adds_color:
        new = new._replace(pixels=remove_color(new.pixels))
    old_values, new_values = (
        np.sort(pixels.reshape(-1, 3), 0).T.astype(np.float64)
        for pixels in (remove_color(old.pixels) if removes_color else old.pixels, new.pixels)
    )
    curves = []
    for before, after in zip(old_values, new_values, strict=True):
        is_valid = np.maximum(before, after) < _SATURATED
        if is_valid.mean() < 0.05 or min(before[is_valid].std(), after[is_valid].std()) < 0.3:
            return None
        before, after = before[is_valid], after[is_valid]
        curves.append((np.arange(256) - before.mean()) * after.std() / before.std() + after.mean())
    table = np.dstack(curves).round().clip(0, 255).astype(np.uint8)
    change = IlluminationChange(table, removes_color, adds_color)
    # A cut, or a large object that enters, changes the quantiles too, but not every cell alike.
    unchanged, predicted, observed = (
        cv2.resize(pixels.astype(np.float32), _COARSE_SIZE, interpolation=cv2.INTER_AREA)
        for pixels in (old.pixels, change.apply(old.pixels), new.pixels)
    )
    residual, difference = (np.abs(each - observed).mean() for each in (predicted, unchanged))
    correlation = cv2.matchTemplate(predicted, observed, cv2.TM_CCOEFF_NORMED)[0, 0]
    is_explained = removes_color or adds_color or residual < _MAX_RESIDUAL_RATIO * difference
    return change if is_explained and correlation > _MIN_CORRELATION else None
