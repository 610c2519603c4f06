"""DSNet: multi-level, same-resolution, compressed (MSC) features (Wu et al., section 3)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dsnet_tracker.models.backbones import BACKBONES, MID_GREY, Levels
from dsnet_tracker.models.settings import NetworkSettings

CELL = 4
"""The stride of the MSC features, in crop pixels."""
SHALLOW_CHANNELS, DEEP_CHANNELS = 32, 64


def normalize_local_response(maps: Tensor) -> Tensor:
    """LRN whose neighbourhood is all of a branch's channels (k = 0.1, α = 1, β = 0.5)."""
    return maps * torch.rsqrt((maps * maps).mean(1, keepdim=True) + 0.1)


def upsample_2x(maps: Tensor) -> Tensor:
    """The maps at twice the resolution."""
    result: Tensor = functional.interpolate(maps, scale_factor=2.0, mode="bilinear")
    return result


def concatenate_branches(shallow: Tensor, deep: Tensor) -> Tensor:
    """Both branches' (batch, channels, rows, columns) as one map at the shallow resolution."""
    return torch.cat([shallow, deep if deep.shape[2] == shallow.shape[2] else upsample_2x(deep)], 1)


def make_separable_conv(channels: int) -> nn.Sequential:
    """A depthwise 3×3 convolution, initially the identity, followed by a 1×1 convolution."""
    depthwise = nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=False)
    nn.init.dirac_(depthwise.weight, channels)
    return nn.Sequential(depthwise, nn.Conv2d(channels, channels, 1))


class Standardize(nn.Module):
    """Gives each channel zero mean and unit variance, by statistics taken before training."""

    mean: Tensor
    variance: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("variance", torch.ones(channels))

    def forward(self, maps: Tensor) -> Tensor:
        return functional.batch_norm(maps, self.mean, self.variance)


class PyramidBranch(nn.Module):
    """A deep branch that merges strides 16 and 8, and so aliases less under small shifts."""

    def __init__(self, middle: int, deep: int, separable: bool) -> None:
        super().__init__()
        self.deep = nn.Conv2d(deep, DEEP_CHANNELS, 1)
        self.middle = nn.Conv2d(middle, DEEP_CHANNELS, 1)
        self.mix: nn.Module = (
            make_separable_conv(DEEP_CHANNELS)
            if separable
            else nn.Conv2d(DEEP_CHANNELS, DEEP_CHANNELS, 3, padding=1)
        )

    def forward(self, levels: Levels) -> Tensor:
        merged = torch.relu(upsample_2x(self.deep(levels.deep)) + self.middle(levels.middle))
        return normalize_local_response(torch.relu(self.mix(merged)))


class TransposedBranch(nn.Module):
    """The paper's deep branch: a 4×4 transposed convolution of stride 4, then a 1×1."""

    def __init__(self, deep: int) -> None:
        super().__init__()
        self.enlarge = nn.ConvTranspose2d(deep, deep, 4, 4, groups=deep)
        self.deep = nn.Conv2d(deep, DEEP_CHANNELS, 1)

    def forward(self, levels: Levels) -> Tensor:
        # The gate of Eq. 7 and 8 counts non-zero cells, so it needs the ReLU.
        return normalize_local_response(torch.relu(self.deep(self.enlarge(levels.deep))))


class DSNet(nn.Module):
    """Computes 32 shallow and 64 deep channels at a quarter of the crop's resolution."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.backbone = BACKBONES[settings.backbone]()
        shallow, middle, deep = self.backbone.channels
        self.standardize = nn.ModuleList(Standardize(count) for count in self.backbone.channels)
        self.shallow_branch = nn.Conv2d(shallow, SHALLOW_CHANNELS, 1)
        self.deep_branch = (
            PyramidBranch(middle, deep, settings.compact_heads)
            if settings.deep_branch == "pyramid"
            else TransposedBranch(deep)
        )

    def levels(self, crops: Tensor) -> Levels:
        """The standardised backbone maps of uint8 BGR crops, (batch, 3, side, side)."""
        maps = self.backbone(crops.float() - MID_GREY)
        return Levels(*(layer(level) for layer, level in zip(self.standardize, maps, strict=True)))

    def forward(self, crops: Tensor) -> Tensor:
        """The MSC features, (batch, 96, side / 4, side / 4)."""
        return concatenate_branches(*self.branches(self.levels(crops)))

    def branches(self, levels: Levels) -> tuple[Tensor, Tensor]:
        """The shallow and the deep channels, the inputs of `joined`.

        The pyramid's deep channels have stride 8, where a separate filter costs a quarter as much.
        """
        return normalize_local_response(self.shallow_branch(levels.shallow)), self.deep_branch(
            levels
        )
