"""`dsnet-tracker track`."""

import itertools
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

from dsnet_tracker.cli import options
from dsnet_tracker.cli.options import make_option
from dsnet_tracker.core.errors import InputError


@options.expand_option_groups
def track(
    source: Annotated[Path, typer.Argument(help="A video, image directory, camera index or bag.")],
    *,
    replay_options: options.ReplayOptions,
    class_name: Annotated[
        str | None, make_option("class", "Start from a detected object of this class.", "NAME")
    ] = None,
    detector: Annotated[
        str | None,
        make_option("detector", "For --class: a Hugging Face model or its directory.", "MODEL"),
    ] = None,
    load_target: Annotated[
        Path | None, make_option("load-target", "Search for this saved target.", "FILE")
    ] = None,
    save_target: Annotated[
        Path | None, make_option("save-target", "Save the target at the end.", "FILE")
    ] = None,
    output: Annotated[
        Path | None,
        make_option("output", "CSV file, or its directory. [default: SOURCE_track.csv]", "PATH"),
    ] = None,
    video: Annotated[
        Path | None, make_option("video", "Annotated video. [default: beside the CSV]", "FILE")
    ] = None,
    no_video: Annotated[bool, make_option("no-video", "Write no video.")] = False,
    overwrite: Annotated[bool, make_option("overwrite", "Replace existing output files.")] = False,
    tracker: Annotated[str | None, make_option("tracker", options.TRACKER_CHOICES, "NAME")] = None,
    tracker_options: options.TrackerOptions,
    frames: Annotated[int | None, make_option("frames", "At most this many.", "N", min=1)] = None,
    bag_options: options.BagOptions,
) -> None:
    """Track a target; write its boxes as CSV, and an annotated video.

    Without --box, --class or --load-target, draw the box with the mouse. Ctrl-C stops, and keeps
    what was tracked.
    """
    from dsnet_tracker.cli.box_picker import pick_box
    from dsnet_tracker.cli.console import exit_on_problems, open_progress_bar
    from dsnet_tracker.cli.source import open_source
    from dsnet_tracker.core.problems import ProblemLog
    from dsnet_tracker.pipeline.replay import feed_sinks, replay_frames
    from dsnet_tracker.pipeline.sinks import open_message_sink, open_table_sink, open_video_sink
    from dsnet_tracker.pipeline.tracker_runner import TrackerRunner

    initial_box, bag_path = options.parse_box(replay_options.box), replay_options.output_bag
    if sum(value is not None for value in (initial_box, class_name, load_target)) > 1:
        raise InputError("give only one of --box, --class and --load-target")
    if not class_name:
        options.reject_options("a run without --class", detector=detector)
    (spec,) = tracker_options.parse_specs([tracker] if tracker else None)
    table_path = _get_table_path(source, output)
    video_path = None if no_video else video or table_path.with_suffix(".mp4")
    _check_output_paths(source, [table_path, video_path, save_target], overwrite)
    problems = ProblemLog()
    with ExitStack() as stack:
        observer = stack.enter_context(open_progress_bar("Tracking"))
        recording = stack.enter_context(open_source(source, bag_options, problems, observer))
        selected_frames = itertools.islice(recording.frames, frames)
        if class_name:
            from dsnet_tracker.cli.class_selection import find_initial_target

            first_number, first_frame, initial_box = find_initial_target(
                selected_frames, class_name, detector, tracker_options.device
            )
        else:
            first_number, first_frame = 1, next(selected_frames)
            if not (initial_box or load_target):
                initial_box = pick_box(first_frame.load_image())
        runner = TrackerRunner(spec, options.get_pipeline_settings(replay_options, bag_options))
        if save_target:
            runner.check_saves_targets()
        if load_target:
            runner.load_target(load_target)
        # The table is closed last, so that it replaces no file if another output fails.
        sinks = [stack.enter_context(open_table_sink(table_path))]
        if video_path:
            sinks.append(stack.enter_context(open_video_sink(video_path, recording.frame_rate)))
        if bag_path:
            sinks.append(stack.enter_context(open_message_sink(bag_path)))
        observer.start_task(min(filter(None, (frames, recording.frame_count)), default=None))
        steps = replay_frames(
            itertools.chain([first_frame], selected_frames),
            runner,
            initial_box,
            replay_options.realtime,
            problems.add,
            first_number,
        )
        with suppress(KeyboardInterrupt):
            feed_sinks(steps, sinks, observer, problems)
    if not runner.seconds:
        raise InputError(
            "no frame was tracked: " + "; ".join(problems.get_messages() or ["interrupted"])
        )
    if save_target:
        runner.save_target(save_target)
    paths = table_path, video_path, bag_path, save_target
    written_paths = ", ".join(str(path) for path in paths if path)
    print(f"Tracked with {spec.label} on {runner.device}, and wrote {written_paths}")
    exit_on_problems(problems.get_messages())


def _get_table_path(source: Path, output: Path | None) -> Path:
    from dsnet_tracker.io.recording_names import get_recording_name

    output = output or Path()
    if output.suffix.lower() == ".csv":
        return output
    if output.suffix and not output.is_dir():
        raise InputError(f"--output {output} must be a .csv file or a directory; see also --video")
    return output / f"{get_recording_name(source)}_track.csv"


def _check_output_paths(source: Path, paths: list[Path | None], overwrite: bool) -> None:
    for path in filter(None, paths):
        if path.resolve() == source.resolve():
            raise InputError(f"{path} is the source: choose another output path")
        if path.is_dir():
            raise InputError(f"{path} is a directory; expected a file name")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists: choose another output path, or give --overwrite")
