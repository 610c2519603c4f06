"""`dsnet-tracker score`."""

from pathlib import Path
from typing import Annotated

import typer

from dsnet_tracker.cli import options
from dsnet_tracker.cli.evaluate import run_dataset_evaluation


@options.expand_option_groups
def score(
    dataset: Annotated[Path, typer.Argument(help="A dataset, or a directory of its box files.")],
    results: Annotated[
        list[Path], typer.Argument(help="A directory of box files for each tracker.")
    ],
    *,
    output: options.Output = Path("results"),
    dataset_options: options.DatasetOptions,
) -> None:
    """Score and compare existing result directories, without running a tracker."""
    run_dataset_evaluation([dataset], dataset_options, [], output, results)
