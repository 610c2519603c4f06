"""Caching a large dataset's index, so that its labels are parsed once."""

import hashlib
import json
import os
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import cast

import numpy as np

from dsnet_tracker.core.files import atomic_path, get_cache_directory
from dsnet_tracker.datasets.sequences import Sequence
from dsnet_tracker.io.images import FramePaths, is_image_name

FORMAT_VERSION = 2
MIN_FRAMES = 20_000
"""Smaller datasets are parsed quickly, and are not cached."""


def compute_fingerprint(directories: Iterable[Path]) -> str:
    """Return a digest that changes when a label file is edited or any file name changes."""
    digest = hashlib.sha256(bytes([FORMAT_VERSION]))
    for directory in directories:
        digest.update(os.fsencode(directory))
        for entry in sorted(os.scandir(directory), key=lambda entry: entry.name):
            digest.update(os.fsencode(entry.name))
            if not is_image_name(entry.name):
                with suppress(FileNotFoundError):  # A dangling link.
                    status = entry.stat()
                    digest.update(f"{status.st_size} {status.st_ctime_ns}".encode())
    return digest.hexdigest()


def load_index(dataset: Path, fingerprint: str) -> list[Sequence] | None:
    """Return the cached sequences; None if the cache is absent, unreadable or stale."""
    try:
        with np.load(_get_index_path(dataset), allow_pickle=False) as stored:
            if stored["fingerprint"] != fingerprint:
                return None
            names, boxes = stored["names"], stored["boxes"]
            entries = json.loads(stored["entries"].tobytes())
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
        return None
    sequences, end = [], 0
    for name, directory, video, origin, frame_count in entries:
        start, end = end, end + frame_count
        frames = FramePaths(Path(directory), names[start:end])
        sequences.append(Sequence(name, frames, boxes[start:end], video, origin))
    return sequences


def store_index(dataset: Path, fingerprint: str, sequences: list[Sequence]) -> None:
    """Cache the `sequences` of the directory `dataset`, if they have `MIN_FRAMES` frames."""
    if sum(len(sequence.boxes) for sequence in sequences) < MIN_FRAMES:
        return
    if any(type(sequence) is not Sequence for sequence in sequences):
        return  # The index has no fields for the annotations of a subclass.
    frames = [cast(FramePaths, sequence.frames) for sequence in sequences]
    entries = [
        (sequence.name, str(paths.directory), sequence.video, sequence.origin, len(paths))
        for sequence, paths in zip(sequences, frames, strict=True)
    ]
    # A cache that cannot be written only costs time.
    with suppress(OSError), atomic_path(_get_index_path(dataset)) as temporary_path:
        np.savez(
            temporary_path,
            fingerprint=fingerprint,
            entries=np.frombuffer(json.dumps(entries).encode(), np.uint8),
            names=np.concatenate([paths.names for paths in frames]),
            boxes=np.concatenate([sequence.boxes for sequence in sequences]),
        )


def _get_index_path(dataset: Path) -> Path:
    name = hashlib.sha256(os.fsencode(dataset)).hexdigest()[:24]
    return get_cache_directory() / "datasets" / f"{name}.npz"
