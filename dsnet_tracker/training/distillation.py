"""Distillation of DINOv2's patch features (Oquab et al., 2023) into the stride-8 features."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dsnet_tracker.core.errors import ModelError
from dsnet_tracker.models.backbones import STRIDES

TEACHER_REPOSITORY = "facebook/dinov2-small"
TEACHER_CHANNELS = 384
_PATCH_SIDE = 14
_PAIRS_PER_TEACHER_CROP = 3
"""The teacher costs a hundred times the student, so it sees only a part of each batch."""


class Teacher(nn.Module):
    """The frozen teacher. It is no part of the model or of a checkpoint."""

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        try:
            from transformers import Dinov2Model

            self.network = Dinov2Model.from_pretrained(
                TEACHER_REPOSITORY, use_safetensors=True, dtype=torch.float32
            )
        except (OSError, ModuleNotFoundError) as error:
            reason = str(error).splitlines()[0]
            raise ModelError(
                f"'loss.distillation' needs transformers and {TEACHER_REPOSITORY}: {reason}"
            ) from None
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406])[:, None, None])
        self.register_buffer("deviation", 255 * torch.tensor([0.229, 0.224, 0.225])[:, None, None])
        self.eval().requires_grad_(False)

    @torch.no_grad()
    def forward(self, crops: Tensor, pair_count: int) -> Tensor:
        """(count, TEACHER_CHANNELS, side / 8, side / 8) for the first few BGR `crops`."""
        crops = crops[: max(pair_count // _PAIRS_PER_TEACHER_CROP, 2)]
        stride = STRIDES[1]
        cell_count = crops.shape[-1] // stride
        # The student's cell n is centered on pixel 8n, and a patch on the middle of its block.
        padding = (stride // 2, -stride // 2) * 2
        crops = functional.pad(crops.flip(1), padding, mode="replicate")
        pixels = functional.interpolate(crops, cell_count * _PATCH_SIDE, mode="bilinear")
        tokens = self.network((pixels - self.mean) / self.deviation).last_hidden_state[:, 1:]
        maps: Tensor = tokens.float().mT.unflatten(2, (cell_count, cell_count))
        # A cell's batch mean holds its position embedding, which a convolution cannot learn.
        return maps - maps.mean(0)
