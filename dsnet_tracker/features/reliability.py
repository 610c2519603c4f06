"""Channel reliability measurement (Wu et al., section 3.4)."""

import torch
from torch import Tensor

ETA, ZETA = 3.0, 1e-5


def compute_channel_reliability(maps: Tensor, box: Tensor) -> Tensor:
    """Return C of Eq. 9, (batch, channels), for (batch, channels, side, side) maps.

    `box` is (batch, 4): center x, y, w, h, where cell n spans n to n + 1. A cell that the box
    overlaps counts as inside.
    """
    center, size = box[..., None].split(2, 1)
    cell_centers = torch.arange(maps.shape[-1], device=maps.device) + 0.5
    inside_x, inside_y = (2 * (cell_centers - center).abs() < size + 1).float().split(1, 1)
    inside = (inside_y.mT * inside_x).flatten(1)[..., None]
    magnitudes = maps.abs().flatten(2)
    ratio = (magnitudes @ inside)[..., 0] / (magnitudes.sum(2) + ZETA)  # Eq. 6
    is_active = (magnitudes.sign() @ inside)[..., 0] > inside.sum(1) / ETA  # Eq. 7 and 8
    reliability: Tensor = ratio * is_active
    return reliability


def rank_channels(maps: Tensor, box: Tensor) -> Tensor:
    """Return each channel's rank, from 0 for the most reliable. Ties keep the channel order."""
    reliability = compute_channel_reliability(maps, box)
    indices = torch.arange(maps.shape[1], device=maps.device)
    own, other = reliability[..., None], reliability[:, None]
    return ((other > own) | ((other == own) & (indices < indices[:, None]))).sum(2)
