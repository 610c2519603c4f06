"""Segmentation of an aligned depth image, in and beside a box, into surfaces."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.results import Box

Depth = NDArray[Any]
"""Height × width: uint16 millimetres, or float metres. 0, NaN and infinity are holes (REP 118)."""

# The grid is twice as wide as the box, so that it shows whether a surface continues beside it.
_ROWS, _COLUMNS, _SAMPLES_PER_SIDE = 16, 24, 3
_BOX_COLUMNS, _FLANK_COLUMNS = slice(6, 18), [0, 1, 2, 3, 20, 21, 22, 23]
_CORE = np.s_[4:12, 4:8]  # within the box's columns
_ROW_OFFSETS = (np.arange(_ROWS * _SAMPLES_PER_SIDE) + 0.5) / (_ROWS * _SAMPLES_PER_SIDE) - 0.5
_COLUMN_OFFSETS = (np.arange(_COLUMNS * _SAMPLES_PER_SIDE) + 0.5) / (12 * _SAMPLES_PER_SIDE) - 1
"""Sample positions from the centre of the box, in units of its size."""
_CELL_INDICES = np.arange(_ROWS * _COLUMNS)
_MAX_SURFACES = 4
_MIN_FRACTION = 0.08


def _make_gaussian_window(count: int, sigma: float) -> NDArray[np.float64]:
    window = np.exp(-0.5 * (((np.arange(count) + 0.5) / count - 0.5) / sigma) ** 2)
    return np.asarray(window / window.sum())


_WEIGHTS = np.outer(_make_gaussian_window(_ROWS, 0.3), _make_gaussian_window(12, 0.22))
"""The centre of a box is the target; its periphery is often background."""


class Surface(NamedTuple):
    """A cluster of similar depths inside a box."""

    depth: float
    """The median along the optical axis, in metres."""
    spread: float
    """The standard deviation, in metres."""
    fraction: float
    """The centre-weighted fraction of the box that it covers."""
    is_bounded: bool
    """Whether it ends at the sides of the box, unlike a wall, a counter or the floor."""
    spans_box: bool
    """Whether it runs through the middle of the box from top to bottom."""


class DepthSegmentation(NamedTuple):
    """The surfaces in a box that may be its target."""

    surfaces: list[Surface]
    """From near to far."""
    foreground: Surface | None
    """The target's surface as judged from this image alone, or None if that is ambiguous."""
    hole_fraction: float
    has_enclosed_hole: bool
    """Whether the middle is a hole that is shorter than the box: a loose box on a dark target."""


def segment_depth(
    depth: Depth, box: Box, image_size: tuple[int, int], quarter_turns: int = 0
) -> DepthSegmentation:
    """Cluster the depths in `box`, and select the foreground surface.

    Args:
        depth: Aligned with the colour image, at any resolution of the same aspect ratio.
        box: In pixels of the colour image, whose (width, height) is `image_size`.
        quarter_turns: The argument of `numpy.rot90` that makes the image upright.
    """
    cells = _sample_cell_depths(depth, box, image_size, quarter_turns)
    inside, flanks = cells[:, _BOX_COLUMNS], cells[:, _FLANK_COLUMNS]
    is_hole = np.isinf(inside)
    core_hole_fraction = np.count_nonzero(is_hole[_CORE]) / is_hole[_CORE].size
    flank_count = np.count_nonzero(flanks[0] > 0)
    order = np.argsort(inside, axis=None)[: inside.size - np.count_nonzero(is_hole)]
    values, weights = inside.ravel()[order], _WEIGHTS.ravel()[order]
    hole_fraction = 1 - float(weights.sum())
    surfaces = []
    for _ in range(_MAX_SURFACES):
        median = _find_densest_depth(values, weights)
        if median is None:
            break
        thickness = _compute_thickness(median)
        is_member = np.abs(values - median) <= thickness
        spread, fraction = _compute_spread(values[is_member]), float(weights[is_member].sum())
        values, weights = values[~is_member], weights[~is_member]
        mask = np.abs(inside - median) <= thickness
        row_counts = mask.sum(axis=1)
        continuation = row_counts @ (np.abs(flanks - median) <= thickness).sum(axis=1)
        is_bounded = bool(continuation < 0.35 * flank_count * row_counts.sum())
        first_row = int((row_counts >= 2).argmax())
        spans_box = first_row < 3 and np.count_nonzero(mask[:, 3:9].any(axis=1)) >= 0.8 * _ROWS
        if not is_bounded:
            # Around a hole, or around a nearer object, an unbounded surface is background.
            spans_box = spans_box and core_hole_fraction < 0.15 and mask[_CORE].mean() >= 0.6
        # A surface that is only in the lower part of the box is furniture or the floor.
        if first_row < 0.35 * _ROWS:
            surfaces.append(Surface(median, spread, fraction, is_bounded, bool(spans_box)))
    surfaces.sort()
    has_enclosed_hole = core_hole_fraction > 0.3 and not is_hole[[0, -1], 2:10].any()
    return DepthSegmentation(
        surfaces, _select_foreground(surfaces), hole_fraction, bool(has_enclosed_hole)
    )


def _select_foreground(surfaces: list[Surface]) -> Surface | None:
    """Return the nearest surface that is shaped like the box's target, unless a second one is."""
    candidates = [surface for surface in surfaces if surface.is_bounded or surface.spans_box]
    if not candidates:
        return None
    nearest, *others = candidates
    competitors = [other for other in others if other.is_bounded]
    if not competitors:
        return nearest
    largest = max(competitors, key=lambda surface: surface.fraction)
    if largest.fraction > 2 * nearest.fraction:  # `nearest` is a limb or a thin occluder
        return largest
    return nearest if nearest.spans_box and nearest.fraction > largest.fraction else None


def _compute_spread(values: NDArray[np.float64]) -> float:
    """Return the standard deviation. For so few values this is much faster than `numpy.std`."""
    deviations = values - values.sum() / len(values)
    return math.sqrt(deviations @ deviations / len(values))


def _compute_thickness(depth: Any) -> Any:
    """Return how far, in metres, the points of one object may lie from its median depth."""
    return 0.08 + 0.06 * depth


def _find_densest_depth(values: NDArray[np.float64], weights: NDArray[np.float64]) -> float | None:
    """Return the weighted median of the heaviest cluster in sorted `values`, if it is large."""
    if weights.sum() < _MIN_FRACTION:
        return None
    cumulative, thickness = np.append(0, weights.cumsum()), _compute_thickness(values)
    lower = cumulative[values.searchsorted(values - thickness)]
    upper = cumulative[values.searchsorted(values + thickness, "right")]
    index = (upper - lower).argmax()
    if upper[index] - lower[index] < _MIN_FRACTION:
        return None
    return float(values[cumulative.searchsorted((lower[index] + upper[index]) / 2) - 1])


def _sample_cell_depths(
    depth: Depth, box: Box, image_size: tuple[int, int], quarter_turns: int
) -> NDArray[np.float64]:
    """Return the median in metres of each cell of the upright grid, shape (_ROWS, _COLUMNS).

    A cell of only holes is +inf, and a flank cell outside the image is -inf.
    """
    indices, is_outside = [], np.zeros((), bool)
    for axis in 0, 1:
        is_lateral, limit = axis == quarter_turns % 2, image_size[axis]
        low, high = (min(max(end, 0), limit) for end in (box[axis], box[axis] + box[axis + 2]))
        side = depth.shape[1 - axis]
        offsets = _COLUMN_OFFSETS if is_lateral else _ROW_OFFSETS
        positions = offsets * ((high - low) * side / limit) + (low + high) / 2 * side / limit
        indices.append(positions.astype(int))
        if is_lateral:
            centers = positions[1::_SAMPLES_PER_SIDE]
            is_outside = (centers < 0) | (centers > side)
    samples = depth.take(indices[1], 0, mode="clip").take(indices[0], 1, mode="clip")
    samples = np.rot90(samples, quarter_turns) if quarter_turns else samples
    blocks = samples.reshape(_ROWS, _SAMPLES_PER_SIDE, _COLUMNS, _SAMPLES_PER_SIDE).swapaxes(1, 2)
    blocks = blocks.astype(np.float32, order="C").reshape(_ROWS * _COLUMNS, -1)
    # Some sensors saturate instead of giving 0.
    is_valid = (blocks > 0) & (blocks < (65530 if depth.dtype == np.uint16 else math.inf))
    blocks = np.where(is_valid, blocks, np.float32(math.inf))
    blocks.sort(axis=1)
    median_index = np.maximum(is_valid.sum(axis=1) - 1, 0) // 2
    cells = blocks[_CELL_INDICES, median_index].astype(np.float64).reshape(_ROWS, _COLUMNS)
    cells[:, is_outside[::-1] if quarter_turns in (2, 3) else is_outside] = -math.inf
    return np.asarray(cells * (0.001 if depth.dtype.kind in "ui" else 1.0))
