"""A small network that regresses a box's four edges and classifies it as target or not.

It reads the backbone maps that DSNet has already computed. The region around a proposed box is
sampled on a fixed grid, each cell attends to the same grid of a template whose box is known, and
convolutions turn the correspondences into edges. The box thus follows the template's extent,
be that a whole person or only a face. Attribute names are stored tensor names.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from dsnet_tracker.models.backbones import STRIDES, Levels
from dsnet_tracker.models.dsnet import make_separable_conv

GRID = 16
"""Cells per side of the region, which is twice as wide and high as the box."""
WIDTH = 48
"""Channels of a region's embedding."""
_HEAD_COUNT = 2
_KEY_WIDTH = 29
"""With three position terms, keys and values are 32 wide."""
_COMPACT_TEMPLATE_MARGIN = 2
"""The outer cells, on each side of the template, that the compact head does not attend to."""


class BoxEstimate(NamedTuple):
    """Lengths are in units of the proposed box's width or height, from its center."""

    edges: Tensor
    """(batch, 4): left, top, right, bottom. The proposal itself is −0.5, −0.5, 0.5, 0.5."""
    log_spread: Tensor
    """(batch, 4): the logarithm of each edge's expected absolute error."""
    match: Tensor
    """(batch, 1): the log-odds that the proposal lies on the template's target."""


def _make_conv_block(
    in_channels: int, out_channels: int, stride: int = 1, separable: bool = False
) -> nn.Module:
    conv: nn.Module = (
        make_separable_conv(in_channels)
        if separable
        else nn.Conv2d(in_channels, out_channels, 3, stride, 1)
    )
    *_, dense_conv = conv.modules()
    nn.init.kaiming_normal_(dense_conv.get_parameter("weight"), a=0.5)
    return nn.Sequential(conv, nn.ReLU())


class BoxHead(nn.Module):
    """`embed` a region once, then compare it with the embedding of a template."""

    cell_centers: Tensor
    query_positions: Tensor
    key_positions: Tensor
    cell_labels: Tensor
    proposal_edges: Tensor

    def __init__(self, level_channels: tuple[int, int, int], compact: bool = False) -> None:
        super().__init__()
        self.template_margin = _COMPACT_TEMPLATE_MARGIN if compact else 0
        self.compress = nn.Linear(sum(level_channels), WIDTH)
        self.context = _make_conv_block(WIDTH, WIDTH, separable=compact)
        self.keys = nn.Linear(WIDTH, _HEAD_COUNT * _KEY_WIDTH)
        self.log_sharpness = nn.Parameter(torch.tensor([2.5, 3.0])[:, None, None])
        self.log_nearness = nn.Parameter(torch.tensor([-1.0, 1.5])[:, None, None])
        self.join = nn.Linear(2 * WIDTH + _HEAD_COUNT * (_KEY_WIDTH + 3) + 3, WIDTH)
        self.fine = nn.Sequential(
            _make_conv_block(WIDTH, WIDTH, separable=compact), _make_conv_block(WIDTH, 64, stride=2)
        )
        self.coarse = nn.ModuleList(_make_conv_block(64, 64) for _ in range(2))
        self.votes = nn.Linear(64, 8)
        self.verdict = nn.Sequential(nn.Linear(128, 64), nn.ReLU(), nn.Linear(64, 5))
        nn.init.zeros_(self.votes.weight)
        centers = (torch.arange(GRID) + 0.5) * (2 / GRID) - 1
        positions = torch.cartesian_prod(centers, centers).flip(1)  # x and y, in box sizes.
        inside = (positions.abs().amax(1, keepdim=True) < 0.5).float()
        constants = {
            "cell_centers": centers,
            "proposal_edges": torch.tensor([-0.5, -0.5, 0.5, 0.5]),
            "cell_labels": torch.cat([2 * inside - 1, 3 * positions], 1),
            # Their product is minus the squared distance of two cells, plus a constant per query.
            "query_positions": torch.cat([2 * positions, -torch.ones_like(inside)], 1),
            "key_positions": torch.cat([positions, positions.square().sum(1, keepdim=True)], 1),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

    def sample(self, levels: Levels, boxes: Tensor) -> Tensor:
        """(batch, GRID², channels) around `boxes`: (batch, 4) center x, y, w, h in crop pixels."""
        points = boxes[:, :2, None] + boxes[:, 2:, None] * self.cell_centers - 0.5
        sampled = []
        for maps, stride in zip(levels, STRIDES, strict=True):
            channels, side = int(maps.shape[1]), int(maps.shape[2])
            cells = torch.arange(side, device=maps.device)
            # Bilinear sampling on an axis-aligned grid is one small matrix product per axis.
            weights = torch.relu(1 - (points[..., None] / stride - cells).abs())
            rows = weights[:, 1] @ maps.permute(0, 2, 3, 1).reshape(-1, side, side * channels)
            sampled.append(weights[:, :1] @ rows.reshape(-1, GRID, side, channels))
        return torch.cat(sampled, 3).flatten(1, 2)

    def embed(self, levels: Levels, boxes: Tensor) -> Tensor:
        """The regions around `boxes`, as (batch, GRID², WIDTH)."""
        cells: Tensor = self.compress(self.sample(levels, boxes))
        return cells + _to_cells(self.context(_to_maps(torch.relu(cells))))

    def forward(self, region: Tensor, template: Tensor) -> BoxEstimate:
        """Locate in `region` the box that fills the central half of `template`."""
        queries, keys = self._compute_keys(region), self._compute_keys(self._trim_margin(template))
        shape = (region.shape[0], _HEAD_COUNT, -1, -1)
        query_positions = (self.query_positions * self.log_nearness.exp()).expand(shape)
        matched_labels, matched_keys = functional.scaled_dot_product_attention(
            torch.cat([queries * self.log_sharpness.exp(), query_positions], 3),
            torch.cat([keys, self._trim_margin(self.key_positions).expand(shape)], 3),
            torch.cat([self._trim_margin(self.cell_labels).expand(shape), keys], 3),
            scale=1.0,
        ).split([3, _KEY_WIDTH], 3)
        matches = torch.cat([matched_labels, 8 * queries * matched_keys], 3)
        inputs = [
            region,
            (region - template).abs(),
            matches.transpose(1, 2).flatten(2),
            self.cell_labels.expand(region.shape[0], -1, -1),
        ]
        maps = self.fine(_to_maps(torch.relu(self.join(torch.cat(inputs, 2)))))
        for conv in self.coarse:
            maps = maps + conv(maps)
        cells = _to_cells(maps)
        offsets, vote_logits = self.votes(cells).float().split(4, 2)
        edges = 0.25 * (offsets * vote_logits.softmax(1)).sum(1) + self.proposal_edges
        scores = self.verdict(torch.cat([cells.mean(1), cells.amax(1)], 1)).float()
        return BoxEstimate(edges, scores[:, :4] - 3, scores[:, 4:])

    def _trim_margin(self, cells: Tensor) -> Tensor:
        """(…, GRID², channels) without the outer `template_margin` rows and columns."""
        if not self.template_margin:
            return cells
        inner = slice(self.template_margin, GRID - self.template_margin)
        grid = cells.reshape(*cells.shape[:-2], GRID, GRID, cells.shape[-1])
        return grid[..., inner, inner, :].flatten(-3, -2)

    def _compute_keys(self, cells: Tensor) -> Tensor:
        keys: Tensor = self.keys(cells)
        keys = keys.reshape(-1, cells.shape[1], _HEAD_COUNT, _KEY_WIDTH).transpose(1, 2)
        return keys * torch.rsqrt((keys * keys).sum(3, keepdim=True) + 1e-6)


def _to_maps(cells: Tensor) -> Tensor:
    return cells.reshape(-1, GRID, GRID, WIDTH).permute(0, 3, 1, 2)


def _to_cells(maps: Tensor) -> Tensor:
    return maps.permute(0, 2, 3, 1).flatten(1, 2)
