"""Recognising the format of a ground-truth file, and reading one target from it."""

from pathlib import Path

import numpy as np

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import State
from dsnet_tracker.datasets.box_files import (
    BOX_COLUMNS,
    mask_empty_boxes,
    parse_box,
    read_boxes,
    read_track_table,
)
from dsnet_tracker.datasets.cvat import read_cvat_truth
from dsnet_tracker.datasets.ground_truth import GroundTruth, parse_integer
from dsnet_tracker.datasets.mot import is_mot_file, read_mot_truth
from dsnet_tracker.io.tables import has_header, read_rows

_NUMBERED_COLUMNS = ("frame", *BOX_COLUMNS)


def read_ground_truth(path: Path, target_id: str | None = None) -> GroundTruth:
    """Read CVAT XML, MOTChallenge text, the CSV of `track`, or a table of 1-based boxes.

    Args:
        path: The file. CVAT XML is recognised by its suffix, and the others by their columns.
        target_id: Selects the target in a CVAT or MOTChallenge file that has several.
    """
    if path.suffix.lower() == ".zip":
        raise InputError(f"{path} is an archive: unpack it, and give its XML or text file")
    if path.suffix.lower() == ".xml":
        return read_cvat_truth(path, target_id)
    if is_mot_file(path):
        return read_mot_truth(path, target_id)
    truth = _read_single_target(path)
    if not len(truth.boxes):
        raise InputError(f"{path} has no boxes")
    if target_id is not None:
        raise InputError(f"--truth-id does not apply to {path}, which has no id column")
    return truth


def _read_single_target(path: Path) -> GroundTruth:
    if table := read_track_table(path):
        # A LOST row repeats the last box, and an UNCERTAIN one does not say where the target is.
        rows = table.states != State.UNCERTAIN.value
        is_absent = (table.states == State.LOST.value) | np.isnan(table.boxes[:, 0])
        frame_indices = table.frame_numbers[rows] - 1
        return GroundTruth(
            path, frame_indices, table.boxes[rows], is_absent[rows], is_tracker_output=True
        )
    if has_header(path, _NUMBERED_COLUMNS):
        return _read_numbered_boxes(path)
    boxes = read_boxes(path)
    return GroundTruth(path, np.arange(len(boxes)), boxes, np.isnan(boxes[:, 0]), is_dense=True)


def _read_numbered_boxes(path: Path) -> GroundTruth:
    """A table with a `frame` column, numbered from 1; or from 0 if it has a row for every frame."""
    boxes_by_number = {}
    for location, (frame, *box) in read_rows(path, _NUMBERED_COLUMNS):
        number = parse_integer(frame, location, "frame", minimum=0)
        if number in boxes_by_number:
            raise InputError(f"{location}: frame {number} has a row already")
        boxes_by_number[number] = parse_box(box, location)
    numbers = np.array(sorted(boxes_by_number), np.int64)
    is_zero_based = 0 in boxes_by_number
    if is_zero_based and numbers[-1] != len(numbers) - 1:
        raise InputError(f"{path} has a row for frame 0; frames are numbered from 1")
    values = np.reshape([boxes_by_number[number] for number in numbers.tolist()], (-1, 4))
    boxes = mask_empty_boxes(values - (1, 1, 0, 0))
    frame_indices = numbers if is_zero_based else numbers - 1
    return GroundTruth(path, frame_indices, boxes, np.isnan(boxes[:, 0]), is_dense=is_zero_based)
