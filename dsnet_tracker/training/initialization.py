"""The initial model: a pretrained backbone, and branches that compress its maps by PCA."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn

from dsnet_tracker.core.errors import ModelError
from dsnet_tracker.models.backbones import MID_GREY, Backbone, MobileNetV3, PrunedMobileNetV3
from dsnet_tracker.models.dsnet import PyramidBranch, Standardize
from dsnet_tracker.models.model import Model
from dsnet_tracker.training.pruning import fit_pruned_backbone


@torch.no_grad()
def initialize_model(model: Model, crops: Tensor) -> None:
    """Load the backbone, and fit statistics and branches to BGR `crops`, (count, 3, side, side)."""
    dsnet = model.dsnet
    if isinstance(dsnet.backbone, PrunedMobileNetV3):
        source = MobileNetV3().to(crops.device)
        load_imagenet_weights(source)
        fit_pruned_backbone(dsnet.backbone, source, crops.float() - MID_GREY)
    else:
        load_imagenet_weights(dsnet.backbone)
    for layer, level in zip(dsnet.standardize, dsnet.levels(crops), strict=True):
        assert isinstance(layer, Standardize)
        layer.variance, layer.mean = torch.var_mean(level, (0, 2, 3))
    levels, branch = dsnet.levels(crops), dsnet.deep_branch
    _fit_principal_components(dsnet.shallow_branch, levels.shallow)
    _fit_principal_components(branch.deep, levels.deep)
    if isinstance(branch, PyramidBranch):
        _fit_principal_components(branch.middle, levels.middle)
        for conv in branch.mix.modules():
            if isinstance(conv, nn.Conv2d):
                nn.init.dirac_(conv.weight, conv.groups)
    else:
        nn.init.ones_(branch.enlarge.weight)


def load_imagenet_weights(backbone: Backbone) -> None:
    """Read the weights from the Hugging Face cache or hub."""
    try:
        path = hf_hub_download(backbone.repository, "model.safetensors")
    except OSError as error:
        reason = str(error).splitlines()[0]
        raise ModelError(f"cannot download the backbone {backbone.repository}: {reason}") from None
    backbone.load_pretrained(load_file(path))


def _fit_principal_components(conv: nn.Conv2d, maps: Tensor) -> None:
    """Make `conv` output the leading principal components of `maps`, half whitened."""
    variances, directions = torch.linalg.eigh(torch.cov(maps.transpose(0, 1).flatten(1)))
    rows = (directions * variances.clamp(min=1e-2) ** -0.25).T.flip(0)[: conv.out_channels]
    conv.weight[: len(rows), :, 0, 0] = rows
