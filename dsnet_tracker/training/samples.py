"""Training triplets (Wu et al., section 3.2): two crops of one target, and its box in each.

This module samples only geometry, for a whole batch at once. `training.loader` reads the pixels.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from dsnet_tracker.geometry.crops import compute_window_size
from dsnet_tracker.training.corpus import Corpus, find_usable_frames
from dsnet_tracker.training.settings import TrainSettings

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

OUTLINE_EXPONENT = 2.5
"""Objects seldom fill a box's corners, so a warped box bounds this superellipse instead."""
_SEQUENCE_STRIDE = 1 << 32
_MIN_PART_SIDE = 16


class PairGeometry(NamedTuple):
    """Arrays of shape (2, pairs, …). Boxes are center x, y, w, h in crop pixels."""

    rows: Indices
    """The `PairSampler`'s index of each crop's annotation."""
    transforms: Floats
    """(2, pairs, 2, 3): from continuous crop coordinates to image coordinates."""
    boxes: Floats
    """The target."""
    proposals: Floats
    """The target's box with the errors of a tracker."""
    background_boxes: Floats
    """A box adjacent to the target."""
    deformations: Floats
    """The standard deviation of the elastic deformation to apply, in target sizes."""
    video_ids: Indices
    """Equal for crops of one video."""


class PairSampler:
    """Indexes a corpus as one row per usable annotation, and samples pairs of rows."""

    def __init__(self, corpus: Corpus, settings: TrainSettings) -> None:
        self.settings = settings
        self._sequences = [sequence for dataset in corpus.datasets for sequence in dataset]
        sequence_counts = [len(dataset) for dataset in corpus.datasets]
        self._probabilities = np.repeat(corpus.probabilities / sequence_counts, sequence_counts)
        self._video_ids = np.unique([each.video for each in self._sequences], return_inverse=True)[
            1
        ]
        frames = [find_usable_frames(sequence) for sequence in self._sequences]
        self._offsets = np.cumsum([0, *map(len, frames)])
        # Sorted keys, so that one binary search finds the nearest usable frame of any sequence.
        self._keys = np.concatenate(
            [index * _SEQUENCE_STRIDE + indices for index, indices in enumerate(frames)]
        )
        self._boxes = np.concatenate(
            [each.boxes[indices] for each, indices in zip(self._sequences, frames, strict=True)]
        )
        self.row_count = len(self._keys)

    def get_frame_path(self, row: int) -> Path:
        """The image file of an annotation."""
        sequence_index, frame_index = divmod(int(self._keys[row]), _SEQUENCE_STRIDE)
        return self._sequences[sequence_index].frames[frame_index]

    def sample_pairs(self, pair_count: int, random: Generator) -> PairGeometry:
        """Sample the frames, windows and boxes of `pair_count` pairs."""
        samples, augment = self.settings.samples, self.settings.augment
        sequences = random.choice(len(self._sequences), pair_count, p=self._probabilities)
        rows = self._sample_rows(sequences, random)
        is_still = rows[0] == rows[1]
        corners, sizes = np.split(self._boxes[rows], 2, -1)
        is_part = (is_still & (random.random(pair_count) < samples.part_fraction))[:, None]
        part_sizes = random.uniform(0.35, 0.8, (pair_count, 2)) * sizes.min(-1, keepdims=True)
        part_sizes = np.where(is_part, part_sizes.clip(_MIN_PART_SIDE).clip(None, sizes), sizes)
        centers = corners + random.random((pair_count, 2)) * (sizes - part_sizes) + part_sizes / 2

        is_jittered = np.array([[samples.symmetric], [True]])
        is_deformed = (is_still & is_jittered) | (random.random(rows.shape) < augment.deformation)
        rotations, sizes = self._sample_rotations(part_sizes, is_deformed, random)
        jitter_probabilities = [0.3, 0.5 - samples.outlier_fraction, 0.2, samples.outlier_fraction]
        jitter = random.choice([0.4, 1.0, 1.8, 2.8], rows.shape, p=jitter_probabilities)
        noise = random.normal(0, 0.8, sizes.shape) + random.normal(0, 0.6, (*rows.shape, 1))
        proposed_sizes = sizes * np.exp(
            (samples.size_jitter * is_jittered * jitter)[..., None] * noise
        )
        contexts = random.uniform(*samples.context, pair_count).tolist()
        warps = random.uniform(*samples.warp, pair_count).tolist()
        windows = np.array(
            [
                list(map(compute_window_size, each, contexts, warps))
                for each in proposed_sizes.tolist()
            ]
        )
        max_shift = np.minimum(samples.shift * sizes, (windows - sizes).clip(0) / 4)
        shifts = is_jittered[..., None] * random.uniform(-1, 1, sizes.shape) * max_shift

        scales = samples.side / windows
        crop_centers = samples.side / 2 + shifts * scales
        linear = rotations.swapaxes(-1, -2) / scales[..., None, :]
        translations = centers[..., None] - linear @ crop_centers[..., None]
        sizes, proposed_sizes = sizes * scales, proposed_sizes * scales
        errors = random.normal(0, 1, sizes.shape) * random.uniform(0.02, 0.16, (*rows.shape, 1))
        directions = random.normal(0, 1, sizes.shape)
        directions /= np.abs(directions).max(-1, keepdims=True)
        offsets = directions * random.uniform(0.65, 1.1, (*rows.shape, 1))
        return PairGeometry(
            rows=rows,
            transforms=np.concatenate([linear, translations], -1),
            boxes=np.concatenate([crop_centers, sizes], -1),
            proposals=np.concatenate([crop_centers + errors * sizes, proposed_sizes], -1),
            background_boxes=np.concatenate([crop_centers + offsets * sizes, proposed_sizes], -1),
            deformations=is_deformed * random.uniform(0, 0.07, rows.shape),
            video_ids=np.tile(self._video_ids[sequences], (2, 1)),
        )

    def _sample_rows(self, sequences: Indices, random: Generator) -> Indices:
        """(2, pairs): a uniform frame of each sequence, and the nearest to a normal gap from it."""
        starts, ends = self._offsets[sequences], self._offsets[sequences + 1] - 1
        first = random.integers(starts, ends + 1)
        gaps = random.normal(0, self.settings.samples.frame_gap, len(first))
        keys, lowest, highest = self._keys[first], self._keys[starts], self._keys[ends]
        gaps = np.where((lowest <= keys + gaps) & (keys + gaps <= highest), gaps, -gaps)
        ideal = (keys + gaps).round().clip(lowest, highest).astype(np.int64)
        after = np.searchsorted(self._keys, ideal)
        before = np.maximum(after - 1, starts)
        is_nearer = ideal - self._keys[before] < self._keys[after] - ideal
        return np.stack([first, np.where(is_nearer, before, after)])

    def _sample_rotations(
        self, sizes: Floats, is_deformed: NDArray[np.bool_], random: Generator
    ) -> tuple[Floats, Floats]:
        """Orthogonal (2, pairs, 2, 2) matrices, mirroring included, and the sizes after them."""
        augment, pair_count = self.settings.augment, sizes.shape[1]
        probabilities = [
            1 - 2.8 * augment.large_rotation,
            1.8 * augment.large_rotation,
            augment.large_rotation,
        ]
        deviations = random.choice([0.08, 0.3, 0.9], is_deformed.shape, p=probabilities)
        is_turned = random.random(pair_count) < augment.quarter_turn
        angles = is_deformed * random.normal(0, deviations)
        angles += is_turned * random.integers(1, 4, pair_count) * np.pi / 2
        is_mirrored = random.random(is_deformed.shape) < [[0], [augment.mirror]]
        signs = np.where(is_mirrored ^ (random.random(pair_count) < 0.5), -1, 1)
        cos, sin = np.cos(angles), np.sin(angles)
        rotations = np.stack([signs * cos, -signs * sin, sin, cos], -1).reshape(2, -1, 2, 2)
        # A superellipse's extent along an axis is the dual norm of its rotated semi-axes.
        dual_exponent = OUTLINE_EXPONENT / (OUTLINE_EXPONENT - 1)
        return rotations, np.linalg.norm(rotations * sizes[..., None, :], dual_exponent, axis=-1)
