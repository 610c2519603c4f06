"""Combining a candidate's size estimates into a box that neither jitters nor drifts."""

import math

from dsnet_tracker.core.results import Box
from dsnet_tracker.trackers.candidate import Candidate
from dsnet_tracker.trackers.settings import SizeSettings

MIN_SIDE = 3.0
_MIN_CENTER_GAIN = 0.3
_MAX_EDGE_ERROR = 0.06
_UPRIGHT_ASPECT, _FULL_WIDENING = 1.5, 0.4
"""Height over width; and the log ratio of aspects from which `size.widening` applies in full."""
_SEARCH_STEP, _SEARCH_PENALTY = 1.0275, 0.9925
_SEARCH_LIMIT = 5.0

Size = tuple[float, float]


def interpolate_size(start: Size, end: Size, fraction: float) -> Size:
    """Interpolate two (w, h) geometrically."""
    return start[0] * (end[0] / start[0]) ** fraction, start[1] * (end[1] / start[1]) ** fraction


def get_search_scales(settings: SizeSettings) -> dict[float, float]:
    """Map each scale factor that gets a search region to the penalty factor on its peak."""
    if settings.method != "search":
        return {1.0: 1.0}
    return {1.0: 1.0, 1 / _SEARCH_STEP: _SEARCH_PENALTY, _SEARCH_STEP: _SEARCH_PENALTY}


def estimate_box(candidate: Candidate, settings: SizeSettings, first: Size, weight: float) -> Box:
    """Return the frame's box in image pixels.

    Args:
        candidate: The frame's measurement.
        settings: The method and its rates.
        first: (w, h) of the first box, whose aspect ratio regularises the result.
        weight: From 0 to 1; it scales every change of size.
    """
    peak, refined = candidate.peak_box, candidate.refined_box
    if settings.method == "search":
        scale = min(max(peak.w / first[0], 1 / _SEARCH_LIMIT), _SEARCH_LIMIT)
        return Box.from_center(peak.center, (first[0] * scale, first[1] * scale))
    if settings.method == "none":
        return peak
    x, y = (
        start + max(weight, _MIN_CENTER_GAIN) * (end - start)
        for start, end in zip(peak.center, refined.center, strict=True)
    )
    # The box head's edges are biased outward in proportion to their expected error.
    shrink = math.exp(-settings.caution * min(candidate.edge_error, _MAX_EDGE_ERROR))
    regressed = refined.w * shrink, refined.h * shrink
    w, h = interpolate_size(peak.size, regressed, weight * settings.rate)
    scale_x, scale_y = (math.exp(weight * settings.stretch * log) for log in candidate.scale_change)
    scale = math.sqrt(w * h / (first[0] * first[1]))
    first_shape = first[0] * scale, first[1] * scale
    w, h = interpolate_size((w * scale_x, h * scale_y), first_shape, weight * settings.shape)
    if first[1] > _UPRIGHT_ASPECT * first[0]:
        # An upright box that widens is usually spreading over a neighbour. It is never narrowed,
        # since a box that lost height to an occluder would then look like a receding target.
        excess = max(math.log(w / h * first[1] / first[0]), 0)
        rate = settings.widening * min(excess / _FULL_WIDENING, 1)
        w = max(w * math.exp(-rate * excess), min(w, peak.w))
    return Box.from_center((x, y), (w, h))


def clamp_box(box: Box, width: int, height: int) -> Box:
    """Move the box's centre into the image, and limit its size to what can be tracked there."""
    x, y = box.center
    size = (
        min(max(box.w, MIN_SIDE), 2 * width + MIN_SIDE),
        min(max(box.h, MIN_SIDE), 2 * height + MIN_SIDE),
    )
    return Box.from_center((min(max(x, 0), width), min(max(y, 0), height)), size)
