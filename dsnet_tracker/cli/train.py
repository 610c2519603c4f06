"""`dsnet-tracker train`."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from dsnet_tracker.cli import options
from dsnet_tracker.cli.options import make_option
from dsnet_tracker.core.errors import DSNetError
from dsnet_tracker.core.settings import read_setting_values
from dsnet_tracker.training.identity.settings import IdentityTrainSettings
from dsnet_tracker.training.settings import TrainSettings

_MAX_LISTED_FRAMES = 10


@contextmanager
def require_train_extra() -> Iterator[None]:
    """Turn a failed import of an optional training dependency into a one-line error."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise DSNetError(f"{error}: install dsnet_tracker with its 'train' extra") from None


def read_recipe(
    config: Path | None, overrides: Iterable[str]
) -> tuple[TrainSettings, IdentityTrainSettings]:
    """Parse a recipe. Its `identity` group holds the settings of `train --identity`."""
    values = read_setting_values(config, overrides)
    names = [name for name in values if name.startswith("identity.")]
    identity_values = {name.removeprefix("identity."): values.pop(name) for name in names}
    return TrainSettings.parse(values), IdentityTrainSettings.parse(identity_values)


def train(
    datasets: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATASET...", envvar="DSNET_DATASET", help="Directories of videos or stills."
        ),
    ],
    output: Annotated[
        Path, make_option("output", "A new directory, or that of a run to resume.", "DIR")
    ],
    config: Annotated[Path | None, make_option("config", "YAML file of a recipe.", "FILE")] = None,
    overrides: Annotated[
        list[str] | None,
        make_option("set", "Change one training setting. Repeatable.", "NAME=VALUE"),
    ] = None,
    weights: Annotated[
        Path | None, make_option("weights", "A model to train further.", "FILE")
    ] = None,
    identity: Annotated[
        bool, make_option("identity", "Train the identity network: DIR/identity.safetensors.")
    ] = False,
    device: options.Device = "auto",
    threads: Annotated[
        int, make_option("threads", "CPU threads for the network.", "N", min=1, max=256)
    ] = 1,
    workers: Annotated[
        int | None,
        make_option(
            "workers",
            "Threads that decode frames; by default, the free cores.",
            "N",
            min=0,
            max=256,
        ),
    ] = None,
) -> None:
    """Train a model on labelled videos and stills, and write it to DIR/model.safetensors.

    The same command again resumes an interrupted run.
    """
    settings, identity_settings = read_recipe(config, overrides or ())
    if identity and weights:
        raise DSNetError("--weights does not apply to --identity, which starts from ImageNet's")
    with require_train_extra():
        from dsnet_tracker.cli.console import open_progress_bar, print_scores
        from dsnet_tracker.training import run
        from dsnet_tracker.training.identity.run import train_identity

    if identity:
        with open_progress_bar("Training") as bar:
            path = train_identity(
                datasets, output, settings, identity_settings, device, threads, bar
            )
        print(f"Identity model: {path}")
        return
    try:
        result = run.train(
            datasets, output, settings, device, threads, workers, open_progress_bar, weights
        )
    except KeyboardInterrupt:
        print("Stopped. The same command resumes from the last checkpoint.", file=sys.stderr)
        raise
    if result is None:
        return
    run_directory, frame_errors, scores = result
    if frame_errors:
        heading = (
            f"warning: damaged frames skipped: {len(frame_errors)}; see {run_directory.record}"
        )
        print(heading, *frame_errors[:_MAX_LISTED_FRAMES], sep="\n  ", file=sys.stderr)
    if scores:
        print(scores["title"])
        print_scores({name: each["overall"] for name, each in scores["trackers"].items()})
    print(f"Model: {run_directory.model}")
