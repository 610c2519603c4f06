"""Finding the labelled sequences under a directory."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.datasets.index_cache import compute_fingerprint, load_index, store_index
from dsnet_tracker.datasets.layouts import Layout, detect_layout, read_stills
from dsnet_tracker.datasets.sequences import Sequence
from dsnet_tracker.io.images import sort_naturally

__all__ = ["NoSequencesError", "find_sequences", "read_stills"]


class NoSequencesError(InputError):
    """Nothing under a directory has the layout of a dataset."""


def find_sequences(
    directory: Path, on_error: Callable[[InputError], None] | None = None
) -> list[Sequence]:
    """Find all sequences under `directory`: OTB, LaSOT, GOT-10k, ILSVRC VID, MOT or stills.

    A video whose labels cannot be used raises `InputError`, or is passed to `on_error` and
    skipped.
    """
    if not directory.is_dir():
        raise InputError(f"{directory} is not a directory")
    directory = Path(os.path.abspath(directory))
    layouts = list(_find_layouts(directory))
    fingerprint = compute_fingerprint(path for layout in layouts for path in layout.directories)
    if cached := load_index(directory, fingerprint):
        return cached
    sequences: list[Sequence] = []
    errors: list[InputError] = []
    for layout in layouts:
        try:
            sequences += layout.read()
        except InputError as error:
            errors.append(error)
        except OSError as error:
            errors.append(InputError(f"cannot read {error.filename}: {error.strerror}"))
        if errors and on_error is None:
            break
    if errors and (on_error is None or not sequences):
        raise errors[0]
    if not sequences:
        raise NoSequencesError(
            f"no labelled sequence under {directory}: expected groundtruth_rect.txt, "
            "groundtruth.txt, gt/gt.txt, ILSVRC's Data/VID and Annotations/VID, or boxes.csv"
        )
    if on_error is not None and errors:
        for layout_error in errors:
            on_error(layout_error)
    else:
        store_index(directory, fingerprint, sequences)
    return sequences


def _find_layouts(root: Path) -> Iterator[Layout]:
    visited = set()  # Links are followed, and may form a cycle.
    for directory, directories, files in os.walk(root, followlinks=True):
        real_path = os.path.realpath(directory)
        layout = (
            None if real_path in visited else detect_layout(Path(directory), files + directories)
        )
        if layout or real_path in visited:
            directories.clear()
        visited.add(real_path)
        names = (name for name in directories if not name.startswith((".", "__MACOSX")))
        directories[:] = sort_naturally(names)
        if layout:
            yield layout
