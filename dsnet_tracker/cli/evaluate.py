"""`dsnet-tracker evaluate`."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dsnet_tracker.cli import options
from dsnet_tracker.cli.options import make_option
from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.locks import lock_directory

if TYPE_CHECKING:
    from dsnet_tracker.evaluation.recording_runner import RecordingPlan
    from dsnet_tracker.pipeline.tracker_specs import TrackerSpec


@dataclass(frozen=True)
class TruthFileOptions:
    truth: Annotated[
        Path | None,
        make_option("truth", "Bag or video: a box file, MOTChallenge text or CVAT XML.", "FILE"),
    ] = None
    truth_id: Annotated[
        str | None, make_option("truth-id", "The target's id or CVAT label in that file.", "ID")
    ] = None


@dataclass(frozen=True)
class TruthTopicOptions:
    box_topic: Annotated[str | None, make_option("box-topic", "Bag: true boxes.", "TOPIC")] = None
    pose_topic: Annotated[str | None, make_option("pose-topic", "Bag: true poses.", "TOPIC")] = None
    truth_frame: Annotated[
        str | None, make_option("truth-frame", "Bag: a TF frame at the true position.", "FRAME")
    ] = None


@options.expand_option_groups
def evaluate(
    datasets: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATASET...", envvar="DSNET_DATASET", help="Directories, or one bag or video."
        ),
    ],
    *,
    tracker: options.Trackers = None,
    output: options.Output = Path("results"),
    name: Annotated[str | None, make_option("name", "The first tracker's label.", "NAME")] = None,
    tracker_options: options.TrackerOptions,
    dataset_options: options.DatasetOptions,
    compare: Annotated[
        list[Path] | None,
        make_option("compare", "Another tracker's result directory. Repeatable.", "DIR"),
    ] = None,
    jobs: Annotated[
        int | None,
        make_option("jobs", "Sequences at a time. [default: one a core, up to 8]", "N", min=1),
    ] = None,
    truth_file: TruthFileOptions,
    replay_options: options.ReplayOptions,
    truth_topics: TruthTopicOptions,
    bag_options: options.BagOptions,
) -> None:
    """Score trackers on labelled sequences, a bag or a video, and write a report.

    Boxes go to DIR/NAME/<Sequence>.txt. The same command again resumes an interrupted run.
    """
    from dsnet_tracker.datasets.truth_files import read_ground_truth
    from dsnet_tracker.pipeline.tracker_specs import validate_labels

    specs = tracker_options.parse_specs(tracker)
    specs[0] = replace(specs[0], label=name or specs[0].label)
    validate_labels([spec.label for spec in specs])
    has_target = bool(truth_file.truth or replay_options.box)
    kind = next(filter(None, (_get_recording_kind(path, has_target) for path in datasets)), None)
    if kind is None:
        options.reject_options("a dataset", truth_file, replay_options, truth_topics, bag_options)
        run_dataset_evaluation(datasets, dataset_options, specs, output, compare or [], jobs)
        return

    from dsnet_tracker.evaluation.recording_runner import RecordingPlan

    if len(datasets) > 1:
        raise InputError(f"{kind} is evaluated by itself, but {len(datasets)} paths are given")
    options.reject_options(kind, dataset_options, compare=compare)
    if kind != "a bag":
        options.reject_options(kind, truth_topics, bag_options)
    if truth_file.truth_id is not None and not truth_file.truth:
        raise InputError("--truth-id needs --truth")
    if truth_file.truth and truth_topics.box_topic not in (None, "none"):
        raise InputError("give either --truth or --box-topic")
    plan = RecordingPlan(
        datasets[0],
        bag_options.get_topics(truth_topics.box_topic, truth_topics.pose_topic),
        read_ground_truth(truth_file.truth, truth_file.truth_id) if truth_file.truth else None,
        options.parse_box(replay_options.box),
        options.get_pipeline_settings(replay_options, bag_options),
        replay_options.realtime,
        depth_unit=bag_options.depth_unit,
        fixed_frame=bag_options.fixed_frame,
        truth_frame=truth_topics.truth_frame,
    )
    _run_recording_evaluation(plan, specs, output, replay_options.output_bag)


def run_dataset_evaluation(
    datasets: list[Path],
    dataset_options: options.DatasetOptions,
    specs: list["TrackerSpec"],
    output_directory: Path,
    compared_directories: list[Path],
    job_count: int | None = None,
) -> None:
    """Run `specs`, score them with the compared directories, and write and print the report."""
    from dsnet_tracker.cli.console import exit_on_problems, open_progress_bar, print_summary
    from dsnet_tracker.core.workers import get_default_job_count, join_process_group
    from dsnet_tracker.evaluation.dataset_runner import DatasetPlan, evaluate_dataset
    from dsnet_tracker.evaluation.protocols import Protocol
    from dsnet_tracker.evaluation.report import ReportPaths, write_report
    from dsnet_tracker.evaluation.selection import select_sequences

    protocol = Protocol.from_name(dataset_options.protocol)
    selection = select_sequences(
        datasets,
        dataset_options.sequence or (),
        dataset_options.subset,
        dataset_options.every,
        dataset_options.got10k,
        allow_box_files=not specs and protocol is not Protocol.CUTAWAY,  # It needs the image width.
    )
    plan = DatasetPlan(selection, protocol)
    job_count = job_count or get_default_job_count(specs[0].threads if specs else 1)
    with (
        join_process_group() as group,
        nullcontext() if group.rank else lock_directory(output_directory, _print_wait_message),
    ):
        paths = ReportPaths.from_directory(output_directory, plan.variant)
        with open_progress_bar("Tracking", is_visible=group.rank == 0) as observer:
            evaluation = evaluate_dataset(
                plan, specs, output_directory, compared_directories, job_count, group, observer
            )
        if evaluation is None:
            return
        print_summary(write_report(paths, evaluation))
    print(f"Report: {paths.html}")
    exit_on_problems(evaluation.problems)


def _run_recording_evaluation(
    plan: "RecordingPlan", specs: list["TrackerSpec"], output_directory: Path, bag: Path | None
) -> None:
    from dsnet_tracker.cli.console import exit_on_problems, open_progress_bar, print_summary
    from dsnet_tracker.evaluation.recording_runner import evaluate_recording
    from dsnet_tracker.evaluation.report import ReportPaths, copy_report, write_report
    from dsnet_tracker.io.recording_names import claim_recording_name

    with lock_directory(output_directory, _print_wait_message):
        name = claim_recording_name(output_directory, plan.path)
        paths = ReportPaths.from_directory(output_directory, plan.variant)
        # The next recording replaces the top-level report, so each also keeps its own.
        kept_paths = ReportPaths.from_directory(output_directory / "reports" / name, plan.variant)
        with open_progress_bar("Replaying") as observer:
            evaluation = evaluate_recording(plan, name, specs, output_directory, bag, observer)
        print_summary(write_report(kept_paths, evaluation))
        copy_report(kept_paths, paths)
    print(f"Report: {paths.html}, kept as {kept_paths.html}")
    exit_on_problems(evaluation.problems)


def _get_recording_kind(path: Path, has_target: bool) -> str | None:
    """What a path is called in messages if it is one recording; None for a dataset."""
    from dsnet_tracker.io.bags import is_bag
    from dsnet_tracker.io.images import is_image_name

    if not path.exists():
        raise InputError(f"{path} does not exist")
    if is_bag(path):
        return "a bag"
    if not path.is_dir():
        return "a video"
    # Without a target it may be a GOT-10k sequence, whose images lie beside its labels.
    if has_target and any(is_image_name(each.name) for each in path.iterdir()):
        return "a directory of images"
    return None


def _print_wait_message(message: str) -> None:
    typer.echo(message, err=True)
