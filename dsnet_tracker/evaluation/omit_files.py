"""OTB's omit files, which list the frames on which a run must not start."""

from pathlib import Path

import numpy as np

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.datasets.sequences import Sequence
from dsnet_tracker.evaluation.metrics import BoolArray
from dsnet_tracker.evaluation.otb import OTB_FRAME_COUNTS
from dsnet_tracker.io.images import FramePaths
from dsnet_tracker.io.tables import parse_number, read_rows


def find_omit_file(sequence: Sequence) -> Path | None:
    """The sequence's omit file, in any letter case, where OTB's toolkits and archives put it."""
    if not isinstance(sequence.frames, FramePaths):
        return None
    directory, file_name = sequence.frames[0].parents[1], f"{sequence.name.lower()}.txt"
    candidates = [
        (directory, "init_omit.txt"),
        (directory / "initOmit", file_name),
        (directory.parent / "initOmit", file_name),
    ]
    if sequence.name in OTB_FRAME_COUNTS:
        candidates.append((directory, file_name))
    for parent, name in candidates:
        for path in parent.glob("*"):
            if path.name.lower() == name:
                return path
    return None


def get_start_mask(sequence: Sequence) -> BoolArray:
    """(frames,): whether a run of the temporal robustness protocol may start on each frame."""
    path = find_omit_file(sequence)
    if path is None or not isinstance(sequence.frames, FramePaths):
        return sequence.present
    # As in OTB's toolkit, a box that begins outside the image is no start either.
    mask = np.asarray(sequence.present & (sequence.boxes[:, :2] > -1).all(axis=1))
    frame_numbers = sequence.frames.get_frame_numbers()
    rows = list(read_rows(path, ("first", "last")))
    if not rows and path.read_bytes().strip():
        raise InputError(f"{path} has no rows of two frame numbers, first and last")
    for location, fields in rows:
        first, last = (parse_number(field, location) for field in fields)
        if not first <= last:
            raise InputError(f"{location}: expected frame numbers first <= last, found {fields}")
        mask &= (frame_numbers < first) | (frame_numbers > last)
    return mask
