"""Plots of a run's curves and of a model's channels."""

from pathlib import Path

import torch
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from dsnet_tracker.core.files import atomic_path
from dsnet_tracker.core.results import Box, Image
from dsnet_tracker.features.reliability import rank_channels
from dsnet_tracker.geometry.crops import Crop, compute_window_size
from dsnet_tracker.models.dsnet import CELL, SHALLOW_CHANNELS
from dsnet_tracker.models.model import Model
from dsnet_tracker.trackers.settings import WindowSettings

_PLOTTED_CHANNEL_COUNT = 6


def draw_curves(path: Path, rows: list[dict[str, float]]) -> None:
    """A chart for each metric, with a line for training and one for validation."""
    names = [name.removeprefix("train_") for name in rows[0] if name.startswith("train_")]
    figure = Figure((12, 5.5))
    figure.subplots_adjust(0.06, 0.09, 0.98, 0.94, 0.3, 0.45)
    for index, name in enumerate(names, 1):
        axes = figure.add_subplot(2, (len(names) + 1) // 2, index, title=name, xlabel="step")
        for split in ("train", "validation"):
            key = f"{split}_{name}"
            if points := [(row["step"], row[key]) for row in rows if key in row]:
                axes.plot(*zip(*points, strict=True), ".-", label=split)
    figure.axes[0].legend()
    _save_figure(figure, path)


@torch.inference_mode()
def draw_channels(path: Path, model: Model, image: Image, box: Box) -> None:
    """The tracker's crop around `box`, and each branch's most reliable channels."""
    window = WindowSettings()
    size = compute_window_size(box.size, window.context, window.warp)
    crop = Crop(Box.from_center(box.center, size), window.side)
    pixels, target = crop.extract(image), crop.to_crop(box)
    maps = model.dsnet(torch.from_numpy(pixels).permute(2, 0, 1)[None])[0]
    cells = Box(*(value / CELL for value in target))
    figure = Figure((11, 3.1), layout="constrained")
    grid = figure.add_gridspec(2, 2 + _PLOTTED_CHANNEL_COUNT)
    axes = figure.add_subplot(grid[:, :2])
    axes.imshow(pixels[..., ::-1])
    axes.add_patch(Rectangle((target.x, target.y), target.w, target.h, fill=False, color="yellow"))
    branches = {"shallow": maps[:SHALLOW_CHANNELS], "deep": maps[SHALLOW_CHANNELS:]}
    for row, (name, branch) in enumerate(branches.items()):
        ranks = rank_channels(branch[None], branch.new_tensor([[*cells.center, *cells.size]]))[0]
        for column, index in enumerate(ranks.argsort()[:_PLOTTED_CHANNEL_COUNT], 2):
            axes = figure.add_subplot(grid[row, column])
            axes.set_title(f"{name} {int(index)}", fontsize=9)
            axes.imshow(branch[index].numpy())
    for axes in figure.axes:
        axes.set_axis_off()
    _save_figure(figure, path)


def _save_figure(figure: Figure, path: Path) -> None:
    with atomic_path(path) as temporary_path:
        figure.savefig(temporary_path, dpi=90)
