"""Selection of a detection as a new target, by its class or by a point."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Box
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.localization.depth_surface import Depth

SelectionPolicy = Literal["central", "nearest", "largest", "score"]

_TRACKED_IOU, _DUPLICATE_IOU = 0.3, 0.6
_TIE_RATIO, _SCORE_TIE_RATIO = 1.1, 1.002
_BORDER_MARGIN = 0.01  # of the image's size


class Detection(NamedTuple):
    box: Box
    class_id: str
    score: float


def find_detection_at(detections: Iterable[Detection], x: float, y: float) -> Detection | None:
    """Return the smallest detection that contains pixel (x, y)."""
    containing = [
        detection
        for detection in detections
        if 0 <= x - detection.box.x <= detection.box.w
        and 0 <= y - detection.box.y <= detection.box.h
    ]
    return min(containing, key=lambda detection: math.prod(detection.box.size), default=None)


def select_detection(
    detections: Sequence[Detection],
    class_id: str,
    image_size: tuple[int, int],
    policy: SelectionPolicy = "central",
    tracked_boxes: Sequence[Box] = (),
    depth: Depth | None = None,
) -> Detection:
    """Return the best detection of a class, in any letter case, that is not yet tracked.

    Args:
        image_size: Width and height in pixels.
        policy: "central" takes the lowest range, weighted from 1 at the image's vertical centre
            line to 2 at its sides, and skips objects that are entering or leaving there. The
            others take the lowest range, the largest area or the best score.
        depth: Aligned depth for the ranges. Without it, a taller box counts as nearer.

    Raises:
        InputError: There is no such detection, or the best two are equally good.
    """
    matching = [
        detection
        for detection in detections
        if detection.class_id.casefold() == class_id.casefold()
        and np.isfinite([*detection.box, detection.score]).all()
        and min(detection.box.size) > 0
    ]
    if not matching:
        classes = sorted({detection.class_id for detection in detections})
        raise InputError(f"no {class_id!r} is detected; the detected classes are {classes}")
    candidates: list[Detection] = []
    for detection in sorted(matching, key=lambda detection: -detection.score):
        is_tracked = any(compute_iou(detection.box, box) >= _TRACKED_IOU for box in tracked_boxes)
        is_duplicate = any(compute_iou(detection.box, c.box) > _DUPLICATE_IOU for c in candidates)
        if not is_tracked and not is_duplicate:
            candidates.append(detection)
    if not candidates:
        raise InputError(f"every detected {class_id!r} is a target already")
    if policy == "central":
        candidates = [c for c in candidates if not _is_at_side_border(c.box, image_size[0])]
        if not candidates:
            raise InputError(f"every detected {class_id!r} is partly beyond a side of the image")
    costs = _compute_costs(candidates, image_size, policy, depth)
    best, *others = sorted(range(len(costs)), key=costs.__getitem__)
    tie_ratio = _SCORE_TIE_RATIO if policy == "score" else _TIE_RATIO
    if others and costs[others[0]] < costs[best] * tie_ratio:
        first, second = (candidates[index].box.center[0] for index in (best, others[0]))
        raise InputError(
            f"two detections are equally good under the selection policy {policy!r}: "
            f"{class_id!r} at x = {first:.0f} and at x = {second:.0f}"
        )
    return candidates[best]


def _is_at_side_border(box: Box, image_width: int) -> bool:
    """Whether the box touches a side of the image without reaching its middle."""
    offset = abs(box.center[0] - image_width / 2)
    return box.w / 2 < offset and offset + box.w / 2 > (0.5 - _BORDER_MARGIN) * image_width


def _compute_costs(
    candidates: Sequence[Detection],
    image_size: tuple[int, int],
    policy: SelectionPolicy,
    depth: Depth | None,
) -> list[float]:
    """Return a positive cost for each candidate; the lowest is the best."""
    boxes = [candidate.box for candidate in candidates]
    if policy == "score":
        return [1 / max(candidate.score, 1e-9) for candidate in candidates]
    if policy == "largest":
        return [1 / (box.w * box.h) for box in boxes]
    ranges = _estimate_relative_ranges(boxes, image_size, depth)
    if policy == "nearest":
        return ranges
    offsets = (abs(2 * box.center[0] / image_size[0] - 1) for box in boxes)
    return [distance * (1 + offset) for distance, offset in zip(ranges, offsets, strict=True)]


def _estimate_relative_ranges(
    boxes: Sequence[Box], image_size: tuple[int, int], depth: Depth | None
) -> list[float]:
    """Return values proportional to the ranges: from depth if each box has some, else from size."""
    if depth is not None:
        depths = [_measure_median_depth(box, image_size, depth) for box in boxes]
        if all(depths):
            return depths
    margin = _BORDER_MARGIN * image_size[1]
    if all(margin < box.y < image_size[1] - margin - box.h for box in boxes):
        return [1 / box.h for box in boxes]
    # The height of a truncated box no longer grows as its object approaches, but the width does.
    return [1 / math.sqrt(box.w * box.h) for box in boxes]


def _measure_median_depth(box: Box, image_size: tuple[int, int], depth: Depth) -> float:
    """Return the median depth of the box's central third, in the image's unit; 0 without any."""
    scale, third = np.divide(depth.shape[::-1], image_size), np.divide(box.size, 3)
    left, top = ((box[:2] + third) * scale).clip(0, depth.shape[::-1]).astype(int)
    width, height = np.ceil(third * scale).clip(0, depth.shape[::-1]).astype(int)
    values = depth[top : top + height, left : left + width]
    values = values[np.isfinite(values) & (values > 0)]
    return float(np.median(values)) if values.size else 0.0
