"""Separable labels and windows on square maps.

Positions and sizes are (…, 2) tensors of x and y in cells. The results are (…, side, side).
"""

import torch
from torch import Tensor


def make_gaussian(center: Tensor, sigma: Tensor | float, side: int) -> Tensor:
    """Return the label g, which is 1 at `center`. A tensor `sigma` is (…, 2) or (…, 1)."""
    deviation = sigma[..., None] if isinstance(sigma, Tensor) else sigma
    distances = _compute_offsets(center, side) / deviation
    # The lower bound keeps denormal numbers, which are slow on a CPU, out of the tails.
    return _multiply_profiles((-0.5 * distances * distances).clamp(min=-20).exp())


def make_tukey_window(center: Tensor, size: Tensor, side: int, flat: float = 0.0) -> Tensor:
    """Return a Hann window of `size` at `center`, with the central fraction `flat` set to 1."""
    distances = _compute_offsets(center, side).abs() / size[..., None]
    slope = ((2 * distances - flat) / (1 - flat)).clamp(0, 1)
    return _multiply_profiles(0.5 + 0.5 * torch.cos(torch.pi * slope))


def make_full_window(side: int, flat: float = 0.0, device: torch.device | None = None) -> Tensor:
    """Return the Tukey window over a whole map. With `flat` 0 it is a Hann window."""
    center = torch.full((2,), (side - 1) / 2, device=device)
    return make_tukey_window(center, 2 * center, side, flat)


def make_target_mask(center: Tensor, size: Tensor, side: int) -> Tensor:
    """Return a mask that is 1 over the center of a target of `size`, and 0 from 1.5 times it."""
    return make_tukey_window(center, 1.5 * size, side, 0.4)


def convert_to_cells(box: Tensor, stride: float) -> tuple[Tensor, Tensor]:
    """Return the center and the size in cells of (…, 4) boxes: center x, y, w, h in crop pixels.

    Cell n is centered on pixel n × `stride`.
    """
    center, size = box.split(2, -1)
    return (center - 0.5) / stride, size / stride


def _compute_offsets(center: Tensor, side: int) -> Tensor:
    """Return (…, 2, side): the signed distance of each column and each row from `center`."""
    return torch.arange(side, dtype=center.dtype, device=center.device) - center[..., None]


def _multiply_profiles(profiles: Tensor) -> Tensor:
    profile_x, profile_y = profiles.chunk(2, -2)
    return profile_y.transpose(-1, -2) * profile_x
