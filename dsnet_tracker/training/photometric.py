"""Batched blur and lighting changes. Crops are (count, 3, side, side) float BGR, from 0 to 255."""

import math

import torch
from torch import Tensor


def sample_uniform(like: Tensor, low: float, high: float, *shape: int) -> Tensor:
    """Uniform values of shape (len(like), *shape), on the device of `like`."""
    return torch.empty(len(like), *shape, device=like.device).uniform_(low, high)


def sample_normal(like: Tensor, deviation: float, *shape: int) -> Tensor:
    """Zero-mean normal values of shape (len(like), *shape), on the device of `like`."""
    return deviation * torch.randn(len(like), *shape, device=like.device)


def sample_flags(like: Tensor, probability: float, *shape: int) -> Tensor:
    """Booleans of shape (len(like), *shape), each true with `probability`."""
    return sample_uniform(like, 0, 1, *shape) < probability


def convert_to_grey(crops: Tensor) -> Tensor:
    """The luma in all three channels."""
    return (0.114 * crops[:, :1] + 0.587 * crops[:, 1:2] + 0.299 * crops[:, 2:]).expand_as(crops)


def blur_crops(crops: Tensor) -> Tensor:
    """Gaussian defocus, or motion blur along one axis."""
    is_horizontal = sample_flags(crops, 0.7, 1)
    motion = sample_uniform(crops, 0.8, 3.2, 1) * torch.cat([is_horizontal, ~is_horizontal], 1)
    sigmas = torch.where(sample_flags(crops, 0.5, 1), sample_uniform(crops, 0.6, 1.8, 1), motion)
    steps = torch.arange(crops.shape[-1], device=crops.device)
    distances = (steps[:, None] - steps) / sigmas.clamp(min=0.1)[..., None, None]
    kernels = (-0.5 * distances.square()).clamp(min=-30).softmax(-1)
    return kernels[:, 1:] @ crops @ kernels[:, :1].mT


def jitter_lighting(crops: Tensor) -> Tensor:
    """A moderate change of exposure, gamma, black level and white balance."""
    gains = (sample_normal(crops, 0.2, 1, 1, 1) + sample_normal(crops, 0.03, 3, 1, 1)).exp()
    gammas = sample_normal(crops, 0.15, 1, 1, 1).exp()
    black_levels = sample_normal(crops, 6, 1, 1, 1)
    return torch.addcmul(black_levels, (crops / 255) ** gammas, 255 * gains).clamp_(0, 255)


def change_illuminant(crops: Tensor) -> Tensor:
    """A gain from 0.3 to 2.2, a strong colour cast, desaturation and sensor noise."""
    log_gains = sample_uniform(crops, math.log(0.3), math.log(2.2), 1, 1, 1)
    gains = (log_gains + sample_normal(crops, 0.15, 3, 1, 1)).exp()
    desaturation = sample_uniform(crops, -1.5, 1.3, 1, 1, 1).clamp(0, 1)
    noise = torch.randn_like(crops) * sample_uniform(crops, 0, 4, 1, 1, 1)
    return torch.addcmul(noise, crops.lerp(convert_to_grey(crops), desaturation), gains).clamp_(
        0, 255
    )
