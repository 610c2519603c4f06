"""Moving boxes with the camera, by the homography between two images."""

import math

import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.results import Box

Homography = NDArray[np.float64]
"""(3, 3), from the pixels of an earlier image to those of a later one."""

_MAX_AREA_RATIO = 1e6
_OUT_OF_VIEW = -1e6, -1e6


def project_box(box: Box, homography: Homography) -> Box:
    """Return `box` in the later image; far outside it, if the camera has turned away from it."""
    x, y, w = (homography @ (*box.center, 1.0)).tolist()
    determinant = float(np.linalg.det(homography))
    # A homography scales areas by its determinant over w³, which is negative behind the camera.
    if not determinant * w > 0 or abs(determinant) > _MAX_AREA_RATIO * abs(w) ** 3:
        return Box.from_center(_OUT_OF_VIEW, box.size)
    scale = math.sqrt(determinant / w**3)
    return Box.from_center((x / w, y / w), (box.w * scale, box.h * scale))
