"""Result directories: ours, which hold one tracker configuration each, and other trackers'."""

import itertools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.json_files import write_json
from dsnet_tracker.datasets.box_files import TrackTable, read_track_table
from dsnet_tracker.evaluation import otb
from dsnet_tracker.evaluation.protocols import EvaluationCase
from dsnet_tracker.evaluation.tracks import FORMAT_VERSION, Track, load_track


def prepare_result_directory(
    directory: Path, configuration: dict[str, Any], log_message: Callable[[str], None]
) -> None:
    """Ensure that `directory` holds only results of this tracker `configuration`.

    Results of another configuration are renamed to `NAME.oldN`, which `log_message` reports.

    Raises:
        InputError: The directory holds files but is not a result directory.
    """
    run_path, content = directory / "run.json", {"format_version": FORMAT_VERSION, **configuration}
    if directory.exists() and any(not path.name.startswith(".") for path in directory.iterdir()):
        try:
            if json.loads(run_path.read_bytes()) == content:
                return
        except (OSError, ValueError):
            raise InputError(
                f"{directory} holds other files: choose another --output or --name"
            ) from None
        backups = (directory.with_name(f"{directory.name}.old{n}") for n in itertools.count(1))
        backup = directory.rename(next(path for path in backups if not path.exists()))
        log_message(f"Results made with other settings, weights or code are now in {backup}")
    write_json(run_path, content)


def read_result_directory(directory: Path, cases: list[EvaluationCase]) -> dict[str, Track]:
    """The track of each case by its name, from `NAME.txt`, `NAME.csv` or `NAME_track.csv`."""
    if not directory.is_dir():
        raise InputError(f"{directory} is not a directory")
    files = sorted(path for path in directory.iterdir() if path.suffix.lower() in (".txt", ".csv"))
    paths = {otb.normalize_name(path.stem.removesuffix("_track")): path for path in files}
    paths |= {otb.normalize_name(path.stem): path for path in files}
    if missing := [case.name for case in cases if otb.normalize_name(case.name) not in paths]:
        raise InputError(
            f"{directory} has no {missing[0]}.txt ({len(missing)} of {len(cases)} are missing); "
            "narrow the run with --sequence or --subset"
        )
    return {
        case.name: read_result_file(paths[otb.normalize_name(case.name)], case) for case in cases
    }


def read_result_file(path: Path, case: EvaluationCase) -> Track:
    """The track in `path`, which must have a row for each frame of `case`."""
    frame_count = len(case.sequence.boxes)
    if table := read_track_table(path):
        return _expand_track_table(table, path, case)
    track = load_track(path, case.sequence.origin)
    if case.name == "Tiger1" and len(track.boxes) == frame_count + otb.TIGER1_START_INDEX:
        track = track.select_rows(slice(otb.TIGER1_START_INDEX, None))  # got10k starts at frame 1.
    if len(track.boxes) != frame_count:
        raise InputError(
            f"{path} has {len(track.boxes)} boxes, but {case.name} has {frame_count} frames"
        )
    return track


def _expand_track_table(table: TrackTable, path: Path, case: EvaluationCase) -> Track:
    """The CSV of `track` with a row for each frame: a skipped frame repeats the row before it."""
    numbers, frame_count = table.frame_numbers, len(case.sequence.boxes)
    if not len(numbers) or (numbers[0], numbers[-1]) != (1, frame_count):
        covered = f"frames {numbers[0]} to {numbers[-1]}" if len(numbers) else "no frames"
        raise InputError(f"{path} has {covered}, but {case.name} has frames 1 to {frame_count}")
    if not ((table.confidence >= 0) & (table.confidence <= 1)).all():
        raise InputError(f"{path} has a confidence that is missing or not from 0 to 1")
    rows = np.searchsorted(numbers, np.arange(1, frame_count + 1), side="right") - 1
    return Track(table.boxes, None, table.confidence, table.states).select_rows(rows)
