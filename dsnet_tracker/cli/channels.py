"""`dsnet-tracker channels`."""

from pathlib import Path
from typing import Annotated

import typer

from dsnet_tracker.cli import options
from dsnet_tracker.cli.options import make_option
from dsnet_tracker.cli.train import require_train_extra
from dsnet_tracker.core.errors import InputError


def channels(
    output_path: Annotated[Path, typer.Argument(metavar="FILE", help="A new .png or .jpg file.")],
    image: Annotated[
        Path | None, make_option("image", "With --box: instead of the built-in scene.", "FILE")
    ] = None,
    box: Annotated[
        str | None, make_option("box", "The target, in 0-based pixels.", "X,Y,W,H")
    ] = None,
    weights: options.Weights = None,
) -> None:
    """Plot a few of a model's shallow and deep channels."""
    if output_path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"{output_path} must end in .png or .jpg")
    if output_path.exists():
        raise InputError(f"{output_path} exists: choose another name")
    if image and box is None:
        raise InputError("--image needs --box")
    with require_train_extra():
        from dsnet_tracker.geometry.boxes import validate_box
        from dsnet_tracker.geometry.crops import get_image_size
        from dsnet_tracker.io.images import read_image
        from dsnet_tracker.models.model import DEFAULT_WEIGHTS, Model
        from dsnet_tracker.simulation.scene import Scene, demo_things
        from dsnet_tracker.training.plots import draw_channels

    scene = Scene().render(demo_things(0))
    pixels = read_image(image) if image else scene.image
    target = validate_box(options.parse_box(box) or scene.box or (), *get_image_size(pixels))
    draw_channels(output_path, Model.load(weights or DEFAULT_WEIGHTS), pixels, target)
