"""The identity network: a box's pixels in, a unit vector out that tells one object from another.

It has its own weights file and shares nothing with the tracking model, so it serves every model.
"""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from dsnet_tracker.core.errors import ModelError
from dsnet_tracker.models.backbones import MID_GREY, MobileNetV3
from dsnet_tracker.models.identity_format import EMBEDDING_SIZE, PATCH_HEIGHT, PATCH_WIDTH
from dsnet_tracker.models.tensor_files import read_tensors, write_tensors

_CHANNEL_COUNT = 96
_STRIPE_COUNT = 4
_STRIDE = 8


class IdentityNetwork(nn.Module):
    """MobileNetV3's three levels, merged at stride 8 and pooled by attention in stripes."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = MobileNetV3()
        self.projections = nn.ModuleList(
            nn.Sequential(nn.Conv2d(count, _CHANNEL_COUNT, 1), nn.BatchNorm2d(_CHANNEL_COUNT))
            for count in self.backbone.channels
        )
        self.attention = nn.Conv2d(_CHANNEL_COUNT, _STRIPE_COUNT, 1)
        nn.init.zeros_(self.attention.weight)
        self.position_logits = nn.Parameter(_make_stripe_logits())
        self.output = nn.Sequential(
            nn.BatchNorm1d(_STRIPE_COUNT * _CHANNEL_COUNT),
            nn.Linear(_STRIPE_COUNT * _CHANNEL_COUNT, EMBEDDING_SIZE, bias=False),
        )

    def forward(self, patches: Tensor) -> Tensor:
        """Embed (batch, PATCH_HEIGHT, PATCH_WIDTH, 3) BGR patches of values 0 to 255.

        Returns:
            (batch, EMBEDDING_SIZE) unit vectors.
        """
        shallow, middle, deep = self.backbone(patches.permute(0, 3, 1, 2).float() - MID_GREY)
        project_shallow, project_middle, project_deep = self.projections
        merged = torch.relu(
            project_shallow(functional.avg_pool2d(shallow, 2))
            + project_middle(middle)
            + functional.interpolate(project_deep(deep), scale_factor=2.0)
        )
        weights = (self.attention(merged) + self.position_logits).flatten(2).softmax(2)
        stripes = weights @ merged.flatten(2).transpose(1, 2)
        return functional.normalize(self.output(stripes.flatten(1)).float())

    def save(self, path: Path, provenance: dict[str, Any]) -> None:
        """Write the weights, matrices in half precision, with a record of how they were trained."""
        tensors = {
            name: tensor.half() if tensor.dim() > 1 else tensor
            for name, tensor in self.state_dict().items()
        }
        write_tensors(path, "identity model", tensors, {"provenance": provenance})

    @classmethod
    def load(cls, path: Path) -> "IdentityNetwork":
        """Read a file that `save` wrote, for inference."""
        tensors, _ = read_tensors(path, "identity model")
        with torch.random.fork_rng(devices=[]):  # Leaves the caller's random state unchanged.
            network = cls()
        try:
            network.load_state_dict(tensors)
        except RuntimeError as error:
            reason = " ".join(str(error).split())[:300]
            raise ModelError(f"{path} does not fit the identity network: {reason}") from None
        return network.eval().requires_grad_(False)


def _make_stripe_logits() -> Tensor:
    """(stripes, rows, columns): initial attention, on the central columns of each stripe."""
    rows, columns = (
        (torch.arange(side // _STRIDE) + 0.5) * _STRIDE / side
        for side in (PATCH_HEIGHT, PATCH_WIDTH)
    )
    centers = (torch.arange(_STRIPE_COUNT) + 0.5) / _STRIPE_COUNT
    vertical = ((rows - centers[:, None]) * _STRIPE_COUNT / 0.5).square()
    return -0.5 * (vertical[:, :, None] + ((columns - 0.5) / 0.2).square())
