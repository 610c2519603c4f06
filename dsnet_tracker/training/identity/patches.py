"""The labelled boxes of a corpus as equal-sized patches, with estimated foreground masks."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Box
from dsnet_tracker.datasets.sequences import Sequence
from dsnet_tracker.geometry.crops import Crop
from dsnet_tracker.io.images import read_image
from dsnet_tracker.models.identity_format import PATCH_HEIGHT, PATCH_WIDTH

CONTEXT = 1.5
"""The side of a stored patch, in box sides."""
MAX_PATCHES_PER_OBJECT = 30
_MIN_SIDE, _MIN_AREA = 10, 500
"""In pixels. Smaller boxes show too little of their object."""
_HEIGHT, _WIDTH = round(CONTEXT * PATCH_HEIGHT), round(CONTEXT * PATCH_WIDTH)
_COLOR_LEVELS = 8


class PatchSet(NamedTuple):
    """The patches of one object are consecutive."""

    pixels: Tensor
    """(patches, rows, columns, 3), uint8 BGR, with the box in the central 1 / CONTEXT."""
    counts: Tensor
    """(objects,): the number of patches of each object; 1 for a still."""
    aspects: Tensor
    """(objects,): the median height / width of each object's boxes."""


def extract_patches(sequences: Iterable[Sequence]) -> PatchSet:
    """Read up to MAX_PATCHES_PER_OBJECT evenly spaced boxes of each sequence."""
    patches, counts, aspects = [], [], []
    for sequence in sequences:
        sizes = sequence.boxes[:, 2:]
        indices = np.flatnonzero((sizes.min(1) >= _MIN_SIDE) & (sizes.prod(1) >= _MIN_AREA))
        indices = indices[:: max(-(-len(indices) // MAX_PATCHES_PER_OBJECT), 1)]
        for index in indices.tolist():
            box = Box(*sequence.boxes[index].tolist())
            window = Box.from_center(box.center, (CONTEXT * box.w, CONTEXT * box.h))
            square = Crop(window, _HEIGHT).extract(read_image(sequence.frames[index]))
            patches.append(cv2.resize(square, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_AREA))
        if len(indices):
            counts.append(len(indices))
            aspects.append(float(np.median(sizes[indices, 1] / sizes[indices, 0])))
    if len(counts) < 2:
        raise InputError(
            f"identity training needs 2 objects of at least {_MIN_AREA} px², found {len(counts)}"
        )
    return PatchSet(
        torch.from_numpy(np.stack(patches)), torch.tensor(counts), torch.tensor(aspects)
    )


def estimate_masks(pixels: Tensor) -> Tensor:
    """Segment each patch's object by the colours that are rarer outside its box than inside.

    Args:
        pixels: (batch, rows, columns, 3) as in `PatchSet`.

    Returns:
        (batch, 1, rows, columns), from 0 (background) to 1 (object).
    """
    pixels = pixels[:, ::2, ::2]
    y, x = (
        torch.linspace(-CONTEXT, CONTEXT, side // 2, device=pixels.device).abs()
        for side in (_HEIGHT, _WIDTH)
    )
    radius = (x**2.5 + (0.92 * y[:, None]) ** 4) ** 0.4  # About 1 on the box's outline.
    outside = torch.maximum(x, y[:, None]) > 1.05
    levels = (pixels.float() / 256).pow(0.7).mul(_COLOR_LEVELS).long()
    bins = (levels * _COLOR_LEVELS ** torch.arange(3, device=pixels.device)).sum(3).flatten(1)

    def compute_likelihood(weights: Tensor) -> Tensor:
        weights = weights.flatten(-2).expand_as(bins)
        histogram = weights.new_zeros(len(bins), _COLOR_LEVELS**3).scatter_add_(1, bins, weights)
        return (histogram / weights.sum(1, True)).gather(1, bins).view(-1, 1, *radius.shape) + 1e-3

    mask = (1 - radius).clamp(min=0)
    background = compute_likelihood(outside.float())
    for _ in range(2):
        logits = (compute_likelihood(mask) / background).log().clamp(-2.5, 2.5)
        logits = functional.avg_pool2d(logits, 3, 1, 1) + 4 * (0.6 - radius) - 8 * outside
        mask = (3 * logits).sigmoid()[:, 0]
    resized: Tensor = functional.interpolate(mask[:, None], (_HEIGHT, _WIDTH), mode="bilinear")
    return resized
