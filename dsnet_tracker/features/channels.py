"""The named blocks of channels that a correlation filter can use."""

from collections import abc

import torch
from torch import Tensor
from torch.nn import functional

from dsnet_tracker.features.feature_maps import Features
from dsnet_tracker.features.hog import CELL, compute_hog
from dsnet_tracker.features.reliability import rank_channels
from dsnet_tracker.models.settings import BlockName

_BLOCKS: dict[BlockName, abc.Callable[[Features], Tensor]] = {
    "shallow": lambda features: features.shallow,
    "deep": lambda features: features.deep,
    "hog": lambda features: compute_hog(features.crops),
    "rgb": lambda features: functional.avg_pool2d(features.crops.permute(0, 3, 1, 2).float(), CELL),
    "backbone_shallow": lambda features: features.levels.shallow,
    "backbone_deep": lambda features: features.levels.deep,
}


class ChannelStack:
    """Concatenates blocks of channels at the finest of their resolutions.

    Args:
        names: The blocks.
        reliable_count: How many of DSNet's deep channels are kept, by channel reliability.
        example: Features of the size that the stack is used with.
    """

    def __init__(
        self, names: abc.Sequence[BlockName], reliable_count: int, example: Features
    ) -> None:
        self.names, self.reliable_count = names, reliable_count
        blocks = self._extract_blocks(example)
        self.channel_counts = [block.shape[1] for block in blocks]
        self.side = blocks[0].shape[-1]
        self.stride = example.crops.shape[1] / self.side
        """Crop pixels per cell."""

    def extract_maps(self, features: Features) -> Tensor:
        """Return the channels as (batch, channels, side, side)."""
        return torch.cat(self._extract_blocks(features), 1)

    def compute_gains(self, features: Features, box: Tensor) -> Tensor:
        """Return (batch, channels, 1, 1) gains that give each block unit variance.

        An unreliable channel has gain 0. `box` is (batch, 4): center x, y, w, h in crop pixels.
        """
        gains = []
        for name, block in zip(self.names, self._extract_blocks(features), strict=True):
            variances = block.flatten(2).var(2)
            is_kept = torch.ones_like(variances)
            if name == "deep":
                center, size = (box * (features.deep.shape[-1] / features.crops.shape[1])).split(
                    2, 1
                )
                ranks = rank_channels(features.deep, torch.cat([center + 0.5, size], 1))
                is_kept = (ranks < self.reliable_count).float()
            variance = (variances * is_kept).sum(1, keepdim=True) / is_kept.sum(1, keepdim=True)
            gains.append(is_kept * (variance + 1e-6).rsqrt())
        return torch.cat(gains, 1)[..., None, None]

    def _extract_blocks(self, features: Features) -> list[Tensor]:
        blocks = [_BLOCKS[name](features) for name in self.names]
        side = max(block.shape[-1] for block in blocks)
        return [
            block
            if block.shape[-1] == side
            else functional.interpolate(block, side, mode="bilinear")
            for block in blocks
        ]


def subtract_mean(maps: Tensor) -> Tensor:
    """Return (…, side, side) maps with zero mean each."""
    return maps - maps.mean((-2, -1), keepdim=True)
