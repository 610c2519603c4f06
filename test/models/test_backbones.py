"""The backbones against their published architectures, with batch norm as a step of its own."""

import pytest
import torch
from pretrained import fetch_backbone_file
from safetensors.torch import load_file
from torch.nn import functional

from dsnet_tracker.models.backbones import BACKBONES, MID_GREY


def apply_conv_norm(file, conv, norm, maps, stride=1, padded=False):
    weight = file[f"{conv}.weight"]
    padding, groups = 0 if padded else weight.shape[2] // 2, maps.shape[1] // weight.shape[1]
    maps = functional.conv2d(maps, weight, None, stride, padding, groups=groups)
    names = "running_mean", "running_var", "weight", "bias"
    return functional.batch_norm(maps, *(file[f"{norm}.{name}"] for name in names))


def stem(file, conv, bgr):
    margin = file[f"{conv}.weight"].shape[2] // 2
    rgb = functional.pad(bgr, [margin] * 4, value=MID_GREY).flip(1) / 255
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return apply_conv_norm(file, conv, "bn1", (rgb - mean) / deviation, 2, padded=True)


def mobilenetv3(file, bgr):
    maps = functional.hardswish(stem(file, "conv_stem", bgr))
    hidden = apply_conv_norm(file, "blocks.0.0.conv_dw", "blocks.0.0.bn1", maps).relu()
    maps = maps + apply_conv_norm(file, "blocks.0.0.conv_pw", "blocks.0.0.bn2", hidden)
    for stage, blocks in enumerate([2, 3, 4, 2], 1):
        act = torch.relu if stage < 3 else functional.hardswish
        for block in range(blocks):
            name, stride = f"blocks.{stage}.{block}", 2 if block == 0 and stage < 4 else 1
            hidden = act(apply_conv_norm(file, f"{name}.conv_pw", f"{name}.bn1", maps))
            hidden = act(apply_conv_norm(file, f"{name}.conv_dw", f"{name}.bn2", hidden, stride))
            if f"{name}.se.conv_reduce.weight" in file:
                gate = hidden.mean((2, 3), keepdim=True)
                for part, after in ("reduce", torch.relu), ("expand", functional.hardsigmoid):
                    conv = f"{name}.se.conv_{part}"
                    gate = after(
                        functional.conv2d(gate, file[f"{conv}.weight"], file[f"{conv}.bias"])
                    )
                hidden = hidden * gate
            hidden = apply_conv_norm(file, f"{name}.conv_pwl", f"{name}.bn3", hidden)
            maps = hidden + maps if block else hidden
        if stage != 3:
            yield maps


def resnet18(file, bgr):
    maps = stem(file, "conv1", bgr).relu()
    yield functional.max_pool2d(maps, 7, 2, 3)
    maps = functional.max_pool2d(maps, 3, 2, 1)
    for layer in (1, 2, 3):
        for block in (0, 1):
            name, stride = f"layer{layer}.{block}", 2 if layer > 1 and block == 0 else 1
            hidden = apply_conv_norm(file, f"{name}.conv1", f"{name}.bn1", maps, stride).relu()
            if stride == 2:
                maps = apply_conv_norm(
                    file, f"{name}.downsample.0", f"{name}.downsample.1", maps, 2
                )
            maps = (maps + apply_conv_norm(file, f"{name}.conv2", f"{name}.bn2", hidden)).relu()
        if layer > 1:
            yield maps


@pytest.mark.parametrize("reference", [mobilenetv3, resnet18])
@torch.no_grad()
def test_batch_norm_folding_preserves_outputs(reference):
    file = load_file(fetch_backbone_file(reference.__name__))
    backbone = BACKBONES[reference.__name__]()
    backbone.load_pretrained(file)
    bgr = 255 * torch.rand(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    levels = backbone(bgr - MID_GREY)
    assert tuple(level.shape[1] for level in levels) == backbone.channels
    for level, expected in zip(levels, reference(file, bgr), strict=True):
        torch.testing.assert_close(level, expected, atol=2e-3, rtol=1e-3)
