"""Color Names (van de Weijer et al., 2009): the probability of each basic term given a color."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

NAMES = (
    "black", "blue", "brown", "grey", "green", "orange", "pink", "purple", "red", "white", "yellow",
)  # fmt: skip
LEVELS = 32
"""The number of table entries along each of blue, green and red."""
TABLE_PATH = Path(__file__).parent.parent / "weights" / "color_names.npz"
"""Written by scripts/make_color_names.py."""


class ColorNames(nn.Module):
    """Averages the probabilities of the names over cells of `cell` × `cell` pixels."""

    table: Tensor
    """(LEVELS³, names), with red varying fastest and blue slowest. Each row sums to 1."""

    def __init__(self, cell: int) -> None:
        super().__init__()
        self.cell = cell
        with np.load(TABLE_PATH) as file:
            table = torch.from_numpy(file["table"]).flatten(0, 2).float()
        self.register_buffer("table", table / table.sum(1, keepdim=True), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        """Return (batch, names, rows / cell, columns / cell) for (batch, rows, columns, 3) BGR."""
        batch, height, width, _ = images.shape
        blue, green, red = (images.permute(0, 3, 1, 2).float() * (LEVELS / 256)).floor().split(1, 1)
        indices = functional.pixel_unshuffle((blue * LEVELS + green) * LEVELS + red, self.cell)
        probabilities = functional.embedding(indices.long().flatten(2), self.table).mean(1)
        return probabilities.mT.reshape(batch, -1, height // self.cell, width // self.cell)
