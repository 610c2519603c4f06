"""Channel pruning with least-squares reconstruction (He et al., ICCV 2017), block by block."""

import torch
from torch import Tensor

from dsnet_tracker.models.backbones import InvertedResidual, MobileNetV3, PrunedMobileNetV3

_RELATIVE_RIDGE = 1e-3


@torch.no_grad()
def fit_pruned_backbone(pruned: PrunedMobileNetV3, source: MobileNetV3, inputs: Tensor) -> None:
    """Set all weights of `pruned` so that its blocks' outputs on `inputs` match `source`'s."""
    for name in ("stem", "first", "to_shallow"):
        pruned.get_submodule(name).load_state_dict(source.get_submodule(name).state_dict())
    maps = source_maps = source(inputs).shallow
    blocks = zip(pruned.to_middle + pruned.to_deep, source.to_middle + source.to_deep, strict=True)
    for block, source_block in blocks:
        assert isinstance(block, InvertedResidual) and isinstance(source_block, InvertedResidual)
        deviations = source_block.compute_hidden(source_maps).std((0, 2, 3))
        importance = deviations * source_block.project.weight.flatten(1).norm(dim=0)
        kept = importance.topk(block.expand.out_channels).indices
        for name in ("expand.weight", "expand.bias", "spread.weight", "spread.bias"):
            block.get_parameter(name).copy_(source_block.get_parameter(name)[kept])
        source_maps = source_block(source_maps)
        targets = source_maps - maps if block.residual else source_maps
        weight, bias = _fit_ridge_regression(block.compute_hidden(maps), targets)
        block.project.load_state_dict({"weight": weight[..., None, None], "bias": bias})
        maps = block(maps)


def _fit_ridge_regression(inputs: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """The weight and bias of a 1×1 convolution from the maps `inputs` to the maps `targets`."""
    count = inputs.shape[1]
    variables = torch.cat([inputs, targets], 1).transpose(0, 1).flatten(1).double()
    covariance, means = torch.cov(variables), variables.mean(1)
    system = covariance[:count, :count].clone()
    system.diagonal().add_(_RELATIVE_RIDGE * system.diagonal().mean() + 1e-9)
    weight = torch.linalg.solve(system, covariance[:count, count:]).T
    return weight, means[count:] - weight @ means[:count]
