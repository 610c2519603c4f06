"""A tracker's per-frame output, and the result files that store it."""

import json
from array import array
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.files import atomic_path
from dsnet_tracker.core.results import Result, State
from dsnet_tracker.datasets.box_files import read_boxes, write_boxes
from dsnet_tracker.evaluation.metrics import FloatArray

FORMAT_VERSION = 1
_STATES = list(State)


@dataclass(frozen=True)
class Track:
    """One row a frame. The result files of other trackers may hold only boxes."""

    boxes: FloatArray
    """(frames, 4): x, y, w, h in 0-based pixels."""
    seconds: FloatArray | None = None
    """The duration of `init`, then of each `update`; NaN for a skipped frame."""
    confidence: FloatArray | None = None
    states: NDArray[np.str_] | None = None

    def select_rows(self, rows: slice | NDArray[np.intp]) -> "Track":
        columns = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(
            self, **{name: values[rows] for name, values in columns.items() if values is not None}
        )


class TrackRecorder:
    """Accumulates results in 56 bytes a frame."""

    def __init__(self) -> None:
        self._values = array("d")

    def add_result(self, result: Result, seconds: float) -> None:
        self._values.extend((*result.box, seconds, result.confidence, _STATES.index(result.state)))

    def build_track(self) -> Track:
        table = np.array(self._values).reshape(-1, 7)
        state_names = np.array([state.value for state in _STATES])
        return Track(table[:, :4], table[:, 4], table[:, 5], state_names[table[:, 6].astype(int)])


def save_track(path: Path, track: Track, origin: int, input_digest: str) -> None:
    """Write boxes and times in got10k's layout, and last the details, which mark completion.

    Args:
        path: The box file. The other files go into subdirectories beside it.
        track: A track with all of its fields.
        origin: The coordinate, 0 or 1, of the first pixel in the box file.
        input_digest: Identifies the frames and the initial box, for `is_run_complete`.
    """
    assert track.seconds is not None and track.confidence is not None and track.states is not None
    _get_details_path(path).unlink(missing_ok=True)
    write_boxes(path, track.boxes, origin)
    with atomic_path(_get_times_path(path)) as temporary_path:
        np.savetxt(temporary_path, track.seconds, fmt="%.8f")
    details = {
        "format_version": FORMAT_VERSION,
        "stamp": input_digest,
        "confidence": track.confidence.round(6).tolist(),
        "state": track.states.tolist(),
    }
    with atomic_path(_get_details_path(path)) as temporary_path:
        temporary_path.write_text(json.dumps(details))


def is_run_complete(path: Path, input_digest: str) -> bool:
    """Whether `save_track` has written all files of a run with this `input_digest`."""
    try:
        details = json.loads(_get_details_path(path).read_bytes())
        return details["stamp"] == input_digest and load_track(path, 1).seconds is not None
    except (OSError, ValueError, KeyError, TypeError):
        return False


def load_track(path: Path, origin: int) -> Track:
    """Read a box file whose first pixel is `origin`, and the times and details beside it."""
    boxes = read_boxes(path, origin)
    seconds = confidence = states = None
    try:
        if (sidecar_path := _get_times_path(path)).exists():
            seconds = np.loadtxt(sidecar_path, delimiter=",", usecols=0, ndmin=1)
        if (sidecar_path := _get_details_path(path)).exists():
            details = json.loads(sidecar_path.read_bytes())
            confidence = np.array(details["confidence"], np.float64, ndmin=1)
            states = np.array(details["state"], np.str_, ndmin=1)
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{sidecar_path} is damaged") from None
    for values in (seconds, confidence, states):
        if values is not None and len(values) != len(boxes):
            raise InputError(f"{path} has {len(boxes)} boxes, but its run had {len(values)} frames")
    return Track(boxes, seconds, confidence, states)


def _get_times_path(path: Path) -> Path:
    return path.parent / "times" / f"{path.stem}_time.txt"


def _get_details_path(path: Path) -> Path:
    return path.parent / "details" / f"{path.stem}.json"
