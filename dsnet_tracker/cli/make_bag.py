"""`dsnet-tracker make-bag`."""

from pathlib import Path
from typing import Annotated

import typer

from dsnet_tracker.cli.options import make_option, reject_options
from dsnet_tracker.core.errors import InputError

SCENE_FRAME_COUNT = 600
"""One period of the target's path."""


def make_bag(
    bag: Annotated[Path, typer.Argument(help="The bag directory to create.")],
    source: Annotated[
        Path | None, typer.Argument(help="A labelled sequence. [default: the built-in scene]")
    ] = None,
    sequence: Annotated[
        str | None, make_option("sequence", "Select one of several sequences.", "NAME")
    ] = None,
    frames: Annotated[int | None, make_option("frames", "At most this many.", "N", min=1)] = None,
    jpeg: Annotated[bool, make_option("jpeg", "Record CompressedImage.")] = False,
    sqlite: Annotated[bool, make_option("sqlite", "Store as SQLite, not as MCAP.")] = False,
    moving_camera: Annotated[
        bool, make_option("moving-camera", "The scene's camera drives and pans.")
    ] = False,
) -> None:
    """Write a sequence or the built-in scene as a ROS 2 bag, with its ground truth."""
    from dsnet_tracker.cli.console import open_progress_bar
    from dsnet_tracker.evaluation.protocols import EvaluationCase
    from dsnet_tracker.evaluation.selection import select_sequences
    from dsnet_tracker.messages.bag_writer import write_recording_bag
    from dsnet_tracker.simulation.recording import make_scene_recording

    if source is None:
        recording = make_scene_recording(frames or SCENE_FRAME_COUNT, moving_camera=moving_camera)
    else:
        reject_options("a sequence", moving_camera=moving_camera)
        sequences = select_sequences([source], [sequence] if sequence else ()).sequences
        if len(sequences) > 1:
            names = ", ".join(each.name for each in sequences[:10]) + ", …" * (len(sequences) > 10)
            raise InputError(f"{source} holds several sequences; choose with --sequence: {names}")
        recording = EvaluationCase.from_sequence(
            sequences[0].slice_frames(slice(frames))
        ).make_recording()
    with open_progress_bar("Recording") as bar:
        write_recording_bag(bag, recording, jpeg, sqlite, bar)
    print(f"Wrote {recording.frame_count} frames to {bag}")
