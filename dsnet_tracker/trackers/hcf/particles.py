"""Drawing, resampling and averaging particles, which are boxes as in `sampling`."""

import math

import torch
from torch import Tensor, nn

from dsnet_tracker.trackers.hcf.sampling import select_boxes
from dsnet_tracker.trackers.hcf.settings import ParticleSettings

_MODE_RADIUS = 0.2
"""The largest distance from the best particle of those averaged with it, in its sizes."""
_OFFSET_COUNT = 16384


class ParticleSampler(nn.Module):
    """The cascade's random steps, as pure functions.

    The noise is a slice of a fixed table of independent draws. The (batch, 1) argument `noise`,
    a uniform number in [0, 1), selects the slice.
    """

    initial_noise: Tensor
    diffusion_noise: Tensor

    def __init__(self, settings: ParticleSettings) -> None:
        super().__init__()
        self.settings = settings
        generator, count = torch.Generator().manual_seed(0), settings.first + _OFFSET_COUNT + 1
        # The inverse transform of a Gaussian that is truncated at the crop's border.
        scale = 2 * math.sqrt(2) * settings.spread
        bound = min(math.erf(1 / scale), 0.99999)
        centers = (
            torch.empty(count, 2).uniform_(-bound, bound, generator=generator).erfinv() * scale
        )
        size_factors = (torch.randn(count, 2, generator=generator) * settings.size_spread).exp()
        diffusion = torch.randn(settings.third + _OFFSET_COUNT + 1, 4, generator=generator)
        self.register_buffer(
            "initial_noise", torch.cat([centers, size_factors], 1), persistent=False
        )
        self.register_buffer("diffusion_noise", diffusion, persistent=False)

    def draw_particles(self, size: Tensor, noise: Tensor) -> Tensor:
        """Return the particles of step 2, around the crop's center and the (batch, 2, 1) `size`."""
        values = _slice_table(self.initial_noise, noise, self.settings.first)
        return values * torch.cat([torch.ones_like(size), size], 1)

    def resample(self, boxes: Tensor, log_weights: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Return the systematically resampled boxes (step 6) and their diffusion's log density."""
        settings, totals = self.settings, log_weights.softmax(1).cumsum(1)
        steps = torch.arange(settings.third, dtype=boxes.dtype, device=boxes.device)
        # A threshold of exactly 0 would select the first particle, whatever its weight.
        thresholds = (steps + noise.clamp(min=1e-3)) * (totals[:, -1:] / settings.third)
        indices = (totals[:, None, :-1] < thresholds[..., None]).float().sum(2).long()
        centers, sizes = select_boxes(boxes, indices).split(2, 1)
        diffusion = _slice_table(self.diffusion_noise, noise, settings.third)
        center_noise, size_noise = diffusion.split(2, 1)
        centers = centers + settings.diffusion * sizes * center_noise
        sizes = sizes * (size_noise * settings.size_diffusion).exp()
        return torch.cat([centers, sizes], 1), -0.5 * (diffusion * diffusion).sum(1)


def compute_distances(boxes: Tensor, box: Tensor) -> Tensor:
    """Return (batch, count): the Chebyshev distances of the centers from one box, in its sizes."""
    center, size = box.split(2, 1)
    return torch.maximum(*((boxes[:, :2] - center) / size).abs().unbind(1))


def average_mode(boxes: Tensor, log_weights: Tensor, best: Tensor) -> Tensor:
    """Return the weighted mean of the boxes near `best`, which excludes other modes."""
    log_weights = log_weights.masked_fill(compute_distances(boxes, best) > _MODE_RADIUS, -1e30)
    return boxes @ log_weights.softmax(1)[..., None]


def _slice_table(table: Tensor, noise: Tensor, count: int) -> Tensor:
    """Return (batch, 4, count): consecutive rows of `table`, from an offset set by `noise`."""
    indices = (noise * _OFFSET_COUNT).long() + torch.arange(count, device=table.device)
    return nn.functional.embedding(indices, table).mT
