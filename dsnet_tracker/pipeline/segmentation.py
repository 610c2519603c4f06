"""The box of the object at a clicked point, by GrabCut."""

import cv2
import numpy as np

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Box, Image

_WORKING_SIZE = 160  # pixels on the image's longer side
_MIN_BOUNDARY_CONTRAST = 0.17
"""Of the image's white level. Floor textures stay below it, and object outlines lie above."""


def segment_box_at(image: Image, x: float, y: float) -> Box:
    """Return the box of the region around pixel (x, y) that contrasts with its surroundings.

    Raises:
        InputError: The point is outside the image, or on a surface without an outline.
    """
    height, width = image.shape[:2]
    if not (0 <= x < width and 0 <= y < height):
        raise InputError(f"point ({x:g}, {y:g}) lies outside the {width}×{height} image")
    scale = _WORKING_SIZE / max(width, height)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    if min(size) < 32:
        raise InputError(f"the {width}×{height} image is too narrow to segment: give a box")
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA).reshape(*size[::-1], -1)
    colors = np.ascontiguousarray(np.broadcast_to(small[..., :3], (*size[::-1], 3)))
    column, row = int(x * size[0] / width), int(y * size[1] / height)
    rows, columns = np.indices(size[::-1])
    distance = np.hypot(columns - column, rows - row) / min(size)
    labels = [cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_PR_BGD, cv2.GC_BGD]
    mask = np.array(labels, np.uint8)[np.digitize(distance, [0.02, 0.15, 0.3])]
    cv2.setRNGSeed(0)
    models = np.zeros((2, 1, 65))
    cv2.grabCut(colors, mask, (0, 0, 0, 0), models[0], models[1], 3, cv2.GC_INIT_WITH_MASK)
    _, components, statistics, _ = cv2.connectedComponentsWithStats(mask & 1)
    component, kernel = components[row, column], np.ones((3, 3), np.uint8)
    region = (components == component).astype(np.uint8)
    is_boundary = cv2.morphologyEx(region, cv2.MORPH_GRADIENT, kernel) > 0
    gradient = cv2.morphologyEx(colors, cv2.MORPH_GRADIENT, kernel).max(axis=2)
    white_level = max(float(np.percentile(colors, 98)), 32)
    if (
        not is_boundary.any()
        or np.percentile(gradient[is_boundary], 25) < _MIN_BOUNDARY_CONTRAST * white_level
    ):
        raise InputError(
            f"no object has an outline around point ({x:g}, {y:g}): give another, or a box"
        )
    return Box(*(statistics[component, :4] / scale).tolist())
