"""Tracking by normalised cross-correlation, on frames that skip the network."""

import cv2
from cv2.typing import MatLike

from dsnet_tracker.core.results import Box, Image
from dsnet_tracker.geometry.crops import Crop
from dsnet_tracker.trackers.search_region import SearchRegion
from dsnet_tracker.trackers.settings import GlanceSettings

_TEMPLATE_SIDE, _SEARCH_RADIUS = 24, 8
"""In template pixels."""
_MIN_CONTRAST = 6.0
"""In grey levels. A flatter template correlates equally well with a wall."""


class TemplateMatcher:
    """Matches the target's pixels from the last network pass, for a limited number of frames."""

    def __init__(self, settings: GlanceSettings, template: Image, confidence: float) -> None:
        self.settings, self.confidence = settings, confidence
        self._template, self._remaining_frames = template, settings.frames

    @classmethod
    def create_if_safe(
        cls,
        settings: GlanceSettings,
        region: SearchRegion,
        box: Box,
        confidence: float,
        growth: float,
    ) -> "TemplateMatcher | None":
        """Return a matcher for the target in `box`, unless it is uncertain, growing or flat."""
        if not settings.frames or confidence < settings.confidence or growth > settings.growth:
            return None
        template = Crop(region.crop.to_crop(box), _TEMPLATE_SIDE).extract(region.pixels)
        is_flat = cv2.meanStdDev(template)[1].max() < _MIN_CONTRAST
        return None if is_flat else cls(settings, template, confidence)

    def find_box(self, image: Image, expected: Box) -> Box | None:
        """Return the target near `expected` and of its size, or None if the network must run."""
        self._remaining_frames -= 1
        if self._remaining_frames < 0:
            return None
        side = _TEMPLATE_SIDE + 2 * _SEARCH_RADIUS
        size = expected.w * side / _TEMPLATE_SIDE, expected.h * side / _TEMPLATE_SIDE
        crop = Crop(Box.from_center(expected.center, size), side)
        scores = cv2.matchTemplate(crop.extract(image), self._template, cv2.TM_CCOEFF_NORMED)
        _, best_score, _, (x, y) = cv2.minMaxLoc(scores)
        is_interior = 0 < x < 2 * _SEARCH_RADIUS and 0 < y < 2 * _SEARCH_RADIUS
        if best_score < self.settings.likeness or not is_interior:
            return None
        offset_x = _interpolate_peak(scores[y, x - 1 : x + 2])
        offset_y = _interpolate_peak(scores[y - 1 : y + 2, x])
        return crop.to_image(Box(x + offset_x, y + offset_y, _TEMPLATE_SIDE, _TEMPLATE_SIDE))


def _interpolate_peak(scores: MatLike) -> float:
    """Return the vertex of the parabola through three scores, relative to the central one."""
    before, center, after = scores.tolist()
    return float((after - before) / (4 * center - 2 * (before + after) + 1e-9))
