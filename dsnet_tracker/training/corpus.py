"""The datasets of a run, split by video into a training and a validation corpus."""

import hashlib
import zlib
from collections import abc
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.errors import InputError, SettingsError
from dsnet_tracker.datasets.discovery import find_sequences
from dsnet_tracker.datasets.sequences import Sequence
from dsnet_tracker.training.settings import TrainSettings

MIN_TARGET_SIDE = 5.0
"""In pixels. Smaller boxes are not sampled."""
_ErrorHandler = abc.Callable[[InputError], None] | None


def find_usable_frames(sequence: Sequence) -> NDArray[np.intp]:
    """The frames in which the target is present and large enough."""
    return np.flatnonzero((sequence.boxes[:, 2:] >= MIN_TARGET_SIDE).all(1))


class Corpus(NamedTuple):
    """Datasets, and the probability that a sample comes from each."""

    datasets: list[list[Sequence]]
    probabilities: NDArray[np.float64]

    def list_videos(self) -> list[Sequence]:
        """The sequences that are not stills."""
        return [
            sequence
            for dataset in self.datasets
            for sequence in dataset
            if len(sequence.frames) > 1
        ]

    def compute_digest(self) -> str:
        """A hash of the sequences' names, order and boxes, but not of their paths."""
        digest = hashlib.sha256()
        for dataset in self.datasets:
            for sequence in dataset:
                digest.update(sequence.name.encode(errors="replace") + sequence.boxes.tobytes())
        return digest.hexdigest()


def read_corpus(
    directories: abc.Sequence[Path], settings: TrainSettings, on_error: _ErrorHandler = None
) -> tuple[Corpus, Corpus | None]:
    """The training and the validation corpus; the second is None if its split is empty.

    With `on_error`, a video with invalid annotations is passed to it and skipped.
    """
    weights = list(settings.mix) or [1.0] * len(directories)
    if len(weights) != len(directories) or min(weights) <= 0:
        raise SettingsError(
            f"setting 'mix' needs a positive number for each of the {len(directories)} datasets"
        )
    splits = [_split_dataset(directory, settings, on_error) for directory in directories]
    training = _make_corpus([sequences for sequences, _ in splits], weights)
    validation = [sequences for _, sequences in splits]
    found_videos = {sequence.video for dataset in validation for sequence in dataset}
    for name in sorted(set(settings.validation_videos) - found_videos):
        raise SettingsError(f"setting 'validation_videos' names '{name}', which no dataset has")
    return training, _make_corpus(validation, weights) if any(validation) else None


def _split_dataset(
    directory: Path, settings: TrainSettings, on_error: _ErrorHandler
) -> tuple[list[Sequence], list[Sequence]]:
    sequences = [
        sequence
        for sequence in find_sequences(directory, on_error)
        if len(find_usable_frames(sequence))
    ]
    if not sequences:
        raise InputError(f"{directory} has no box of at least {MIN_TARGET_SIDE:g} pixels a side")
    # By a hash of the name, so that the split is independent of the recording order.
    videos = sorted(
        {sequence.video for sequence in sequences},
        key=lambda name: (zlib.crc32(name.encode(errors="replace")), name),
    )
    count = min(round(settings.validation_fraction * len(videos)), len(videos) - 1)
    if len(sequences[0].frames) == 1:
        count //= 5  # Stills are independent samples, so fewer are enough.
    validation_videos = set(videos) & set(settings.validation_videos) or set(videos[:count])
    if len(validation_videos) == len(videos):
        raise SettingsError(
            f"setting 'validation_videos' leaves nothing of {directory} to train on"
        )
    return (
        [sequence for sequence in sequences if sequence.video not in validation_videos],
        [sequence for sequence in sequences if sequence.video in validation_videos],
    )


def _make_corpus(datasets: list[list[Sequence]], weights: list[float]) -> Corpus:
    probabilities = np.array(
        [weight for weight, dataset in zip(weights, datasets, strict=True) if dataset]
    )
    return Corpus([dataset for dataset in datasets if dataset], probabilities / probabilities.sum())
