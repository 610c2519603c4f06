"""`dsnet-tracker calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from dsnet_tracker.cli import options
from dsnet_tracker.cli.options import make_option
from dsnet_tracker.cli.train import read_recipe
from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.settings import read_setting_values
from dsnet_tracker.trackers.registry import DEFAULT_TRACKER, TRACKERS, create_tracker


def calibrate(
    dataset: Annotated[Path, typer.Argument(help="Labelled videos that the model has not seen.")],
    tracker: Annotated[
        str | None, make_option("tracker", f"{', '.join(TRACKERS)}.", "NAME")
    ] = None,
    recipe: Annotated[
        Path | None,
        make_option("recipe", "Use only this training recipe's validation_videos.", "FILE"),
    ] = None,
    store: Annotated[
        bool, make_option("store", "Also store the result in the --weights file.")
    ] = False,
    config: options.Config = None,
    overrides: options.Overrides = None,
    weights: options.Weights = None,
    device: options.Device = "auto",
) -> None:
    """Fit a tracker's confidence, and print it as a line for the tracker's YAML file."""
    from dsnet_tracker.cli.console import open_progress_bar
    from dsnet_tracker.datasets.discovery import find_sequences
    from dsnet_tracker.training import calibration

    if store and not weights:
        raise InputError("--store needs --weights, the model file to store the calibration in")
    sequences = find_sequences(dataset)
    if recipe:
        videos = read_recipe(recipe, ())[0].validation_videos
        sequences = [sequence for sequence in sequences if sequence.video in videos]
        if not sequences:
            raise InputError(f"{dataset} has none of the validation_videos of {recipe}")
    cases = calibration.make_calibration_cases(sequences)
    values = read_setting_values(config, overrides or ())
    # A frame that skips the network has no features, so only the harder ones would be fitted.
    values["glance.frames"] = 0
    configured_name = values.pop("tracker", DEFAULT_TRACKER)
    instance = create_tracker(tracker or configured_name, device, 1, weights, **values)
    samples = []
    with open_progress_bar("Calibrating") as bar:
        bar.start_task(sum(len(case.sequence.frames) for case in cases))
        for case in cases:
            samples.append(calibration.collect_samples(instance, case))
            bar.advance_task(len(case.sequence.frames))
    fitted = calibration.fit_weights(samples)
    # The output is appended to a file whose last line may have no newline.
    print(f"\npresence.weights: {fitted}")
    if store and weights:
        calibration.store_calibration(weights, instance.name, fitted)
