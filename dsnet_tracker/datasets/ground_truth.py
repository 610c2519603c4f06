"""One target's true boxes in a recording, on all of its frames or only on some."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Box
from dsnet_tracker.io.recordings import ABSENT_BOX
from dsnet_tracker.io.tables import parse_number

_MAX_LISTED_TARGETS = 12


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """The labelled frames of one file."""

    path: Path
    frame_indices: NDArray[np.int64]
    """(count,): 0-based, strictly ascending, and not empty."""
    boxes: NDArray[np.float64]
    """(count, 4): x, y, w, h in 0-based pixels."""
    is_absent: NDArray[np.bool_]
    """(count,): whether the target is hidden or outside the image."""
    is_dense: bool = False
    """Whether the file has no frame numbers, and so must have a row for every frame."""
    is_keyframed: bool = False
    """Whether boxes are interpolated between rows, and an absence lasts until the next row."""
    is_tracker_output: bool = False
    """Whether the file is marked as a tracker's output, and so may not be true."""

    def get_box(self, frame_index: int) -> Box | None:
        """The true box; `ABSENT_BOX` if the target is absent; None if the frame is unlabelled."""
        row = int(np.searchsorted(self.frame_indices, frame_index, side="right")) - 1
        is_exact = row >= 0 and self.frame_indices[row] == frame_index
        if not is_exact and (row < 0 or not self.is_keyframed):
            return None
        if self.is_absent[row]:
            return ABSENT_BOX
        if is_exact:
            return Box(*self.boxes[row].tolist())
        if row + 1 == len(self.frame_indices):
            return None
        start, stop = self.frame_indices[row : row + 2]
        weight = (frame_index - start) / (stop - start)
        return Box(*((1 - weight) * self.boxes[row] + weight * self.boxes[row + 1]).tolist())

    def validate_frame_count(self, frame_count: int, source: Path) -> None:
        """Raise `InputError` unless the labels fit the `frame_count` images of `source`."""
        labelled_count = int(self.frame_indices[-1]) + 1
        if self.is_dense and labelled_count != frame_count:
            problem = f"has {labelled_count} boxes"
        elif labelled_count > frame_count:
            problem = f"has a label for image {labelled_count}"
        else:
            return
        raise InputError(f"{self.path} {problem}, but {source} has {frame_count} images")


def parse_integer(field: str, location: str, name: str, minimum: int) -> int:
    """Parse a frame number or an id. `location` and `name` identify the field in errors."""
    value = parse_number(field, location)
    if not (value.is_integer() and minimum <= value < 2**31):
        raise InputError(f"{location}: {name} is {field[:30]!r}; expected an integer >= {minimum}")
    return int(value)


def make_ambiguous_target_error(
    path: Path, target_id: str | None, choices: list[str]
) -> InputError:
    """The error for a `target_id` that does not select exactly one of a file's targets."""
    problem = "several targets" if target_id is None else f"no single target '{target_id}'"
    listed = ", ".join(choices[:_MAX_LISTED_TARGETS])
    if len(choices) > _MAX_LISTED_TARGETS:
        listed += f" and {len(choices) - _MAX_LISTED_TARGETS} more"
    return InputError(f"{path} has {problem}; choose with --truth-id from: {listed}")
