"""The optimiser, its parameter groups and its learning-rate schedule."""

import math
import warnings
from typing import Any

import torch
from torch import Tensor, nn

from dsnet_tracker.training.losses import Objective
from dsnet_tracker.training.settings import OptimizerSettings

_WARM_UP_STEPS = 100
_MOMENTUM = 0.9
_REFERENCE_WEIGHT_RMS = 0.05


class Muon(torch.optim.AdamW):
    """AdamW, but groups marked `matrices` follow their orthogonalised momentum (Jordan, 2024).

    torch's own Muon accepts no convolutions.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            if group["matrices"] and group["params"]:
                self._update_matrices(group)
        with warnings.catch_warnings():
            # The steps before a CUDA graph's capture, and all under torchrun, are eager by design.
            warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
            super().step()

    def _update_matrices(self, group: dict[str, Any]) -> None:
        decay = 1 - group["lr"] * group["weight_decay"]
        for weight in group["params"]:
            state = self.state[weight]
            if not state:
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
            momentum = state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
            direction = _orthogonalize(weight.grad.lerp(momentum, _MOMENTUM).flatten(1))
            # Scaled to the size of a typical Adam step, so that one rate serves both.
            step_size = 0.2 * math.sqrt(max(direction.shape)) * group["lr"]
            if group["relative_steps"]:
                # With batch norms folded in, the layers' scales differ by a factor of 50.
                step_size = (
                    weight.norm() * step_size / (_REFERENCE_WEIGHT_RMS * weight.numel() ** 0.5)
                )
            weight.mul_(decay).sub_(direction.reshape(weight.shape) * step_size)
            weight.grad = None


def _orthogonalize(matrix: Tensor) -> Tensor:
    """The matrix with all singular values near 1, by a quintic Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalize(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = gram.addmm(gram, gram, beta=-4.775, alpha=2.0315)
        matrix = matrix.addmm(polynomial, matrix, beta=3.4445)
    return matrix


def make_optimizer(objective: Objective, settings: OptimizerSettings) -> torch.optim.Optimizer:
    """Freeze the parameters that are not trained, and return an optimiser for the others."""
    backbone = objective.model.dsnet.backbone.requires_grad_(False)
    # Early layers and depthwise convolutions are the most general, and the slowest to train.
    for stage in backbone.list_trainable_stages()[: settings.backbone_stages]:
        for layer in stage.modules():
            if isinstance(layer, nn.Conv2d) and layer.groups == 1:
                layer.requires_grad_(settings.backbone_rate > 0)
    if objective.settings.box_head_only:
        objective.requires_grad_(False)
        objective.model.box_head.requires_grad_(True)
    pretrained = set(backbone.parameters())
    groups: list[dict[str, Any]] = [
        {
            "params": [
                weight
                for weight in objective.parameters()
                if weight.requires_grad
                and (weight in pretrained, _is_matrix(weight)) == (is_pretrained, is_matrix)
            ],
            "relative_steps": is_pretrained and settings.relative_backbone_steps,
            "matrices": is_matrix,
            "peak_rate": settings.backbone_rate if is_pretrained else settings.rate,
            "weight_decay": settings.weight_decay * is_matrix,
        }
        for is_pretrained in (False, True)
        for is_matrix in (False, True)
    ]
    if settings.name == "sgd":
        return torch.optim.SGD(groups, momentum=_MOMENTUM, foreach=True)
    device = objective.log_gains.device
    is_capturable = device.type == "cuda"
    if is_capturable:  # A CUDA graph reads the rate from device memory at each replay.
        for group in groups:
            group["lr"] = torch.zeros((), device=device)
    return Muon(groups, betas=(0.9, 0.99), foreach=True, capturable=is_capturable)


def _is_matrix(weight: Tensor) -> bool:
    return weight.dim() > 1 and min(weight.shape[:2]) > 8


def set_learning_rate(optimizer: torch.optim.Optimizer, step: int, step_count: int) -> None:
    """SGD keeps its rate, as in the paper; Muon warms up, then decays linearly to zero."""
    factor = 1.0
    if isinstance(optimizer, Muon):
        factor = min((step + 1) / _WARM_UP_STEPS, 1 - step / step_count)
    for group in optimizer.param_groups:
        if isinstance(group["lr"], Tensor):
            group["lr"].fill_(factor * group["peak_rate"])
        else:
            group["lr"] = factor * group["peak_rate"]
