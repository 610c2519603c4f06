"""Association of a detector's delayed boxes with the targets that are being tracked."""

from collections.abc import Sequence
from typing import NamedTuple

from dsnet_tracker.core.results import Box
from dsnet_tracker.geometry.boxes import compute_iou, compute_visible_fraction
from dsnet_tracker.geometry.transforms import CameraPose
from dsnet_tracker.pipeline.selection import Detection

_MIN_CONTAINED_FRACTION, _MIN_WIDTH_RATIO, _MIN_HEIGHT_RATIO = 0.8, 0.55, 0.3


class TrackedBoxes(NamedTuple):
    """The box of each TRACKING target, by id, in the frame at `stamp` nanoseconds."""

    stamp: int
    boxes: dict[int, Box]
    camera_pose: CameraPose | None


def find_enclosing_detection(box: Box, detections: Sequence[Detection]) -> Detection | None:
    """Return the detection of which `box` is the whole or a full-width part, if it is unique."""
    candidates = [
        detection
        for detection in detections
        if _compute_contained_fraction(box, detection.box) >= _MIN_CONTAINED_FRACTION
        and box.w >= _MIN_WIDTH_RATIO * detection.box.w
        and box.h >= _MIN_HEIGHT_RATIO * detection.box.h
    ]
    if not candidates:
        return None
    best = max(candidates, key=lambda detection: float(compute_iou(detection.box, box)))
    is_unique = all(compute_iou(other.box, best.box) > 0.8 for other in candidates)
    return best if is_unique else None


def _compute_contained_fraction(box: Box, container: Box) -> float:
    shifted = box._replace(x=box.x - container.x, y=box.y - container.y)
    return compute_visible_fraction(shifted, round(container.w), round(container.h))
