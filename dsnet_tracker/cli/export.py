"""`dsnet-tracker export`."""

import itertools
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

from dsnet_tracker.cli import options
from dsnet_tracker.cli.options import make_option
from dsnet_tracker.core.errors import InputError


@options.expand_option_groups
def export(
    source: Annotated[Path, typer.Argument(help="A bag, video or image directory.")],
    directory: Annotated[Path, typer.Argument(help="A new or empty directory.")],
    *,
    box: Annotated[
        str | None,
        make_option("box", "Write a draft for this target in the first frame.", "X,Y,W,H"),
    ] = None,
    keyframe_every: Annotated[
        int, make_option("keyframe-every", "Frames between the draft's keyframes.", "N", min=1)
    ] = 5,
    png: Annotated[bool, make_option("png", "Write PNG instead of JPEG.")] = False,
    frames: Annotated[int | None, make_option("frames", "At most this many.", "N", min=1)] = None,
    image_topic: Annotated[
        str | None, make_option("image-topic", "Bag: the images.", "TOPIC")
    ] = None,
    tracker: Annotated[str | None, make_option("tracker", options.TRACKER_CHOICES, "NAME")] = None,
    tracker_options: options.TrackerOptions,
) -> None:
    """Write frames and stamps for a labelling tool, with tracked boxes as a draft.

    The draft follows --box or, without it, the first box on a bag's /truth/box.
    """
    from dsnet_tracker.cli.console import exit_on_problems, open_progress_bar
    from dsnet_tracker.cli.source import open_source
    from dsnet_tracker.core.problems import ProblemLog
    from dsnet_tracker.datasets.mot import DRAFT_STEM
    from dsnet_tracker.geometry.boxes import validate_box
    from dsnet_tracker.pipeline.label_export import export_frames, open_draft_sink
    from dsnet_tracker.pipeline.replay import feed_sinks, replay_frames
    from dsnet_tracker.pipeline.tracker_runner import TrackerRunner

    if directory.exists() and any(directory.iterdir()):
        raise InputError(f"{directory} is not empty: choose a new directory")
    initial_box, problems = options.parse_box(box), ProblemLog()
    (spec,) = tracker_options.parse_specs([tracker] if tracker else None)
    bag_options = options.BagOptions(image_topic=image_topic)
    with ExitStack() as stack:
        observer = stack.enter_context(open_progress_bar("Exporting"))
        recording = stack.enter_context(open_source(source, bag_options, problems, observer, None))
        first_frame = next(recording.frames)
        if initial_box:  # Before any file is written.
            validate_box(initial_box, *first_frame.load_image().shape[1::-1])
        selected_frames = itertools.islice(itertools.chain([first_frame], recording.frames), frames)
        exported = export_frames(selected_frames, directory, ".png" if png else ".jpg", problems)
        observer.start_task(min(filter(None, (frames, recording.frame_count)), default=None))
        if has_draft := bool(initial_box or first_frame.true_box):
            steps = replay_frames(exported, TrackerRunner(spec), initial_box, None, lambda _: None)
            sink = stack.enter_context(open_draft_sink(directory, keyframe_every))
            with suppress(KeyboardInterrupt):
                feed_sinks(steps, [sink], observer, problems)
        else:
            with suppress(KeyboardInterrupt):
                for _ in exported:
                    observer.advance_task(1)
    print(f"Wrote the frames and their stamps to {directory}")
    if has_draft:
        print(f"{DRAFT_STEM}.xml and .txt are the output of {spec.label}, not ground truth")
    else:
        print("Give --box to get a draft of the labels as well")
    exit_on_problems(problems.get_messages())
