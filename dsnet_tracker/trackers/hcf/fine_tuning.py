"""Fine-tuning the target map on the first frame (after Wang et al., SO-DLT), in eager torch."""

import copy

import torch
from torch import Tensor
from torch.nn import functional

from dsnet_tracker.filters.windows import convert_to_cells, make_tukey_window
from dsnet_tracker.models.backbones import STRIDES, Levels
from dsnet_tracker.models.target_map import TargetMap
from dsnet_tracker.trackers.hcf.settings import MapSettings


def fine_tune_target_map(
    target_map: TargetMap, levels: Levels, boxes: Tensor, settings: MapSettings
) -> dict[str, Tensor]:
    """Return parameters, by name, with which `target_map` marks `boxes` in a batch of crops."""
    with torch.inference_mode(False), torch.enable_grad():
        levels = Levels(*(level.clone() for level in levels))
        centers, sizes = convert_to_cells(boxes, STRIDES[1])
        labels = make_tukey_window(centers, sizes + 1, levels.middle.shape[-1], 0.7)
        module = copy.deepcopy(target_map).requires_grad_(True)
        parameters = list(module.parameters())
        # AdaGrad without torch.optim, whose import of torch's compiler takes a second and 100 MB.
        accumulators = [torch.full_like(parameter, 1e-12) for parameter in parameters]
        for _ in range(settings.tuning_steps):
            loss = functional.binary_cross_entropy_with_logits(module(levels), labels)
            gradients = torch.autograd.grad(loss, parameters)
            for parameter, gradient, total in zip(parameters, gradients, accumulators, strict=True):
                scale = total.addcmul_(gradient, gradient).sqrt()
                parameter.detach().addcdiv_(gradient, scale, value=-settings.tuning_rate)
    return {name: parameter.detach() for name, parameter in module.named_parameters()}
