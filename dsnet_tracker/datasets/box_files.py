"""Files with one box per line: benchmark annotations and results, and the CSV of `track`."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.files import atomic_path
from dsnet_tracker.core.results import State
from dsnet_tracker.io.tables import has_header, parse_number, read_rows

BOX_COLUMNS = ("x", "y", "w", "h")
_TRACK_TABLE_COLUMNS = ("frame", *BOX_COLUMNS, "confidence", "state")


class TrackTable(NamedTuple):
    """The rows of a CSV file that `track` wrote. A frame that it skipped has no row."""

    frame_numbers: NDArray[np.int64]
    """(rows,): 1-based and increasing."""
    boxes: NDArray[np.float64]
    """(rows, 4): 0-based x, y, w, h in pixels; NaN for an empty box."""
    confidence: NDArray[np.float64]
    states: NDArray[np.str_]
    """(rows,): values of `State`."""


def read_boxes(path: Path, origin: int = 1) -> NDArray[np.float64]:
    """Read one box per frame.

    Args:
        path: A table of x, y, w, h, or the CSV of `track`, which is recognized by its header.
        origin: The file's coordinate of the first pixel. The CSV of `track` is always 0-based.

    Returns:
        (frames, 4) 0-based x, y, w, h in pixels; NaN where the box is empty.
    """
    if table := read_track_table(path):
        expected_numbers = np.arange(1, len(table.boxes) + 1)
        if len(missing := expected_numbers[table.frame_numbers != expected_numbers]):
            raise InputError(f"{path} has no row for frame {missing[0]}; expected every frame")
        return table.boxes
    values, location = [], ""
    for location, fields in read_rows(path, BOX_COLUMNS):
        values.append(parse_box(fields, location))
    boxes = np.reshape(values, (-1, 4))
    _check_no_totals_row(boxes, location)
    return mask_empty_boxes(boxes - (origin, origin, 0, 0))


def read_track_table(path: Path) -> TrackTable | None:
    """Read the CSV of `track`. Return None for a file that does not have its header."""
    if not has_header(path, _TRACK_TABLE_COLUMNS):
        if has_header(path, ("stamp", *BOX_COLUMNS)) and any(
            has_header(path, (name, *BOX_COLUMNS))
            for name in ("confidence", "state", "position_x", "milliseconds")
        ):
            columns = ", ".join(_TRACK_TABLE_COLUMNS)
            raise InputError(
                f"{path} resembles the 0-based CSV of track, but lacks one of {columns}"
            )
        return None
    values, states, previous_number = [], [], 0.0
    for location, (frame, *box, confidence, state) in read_rows(path, _TRACK_TABLE_COLUMNS):
        number = parse_number(frame, location)
        if not (previous_number < number < 2**53 and number.is_integer()):
            raise InputError(
                f"{location}: frame is {frame[:30]!r}; expected an integer > {previous_number:.0f}"
            )
        if state.upper() not in State.__members__:
            raise InputError(
                f"{location}: state is {state[:30]!r}; expected {', '.join(State.__members__)}"
            )
        values.append([number, *parse_box(box, location), parse_number(confidence, location)])
        states.append(state.upper())
        previous_number = number
    table = np.reshape(values, (-1, 6))
    boxes = mask_empty_boxes(table[:, 1:5])
    return TrackTable(table[:, 0].astype(np.int64), boxes, table[:, 5], np.array(states, np.str_))


def parse_box(fields: list[str], location: str) -> list[float]:
    """Parse the four fields of a box. `location` names the row in errors."""
    values = [parse_number(field, location) for field in fields]
    if sum(map(math.isnan, values)) == 1:
        raise InputError(f"{location}: one value is missing; write 0,0,0,0 if the target is absent")
    return values


def _check_no_totals_row(boxes: NDArray[np.float64], last_location: str) -> None:
    """Raise `InputError` if the last of the (N, 4) `boxes` holds the column sums of the others."""
    has_several_boxes = np.count_nonzero(boxes[:-1, 2] > 0) > 1
    if has_several_boxes and np.allclose(np.nansum(boxes[:-1], axis=0), boxes[-1], 1e-4, 0.01):
        raise InputError(f"{last_location}: this row is the sum of the rows above; delete it")


def mask_empty_boxes(boxes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the (N, 4) `boxes` with NaN in every row that is incomplete or has no area."""
    is_valid = np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] > 0).all(axis=1)
    return np.where(np.reshape(is_valid, (-1, 1)), boxes, np.nan)


def write_boxes(path: Path, boxes: NDArray[np.float64], origin: int = 1) -> None:
    """Write (N, 4) 0-based `boxes` atomically, with `origin` as the first pixel's coordinate."""
    with atomic_path(path) as temporary_path:
        np.savetxt(temporary_path, np.add(boxes, (origin, origin, 0, 0)), "%.4f", delimiter=",")
