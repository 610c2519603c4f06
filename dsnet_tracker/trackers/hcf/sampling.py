"""Sampling feature maps under many boxes at once.

Boxes are (batch, 4, count): center x, y, w and h, where the crop spans −1 to 1 on both axes.
Maps are (batch, channels, side, side).
"""

import torch
from torch import Tensor
from torch.nn import functional


def normalize_box(box: Tensor, crop_side: int) -> Tensor:
    """Return (batch, 4) boxes of center x, y, w, h in crop pixels as (batch, 4, 1)."""
    center, size = (box * (2 / crop_side)).split(2, 1)
    return torch.cat([center - 1, size], 1)[..., None]


def select_boxes(boxes: Tensor, indices: Tensor) -> Tensor:
    """Return the columns of (batch, rows, count) `boxes` at (batch, selected) `indices`."""
    return boxes.gather(2, indices[:, None].expand(-1, boxes.shape[1], -1))


def make_offsets(count: int, steps_per_box: int) -> Tensor:
    """Return `count` evenly spaced offsets around a box's center, in box sizes."""
    return (torch.arange(count) - (count - 1) / 2) / steps_per_box


def make_lattice(offsets: Tensor) -> Tensor:
    """Return (offsets², 3): 1, x and y for all pairs of `offsets`, row by row."""
    return functional.pad(torch.cartesian_prod(offsets, offsets).flip(1), (1, 0), value=1)


def compute_lattice_points(boxes: Tensor, lattice: Tensor) -> Tensor:
    """Return (batch, lattice points, count, 2): x and y of `lattice` laid over each box."""
    # The points are (x, y) + lattice x · (w, 0) + lattice y · (0, h): one matrix product.
    x, y, w, h = boxes.chunk(4, 1)
    zeros = torch.zeros_like(w)
    basis = torch.cat([x, y, w, zeros, zeros, h], 1).unflatten(1, (3, 2)).mT
    points: Tensor = (lattice @ basis.flatten(2)).unflatten(2, (-1, 2))
    return points


def sample_points(maps: Tensor, points: Tensor, mode: str = "bilinear") -> Tensor:
    """Return each channel at its own (batch, channels, count, 2) `points`; 0 outside the map."""
    planes, grids = maps.flatten(0, 1)[:, None], points.flatten(0, 1)[:, None]
    return functional.grid_sample(planes, grids, mode, align_corners=False).view(points.shape[:3])


def sample_patch(maps: Tensor, box: Tensor, offsets: Tensor) -> Tensor:
    """Return all channels, interpolated bilinearly on the lattice of `offsets` over one box."""
    side, (center, size) = maps.shape[-1], box.split(2, 1)
    positions = (center + 1 + size * offsets) * (side / 2) - 0.5
    cells = torch.arange(side, dtype=maps.dtype, device=maps.device)
    weights_x, weights_y = (1 - (positions[..., None] - cells).abs()).relu().split(1, 1)
    columns = (maps.flatten(1, 2) @ weights_x[:, 0].mT).unflatten(1, maps.shape[1:3])
    patch: Tensor = weights_y @ columns
    return patch


def compute_integral_image(maps: Tensor) -> Tensor:
    """Return the integral images of `maps`, which are one row and one column larger."""
    return functional.pad(maps.cumsum(2).cumsum(3), (1, 0, 1, 0))


def sum_cells(integral_image: Tensor, boxes: Tensor, corners: Tensor) -> Tensor:
    """Return (batch, channels, cells, cells, count): the sums over each box's cells.

    `corners` is the lattice of the cells' corners. Cells are clipped to the crop.
    """
    points, side = compute_lattice_points(boxes, corners), round(len(corners) ** 0.5)
    values = functional.grid_sample(
        integral_image, points, padding_mode="border", align_corners=True
    )
    values = values.unflatten(2, (side, side))
    rows = values[:, :, 1:] - values[:, :, :-1]
    sums: Tensor = (rows[:, :, :, 1:] - rows[:, :, :, :-1]).relu()
    return sums
