"""Small annotated JPEG images of single frames, for the report."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from dsnet_tracker.core.results import Image

SNAPSHOT_WIDTH = 320
"""Pixels."""
TRACKER_BOX_COLOR, TRUE_BOX_COLOR = (0, 140, 255), (255, 255, 255)
"""BGR."""


def encode_snapshot(image: Image, box: ArrayLike, true_box: ArrayLike | None = None) -> bytes:
    """A JPEG of the BGR `image`, resized to `SNAPSHOT_WIDTH`, with boxes in its 0-based pixels."""
    scale = SNAPSHOT_WIDTH / image.shape[1]
    size = SNAPSHOT_WIDTH, max(1, round(scale * image.shape[0]))
    snapshot = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    for values, color in ((true_box, TRUE_BOX_COLOR), (box, TRACKER_BOX_COLOR)):
        rectangle = (scale * np.array(values, np.float64)).clip(-1e4, 1e4)  # None becomes NaN.
        if np.isfinite(rectangle).all():
            cv2.rectangle(snapshot, rectangle.round().astype(int).tolist(), color, 2)
    return cv2.imencode(".jpg", snapshot, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()
