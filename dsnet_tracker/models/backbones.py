"""The ImageNet backbones, up to stride 16.

Batch normalisation is folded into the convolutions when the pretrained weights are read, so a
backbone is the same function in training and in tracking, whatever the batch.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dsnet_tracker.models.settings import BackboneName

MID_GREY = 114.0
STRIDES = (4, 8, 16)
"""Of the `Levels`, in pixels. Cell n of a level is centred on pixel n × stride."""


class Levels(NamedTuple):
    """A backbone's maps, each (batch, channels, rows, columns)."""

    shallow: Tensor
    """Stride 4."""
    middle: Tensor
    """Stride 8."""
    deep: Tensor
    """Stride 16."""


class PretrainedConv(nn.Conv2d):
    """A convolution with the `names` of itself and of its batch norm in the pretrained file."""

    def __init__(
        self,
        names: tuple[str, str | None],
        channels: tuple[int, int],
        kernel: int = 1,
        stride: int = 1,
        groups: int = 1,
    ) -> None:
        super().__init__(*channels, kernel, stride, kernel // 2, groups=groups)
        self.names = names

    def fold_batch_norm(self, tensors: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The weight and bias that equal the file's convolution followed by its batch norm."""
        conv, norm = self.names
        if norm is None:
            return tensors[f"{conv}.weight"], tensors[f"{conv}.bias"]
        gain = tensors[f"{norm}.weight"] / torch.sqrt(tensors[f"{norm}.running_var"] + 1e-5)
        bias = tensors[f"{norm}.bias"] - gain * tensors[f"{norm}.running_mean"]
        return tensors[f"{conv}.weight"] * gain[:, None, None, None], bias


class Backbone(nn.Module, ABC):
    """The input is BGR minus `MID_GREY`, (batch, 3, side, side); side is a multiple of 16."""

    stem: PretrainedConv
    repository: ClassVar[str]
    """The huggingface.co repository of the pretrained weights."""
    channels: ClassVar[tuple[int, int, int]]
    """The channels of each of the `Levels`."""

    @abstractmethod
    def forward(self, crops: Tensor) -> Levels: ...

    @abstractmethod
    def list_trainable_stages(self) -> tuple[nn.Module, nn.Module]:
        """The blocks whose input has stride 16, and the earlier ones after the shallow level."""

    @torch.no_grad()
    def load_pretrained(self, tensors: dict[str, Tensor]) -> None:
        """Load the weights from the tensors of `repository`'s safetensors file."""
        for conv in self.modules():
            if isinstance(conv, PretrainedConv):
                weight, bias = conv.fold_batch_norm(tensors)
                conv.load_state_dict({"weight": weight, "bias": bias})
        # The file expects RGB normalised by ImageNet's statistics; fold that into the stem.
        mean = torch.tensor([0.485, 0.456, 0.406])[:, None, None] * 255
        deviation = torch.tensor([0.229, 0.224, 0.225])[:, None, None] * 255
        weight, bias = self.stem.fold_batch_norm(tensors)
        weight = weight / deviation
        bias = bias + (weight * (MID_GREY - mean)).sum((1, 2, 3))
        self.stem.load_state_dict({"weight": weight.flip(1), "bias": bias})


class _BlockShape(NamedTuple):
    kernel: int
    hidden: int
    out_channels: int
    gate_channels: int = 0


class InvertedResidual(nn.Module):
    """A 1×1 expansion, a depthwise convolution (`spread`), an optional gate and a projection."""

    def __init__(
        self, name: str, channels: int, shape: _BlockShape, stride: int, activation: nn.Module
    ) -> None:
        super().__init__()
        kernel, hidden, out_channels, gate_channels = shape
        self.activation = activation
        self.expand = PretrainedConv((f"{name}.conv_pw", f"{name}.bn1"), (channels, hidden))
        self.spread = PretrainedConv(
            (f"{name}.conv_dw", f"{name}.bn2"), (hidden, hidden), kernel, stride, hidden
        )
        self.gate = None
        if gate_channels:
            self.gate = nn.Sequential(
                nn.AdaptiveAvgPool2d(1),
                PretrainedConv((f"{name}.se.conv_reduce", None), (hidden, gate_channels)),
                nn.ReLU(),
                PretrainedConv((f"{name}.se.conv_expand", None), (gate_channels, hidden)),
                nn.Hardsigmoid(),
            )
        self.project = PretrainedConv((f"{name}.conv_pwl", f"{name}.bn3"), (hidden, out_channels))
        self.residual = stride == 1 and channels == out_channels

    def compute_hidden(self, maps: Tensor) -> Tensor:
        """The input of the final 1×1 projection."""
        hidden: Tensor = self.activation(self.spread(self.activation(self.expand(maps))))
        return hidden if self.gate is None else hidden * self.gate(hidden)

    def forward(self, maps: Tensor) -> Tensor:
        result: Tensor = self.project(self.compute_hidden(maps))
        return result + maps if self.residual else result


class MobileNetV3(Backbone):
    """MobileNetV3-Large (Howard et al., 2019)."""

    repository = "timm/mobilenetv3_large_100.ra_in1k"
    channels = (24, 40, 112)
    stage_shapes: ClassVar[tuple[tuple[tuple[int, ...], ...], ...]] = (
        ((5, 72, 40, 24), (5, 120, 40, 32), (5, 120, 40, 32)),
        ((3, 240, 80), (3, 200, 80), (3, 184, 80), (3, 184, 80)),
        ((3, 480, 112, 120), (3, 672, 112, 168)),
    )
    """The `_BlockShape` of each block of stages 2, 3 and 4."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = PretrainedConv(("conv_stem", "bn1"), (3, 16), 3, 2)
        self.first = nn.Sequential(
            PretrainedConv(("blocks.0.0.conv_dw", "blocks.0.0.bn1"), (16, 16), 3, 1, 16),
            nn.ReLU(),
            PretrainedConv(("blocks.0.0.conv_pw", "blocks.0.0.bn2"), (16, 16)),
        )
        relu, swish = nn.ReLU(), nn.Hardswish()
        self.to_shallow = nn.Sequential(*self._make_stage(1, 16, 2, relu, (3, 64, 24), (3, 72, 24)))
        self.to_middle = nn.Sequential(*self._make_stage(2, 24, 2, relu, *self.stage_shapes[0]))
        self.to_deep = nn.Sequential(
            *self._make_stage(3, 40, 2, swish, *self.stage_shapes[1]),
            *self._make_stage(4, 80, 1, swish, *self.stage_shapes[2]),
        )

    @staticmethod
    def _make_stage(
        stage_number: int,
        channels: int,
        stride: int,
        activation: nn.Module,
        *shapes: tuple[int, ...],
    ) -> Iterator[nn.Module]:
        for index, values in enumerate(shapes):
            shape = _BlockShape(*values)
            yield InvertedResidual(
                f"blocks.{stage_number}.{index}", channels, shape, stride, activation
            )
            channels, stride = shape.out_channels, 1

    def forward(self, crops: Tensor) -> Levels:
        stem = functional.hardswish(self.stem(crops))
        shallow = self.to_shallow(stem + self.first(stem))
        middle = self.to_middle(shallow)
        return Levels(shallow, middle, self.to_deep(middle))

    def list_trainable_stages(self) -> tuple[nn.Module, nn.Module]:
        return self.to_deep[1:], self.to_middle + self.to_deep[:1]


class PrunedMobileNetV3(MobileNetV3):
    """MobileNetV3-Large with expansion ratios of at most 3, and no squeeze-and-excitation.

    Its initial weights are fitted to the full network's outputs: see `training.pruning`.
    """

    # Hidden widths are multiples of 16, which ONNX Runtime's blocked layout requires on AVX-512.
    stage_shapes = (
        ((5, 64, 40), (5, 96, 40), (5, 96, 40)),
        ((3, 128, 80), (3, 176, 80), (3, 160, 80), (3, 160, 80)),
        ((3, 240, 112), (3, 320, 112)),
    )


class _BasicBlock(nn.Module):
    def __init__(self, name: str, channels: int, out_channels: int) -> None:
        super().__init__()
        stride = out_channels // channels
        self.first = PretrainedConv(
            (f"{name}.conv1", f"{name}.bn1"), (channels, out_channels), 3, stride
        )
        self.second = PretrainedConv(
            (f"{name}.conv2", f"{name}.bn2"), (out_channels, out_channels), 3
        )
        self.shortcut: nn.Module = nn.Identity()
        if stride > 1:
            names = (f"{name}.downsample.0", f"{name}.downsample.1")
            self.shortcut = PretrainedConv(names, (channels, out_channels), 1, stride)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu(self.second(torch.relu(self.first(maps))) + self.shortcut(maps))


class ResNet18(Backbone):
    """ResNet-18 (He et al., 2016)."""

    repository = "timm/resnet18.tv_in1k"
    channels = (64, 128, 256)

    def __init__(self) -> None:
        super().__init__()
        self.stem = PretrainedConv(("conv1", "bn1"), (3, 64), 7, 2)
        self.layers = nn.ModuleList(
            nn.Sequential(
                _BasicBlock(f"layer{stage_number}.0", channels, out_channels),
                _BasicBlock(f"layer{stage_number}.1", out_channels, out_channels),
            )
            for stage_number, channels, out_channels in ((1, 64, 64), (2, 64, 128), (3, 128, 256))
        )

    def forward(self, crops: Tensor) -> Levels:
        stem = torch.relu(self.stem(crops))
        middle = self.layers[1](self.layers[0](functional.max_pool2d(stem, 3, 2, 1)))
        # DSNet's shallow branch takes the first layer through a 7×7 max pool (section 3.1).
        return Levels(functional.max_pool2d(stem, 7, 2, 3), middle, self.layers[2](middle))

    def list_trainable_stages(self) -> tuple[nn.Module, nn.Module]:
        return self.layers[2], self.layers[1]


BACKBONES: dict[BackboneName, type[Backbone]] = {
    "mobilenetv3": MobileNetV3,
    "mobilenetv3_pruned": PrunedMobileNetV3,
    "resnet18": ResNet18,
}
