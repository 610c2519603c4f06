"""Histograms of oriented gradients, in the 31 channels of Felzenszwalb et al. (2010)."""

import torch
from torch import Tensor
from torch.nn import functional

CELL = 4
_ORIENTATION_COUNT = 9
_CLIP = 0.2


def compute_hog(images: Tensor) -> Tensor:
    """Return (batch, 31, rows / 4, columns / 4) for (batch, rows, columns, 3) images.

    The channels are 18 directions (from 100° in steps of 20°), 9 orientations and 4 texture
    energies. Gradients are those of the sum of the colors; each votes for its nearest direction,
    in its own cell.
    """
    directions = _compute_histograms(images)
    first_half, second_half = directions.split(_ORIENTATION_COUNT, 1)
    orientations = first_half + second_half
    energy = _replicate_border((orientations * orientations).sum(1, keepdim=True))
    gains = (4 * functional.avg_pool2d(energy, 2, 1) + 1).rsqrt()
    histograms = torch.cat([directions, orientations], 1)
    rows, columns = histograms.shape[2:]
    # Each cell is normalized by each of the four 2×2 blocks that contain it.
    normalized = [
        (histograms * gains[..., top : top + rows, left : left + columns]).clamp(max=_CLIP)
        for top in (0, 1)
        for left in (0, 1)
    ]
    direction_count = 2 * _ORIENTATION_COUNT
    textures = torch.stack([block[:, :direction_count].sum(1) for block in normalized], 1)
    total = normalized[0] + normalized[1] + normalized[2] + normalized[3]
    return torch.cat([0.5 * total, direction_count**-0.5 * textures], 1)


def _compute_histograms(images: Tensor) -> Tensor:
    """Return the gradient magnitudes summed by direction and cell: (batch, 18, rows, columns)."""
    batch, height, width, _ = images.shape
    intensity = _replicate_border(images.permute(0, 3, 1, 2).float().sum(1, keepdim=True))
    gradient_x = intensity[..., 1:-1, 2:] - intensity[..., 1:-1, :-2]
    gradient_y = intensity[..., 2:, 1:-1] - intensity[..., :-2, 1:-1]
    magnitudes = (gradient_x * gradient_x + gradient_y * gradient_y).sqrt()
    # The slight rotation avoids 0 / 0, and moves vertical gradients off the border of two bins.
    gradient_x = gradient_x - 1e-12 * (gradient_y - 1e-3)
    bins = (torch.atan(gradient_y / gradient_x) / torch.pi + 0.5) * _ORIENTATION_COUNT
    bins = (
        bins.clamp(0, _ORIENTATION_COUNT - 1).floor()
        + _ORIENTATION_COUNT * (gradient_x > 0).float()
    )
    rows, columns = height // CELL, width // CELL
    row_indices = torch.arange(height, device=images.device)[:, None] // CELL
    cell_indices = row_indices * columns + torch.arange(width, device=images.device) // CELL
    indices = (bins * (rows * columns) + cell_indices.float()).long().flatten(1)
    votes = magnitudes.new_zeros(batch, 2 * _ORIENTATION_COUNT * rows * columns)
    return votes.scatter_add(1, indices, magnitudes.flatten(1)).view(batch, -1, rows, columns)


def _replicate_border(maps: Tensor) -> Tensor:
    return functional.pad(maps, (1, 1, 1, 1), mode="replicate")
