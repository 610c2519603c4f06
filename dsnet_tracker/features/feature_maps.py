"""The network pass over a batch of crops."""

from typing import NamedTuple

from torch import Tensor, nn

from dsnet_tracker.models.backbones import Levels
from dsnet_tracker.models.dsnet import DSNet


class Features(NamedTuple):
    """A batch of crops with their float32 feature maps."""

    crops: Tensor
    """(batch, side, side, 3), uint8 BGR."""
    levels: Levels
    """The backbone's standardized maps."""
    shallow: Tensor
    """(batch, channels, side / 4, side / 4)."""
    deep: Tensor
    """(batch, channels, side / 8, side / 8), or side / 4 from the paper's deep branch."""


class FeatureExtractor(nn.Module):
    """Runs DSNet on (batch, side, side, 3) uint8 BGR crops."""

    def __init__(self, dsnet: DSNet) -> None:
        super().__init__()
        self.dsnet = dsnet

    def forward(self, crops: Tensor) -> Features:
        levels = self.dsnet.levels(crops.permute(0, 3, 1, 2))
        return Features(crops, levels, *self.dsnet.branches(levels))
