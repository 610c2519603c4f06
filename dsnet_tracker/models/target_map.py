"""Scores the target's cells: the first observation model of the hybrid cascade filter."""

import torch
from torch import Tensor, nn

from dsnet_tracker.models.backbones import Levels
from dsnet_tracker.models.dsnet import upsample_2x

HIDDEN = 32


class TargetMap(nn.Module):
    """Pretrained on filled boxes; a tracker fine-tunes its own copy on the first frame."""

    def __init__(self, level_channels: tuple[int, int, int]) -> None:
        super().__init__()
        self.middle = nn.Conv2d(level_channels[1], HIDDEN, 1)
        self.deep = nn.Conv2d(level_channels[2], HIDDEN, 1)
        self.decide = nn.Conv2d(HIDDEN, 1, 3, padding=1)

    def forward(self, levels: Levels) -> Tensor:
        """The log-odds that each stride-8 cell lies in the target's box: (batch, rows, columns)."""
        hidden = torch.relu(self.middle(levels.middle) + upsample_2x(self.deep(levels.deep)))
        logits: Tensor = self.decide(hidden)
        return logits[:, 0]
