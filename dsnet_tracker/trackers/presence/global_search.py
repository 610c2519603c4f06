"""Proposing search positions for a lost target, at a cost independent of the image size."""

import itertools

import cv2
import numpy as np

from dsnet_tracker.core.results import Box, Image
from dsnet_tracker.geometry.crops import Crop
from dsnet_tracker.trackers.presence.color_histogram import ColorHistogram, back_project

_THUMBNAIL_SIDE = 96
_SCALES = (1.0, 1.0, 1.0, 0.6, 1.0, 1.0, 1.0, 1.6)
_HIGH_PRIORITY = 0.35
"""Positions below this priority, where 1 is the best colour match, get one region a frame."""
_STALENESS_RATE = 0.02
"""The priority factor that a searched position regains per frame."""


class GlobalSearch:
    """Ranks positions by colour, by distance from the expected box, and by staleness."""

    def __init__(self, histogram: ColorHistogram, radius: float) -> None:
        """`radius` is how far from its centre a search region finds the target, in target sizes."""
        self._histogram, self._radius = histogram, radius
        self._staleness = np.ones((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), np.float32)
        self._previous_thumbnail: Image | None = None
        self._scales = itertools.cycle(_SCALES)

    def propose_boxes(
        self, image: Image, expected: Box, min_count: int, max_count: int
    ) -> list[Box]:
        """Return the next boxes to search around; beyond `min_count`, only high-priority ones."""
        if not max_count:
            return []
        whole = Crop(Box(0, 0, image.shape[1], image.shape[0]), _THUMBNAIL_SIDE)
        thumbnail = whole.extract(image)
        self._update_staleness(thumbnail)
        scaled = whole.to_crop(expected)
        footprint = tuple(min(max(round(side), 1), _THUMBNAIL_SIDE) for side in scaled.size)
        color_score = cv2.blur(back_project(thumbnail, self._histogram), footprint)
        side = np.sqrt(expected.w * expected.h)
        radii = np.array(whole.to_crop(Box(0, 0, side, side)).size)[:, None] * self._radius
        cells = np.arange(_THUMBNAIL_SIDE, dtype=np.float32) + 0.5
        squared_x, squared_y = ((cells - np.array(scaled.center)[:, None]) / (3 * radii)) ** 2
        proximity = 1 + 1 / (1 + squared_x + squared_y[:, None])
        priority = (0.05 + (color_score / (color_score.max() + 1e-6)) ** 2) * proximity
        boxes: list[Box] = []
        while len(boxes) < max_count:
            column, row = cv2.minMaxLoc(priority * self._staleness)[3]
            best_priority = priority[row, column] * min(self._staleness[row, column], 1)
            if len(boxes) >= min_count and best_priority < _HIGH_PRIORITY:
                break
            scale = next(self._scales)
            center = whole.to_image(Box(column, row, 1, 1)).center
            boxes.append(Box.from_center(center, (expected.w * scale, expected.h * scale)))
            if scale == 1:
                is_covered = np.abs(cells - np.array([[column], [row]]) - 0.5) <= radii
                self._staleness[np.ix_(is_covered[1], is_covered[0])] = 0
        return boxes

    def _update_staleness(self, thumbnail: Image) -> None:
        """An earlier search result expires with time, and at once where the image has changed."""
        if self._previous_thumbnail is not None:
            difference = cv2.absdiff(thumbnail, self._previous_thumbnail)
            change = cv2.blur(cv2.cvtColor(difference, cv2.COLOR_BGR2GRAY), (9, 9))
            expiry = np.maximum(change.astype(np.float32) - 12, 0) / 30
            # Time alone has no upper limit, so that positions of low priority are searched too.
            expired = np.minimum(self._staleness + expiry, 1)
            self._staleness = np.maximum(self._staleness, expired) + _STALENESS_RATE
        self._previous_thumbnail = thumbnail
