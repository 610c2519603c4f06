"""`dsnet-tracker benchmark`."""

import platform
from pathlib import Path
from typing import Annotated

import typer

import dsnet_tracker
from dsnet_tracker.cli import options
from dsnet_tracker.cli.make_bag import SCENE_FRAME_COUNT
from dsnet_tracker.cli.options import make_option
from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.json_files import write_json
from dsnet_tracker.trackers.registry import DEFAULT_TRACKER, TRACKERS


@options.expand_option_groups
def benchmark(
    datasets: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[DATASET]...", help="Directories. [default: the built-in scene]"),
    ] = None,
    *,
    tracker: Annotated[
        list[str] | None,
        make_option(
            "tracker", f"{options.TRACKER_CHOICES} Repeatable. [default: all of ours]", "NAME"
        ),
    ] = None,
    peers: Annotated[
        bool, typer.Option(help="Add csrt and kcf, and with --peer-models nano and vit.")
    ] = True,
    tracker_options: options.TrackerOptions,
    sequence: options.Sequences = None,
    frames: Annotated[
        int | None, make_option("frames", "At most this many a sequence.", "N", min=2)
    ] = None,
    probes: Annotated[
        bool, typer.Option(help="Also time 4K frames, LOST frames and 8 targets.")
    ] = True,
    json: Annotated[
        Path | None, make_option("json", "Write the figures to this new file.", "FILE")
    ] = None,
) -> None:
    """Measure speed, memory and accuracy beside OpenCV's trackers, in one run."""
    import cv2

    from dsnet_tracker.cli.console import exit_on_problems, open_progress_bar, print_scores
    from dsnet_tracker.evaluation.benchmark import make_every_frame_spec, run_benchmark
    from dsnet_tracker.evaluation.protocols import EvaluationCase
    from dsnet_tracker.evaluation.score_formats import BENCHMARK_FORMATS
    from dsnet_tracker.evaluation.selection import select_sequences
    from dsnet_tracker.evaluation.summary import FORMAT_VERSION
    from dsnet_tracker.simulation.recording import make_scene_recording
    from dsnet_tracker.trackers.baseline_trackers import BASELINE_TRACKERS

    if json and json.exists():
        raise InputError(f"{json} exists: choose another --json")
    names = tracker or ([""] if tracker_options.config else list(TRACKERS))
    names += [
        name
        for name, baseline in BASELINE_TRACKERS.items()
        if peers and (tracker_options.peer_models or not baseline.model_patterns)
    ]
    specs = tracker_options.parse_specs(list(dict.fromkeys(names)))
    if not (tracker or tracker_options.config):
        index = names.index(DEFAULT_TRACKER)
        specs.insert(index + 1, make_every_frame_spec(specs[index]))
    title, problems = "The built-in scene", []
    if datasets:
        selection = select_sequences(datasets, sequence or ())
        recordings = [
            EvaluationCase.from_sequence(each.slice_frames(slice(frames))).make_recording()
            for each in selection.sequences
        ]
        title, _ = selection.describe_coverage({recording.name for recording in recordings})
        title += f", at most {frames} frames each" if frames else ""
        problems = selection.problems
    else:
        options.reject_options("the built-in scene", sequence=sequence)
        recordings = [make_scene_recording(frames or SCENE_FRAME_COUNT)]
    with open_progress_bar("Timing") as observer:
        scores, devices = run_benchmark(recordings, specs, probes, observer)
    setup = {
        "frames": sum(recording.frame_count or 0 for recording in recordings),
        "device": ", ".join(sorted(set(devices.values()))),
        "threads": tracker_options.threads,
        "machine": platform.machine(),
        "opencv": cv2.__version__,
        "dsnet_tracker": dsnet_tracker.__version__,
    }
    print(title, "; ".join(f"{name} {value}" for name, value in setup.items()), sep="\n")
    print_scores(scores, BENCHMARK_FORMATS)
    if json:
        header = {"format_version": FORMAT_VERSION, "title": title, **setup}
        write_json(json, {**header, "devices": devices, "trackers": scores})
    exit_on_problems(problems)
