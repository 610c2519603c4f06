"""Contrastive training of the identity network."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn import functional

from dsnet_tracker.models.identity import IdentityNetwork
from dsnet_tracker.training.identity.augmentation import ViewSampler
from dsnet_tracker.training.identity.patches import PatchSet
from dsnet_tracker.training.identity.settings import IdentityTrainSettings

_WARM_UP_STEPS = 50


def compute_contrastive_loss(embeddings: Tensor, temperature: float) -> Tensor:
    """InfoNCE on the embeddings of `ViewSampler.sample_views`. Backgrounds are negatives only."""
    count = len(embeddings) * 4 // 5
    logits = (embeddings[:count] @ embeddings.T / temperature).fill_diagonal_(-math.inf)
    partners = torch.arange(count, device=embeddings.device).roll(count // 2)
    return functional.cross_entropy(logits, partners)


def run_training_steps(
    network: IdentityNetwork, patches: PatchSet, settings: IdentityTrainSettings
) -> Iterator[Tensor]:
    """Train `network` in place on the patches' device, and yield each step's loss."""
    device = patches.pixels.device
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    # The layers up to stride 4 are the most general, and the most expensive to train.
    network.backbone.requires_grad_(False)
    for stage in network.backbone.list_trainable_stages():
        stage.requires_grad_(True)
    # Folded batch normalisation leaves the backbone's tensors at very different scales.
    groups = [
        {
            "params": [weight],
            "lr": settings.backbone_rate * weight.detach().square().mean().item() ** 0.5,
        }
        for weight in network.backbone.parameters()
        if weight.requires_grad
    ]
    head = [weight for name, weight in network.named_parameters() if "backbone." not in name]
    optimizer = torch.optim.AdamW(
        [*groups, {"params": head, "lr": settings.head_rate}], weight_decay=0.0, fused=True
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / _WARM_UP_STEPS, 1 - step / max(settings.steps, 1))
    )
    sampler = ViewSampler(patches, settings)
    for _ in range(settings.steps):
        views = sampler.sample_views()
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            embeddings = network(views)
        loss = compute_contrastive_loss(embeddings, settings.temperature)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        yield loss.detach()
    network.eval()
