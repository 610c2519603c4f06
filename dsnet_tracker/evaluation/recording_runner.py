"""Evaluating trackers on a bag or a video: against a truth file, truth topics, or no truth."""

import itertools
import math
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.problems import ProblemLog
from dsnet_tracker.core.progress import ProgressObserver
from dsnet_tracker.core.results import Box, Image
from dsnet_tracker.datasets.ground_truth import GroundTruth
from dsnet_tracker.evaluation.result_directories import prepare_result_directory
from dsnet_tracker.evaluation.runs import TrackerRun
from dsnet_tracker.evaluation.summary import Evaluation
from dsnet_tracker.evaluation.timeline import RecordingTimeline
from dsnet_tracker.evaluation.tracks import TrackRecorder, save_track
from dsnet_tracker.io.bag_topics import Topics, describe_topics
from dsnet_tracker.io.bags import is_bag, open_bag
from dsnet_tracker.io.recordings import ABSENT_BOX, RecordedFrame, Recording, open_video_recording
from dsnet_tracker.messages.conversion import get_message_typestore
from dsnet_tracker.pipeline.replay import ReplayStep, feed_sinks, replay_frames
from dsnet_tracker.pipeline.sinks import Sink, open_message_sink, open_table_sink
from dsnet_tracker.pipeline.tracker_runner import TrackerRunner
from dsnet_tracker.pipeline.tracker_specs import TrackerSpec


@dataclass(frozen=True)
class RecordingPlan:
    """The replay to run, which is the same for every tracker."""

    path: Path
    """A bag, a video file or a directory of images."""
    topics: Topics = field(default_factory=Topics)
    truth: GroundTruth | None = None
    """Takes the place of a bag's box topic."""
    initial_box: Box | None = None
    """The target in the first image; None: start at the first true box."""
    pipeline_settings: dict[str, float] = field(default_factory=dict)
    tracking_rate: float | None = None
    """Frames a second of a simulated robot; None: track every frame."""
    depth_unit: float | None = None
    """As in `open_bag`, and so are `fixed_frame` and `truth_frame`."""
    fixed_frame: str | None = None
    truth_frame: str | None = None

    @property
    def variant(self) -> str:
        """The subdirectory and report suffix; empty for a plain run."""
        return f"realtime{self.tracking_rate:g}" if self.tracking_rate else ""

    @contextmanager
    def open_recording(
        self, on_problem: Callable[[str], None] = lambda _: None
    ) -> Iterator[tuple[Recording, dict[str, str]]]:
        """Yield the frames with their truth, and a bag's topic for each role."""
        with ExitStack() as stack:
            if is_bag(self.path):
                requested = self.topics._replace(box="") if self.truth else self.topics
                recording, topics = stack.enter_context(
                    open_bag(
                        self.path,
                        requested,
                        on_problem,
                        get_message_typestore(),
                        depth_unit=self.depth_unit,
                        fixed_frame=self.fixed_frame,
                        truth_frame=self.truth_frame,
                    )
                )
            else:
                recording, topics = open_video_recording(self.path), {}
            if self.truth:
                # The frame count in a video's header is an estimate; it is checked at the end.
                if recording.frame_count and (topics or self.path.is_dir()):
                    self.truth.validate_frame_count(recording.frame_count, self.path)
                recording = recording._replace(frames=self._attach_truth(recording, self.truth))
            elif not (self.initial_box or "box" in topics):
                choices = "--box, --truth or --box-topic" if topics else "--box or --truth"
                raise InputError(f"{self.path} has no true boxes: give {choices}")
            yield recording, topics

    def _attach_truth(self, recording: Recording, truth: GroundTruth) -> Iterator[RecordedFrame]:
        frame_count = 0
        for frame in recording.frames:
            yield frame._replace(true_box=truth.get_box(frame_count))
            frame_count += 1
        truth.validate_frame_count(frame_count, self.path)


def evaluate_recording(
    plan: RecordingPlan,
    name: str,
    specs: Sequence[TrackerSpec],
    output_directory: Path,
    output_bag: Path | None = None,
    observer: ProgressObserver | None = None,
) -> Evaluation:
    """Replay the recording for each tracker. The frames before an error are scored and kept.

    Args:
        plan: The recording and its truth.
        name: The stem of the result files.
        specs: The trackers to run.
        output_directory: Receives a result directory for each spec. The caller holds its lock.
        output_bag: A new bag for the node's messages, if there is one tracker.
        observer: Receives progress, in frames.
    """
    if output_bag and len(specs) > 1:
        raise InputError(f"--output-bag records one tracker, but {len(specs)} are given")
    observer, problems, runs = observer or ProgressObserver(), ProblemLog(), {}
    for spec in specs:
        with ExitStack() as stack:
            recording, topics = stack.enter_context(plan.open_recording(problems.add))
            if topics:
                observer.log_message(describe_topics(topics))
            runner, collector = TrackerRunner(spec, plan.pipeline_settings), _RunCollector()
            prepare_result_directory(
                output_directory / spec.label, runner.describe_configuration(), observer.log_message
            )
            directory = output_directory / spec.label / plan.variant
            sinks: list[Sink] = [collector.add_step]
            if output_bag:
                sinks.append(stack.enter_context(open_message_sink(output_bag)))
            sinks.append(stack.enter_context(open_table_sink(directory / "frames" / f"{name}.csv")))
            steps = replay_frames(
                recording.frames, runner, plan.initial_box, plan.tracking_rate, problems.add
            )
            observer.start_task(recording.frame_count)
            feed_sinks(steps, sinks, observer, problems)
        run = collector.build_run(name, plan)
        save_track(directory / f"{name}.txt", run.track, origin=1, input_digest="")
        runs[spec.label] = [run]
        has_truth = {"box": run.is_labelled.any(), "pose": bool(collector.position_errors)}
        for role in has_truth:
            if role in topics and not has_truth[role]:
                problems.add(f"no message on {topics[role]} could be matched to an image")
    title = f"bag {name}, topic {topics['image']}" if topics else f"video {name}"
    title = f"Partial: {title}" if problems.stopped_early else title[0].upper() + title[1:]
    if plan.tracking_rate:
        title += f", on a robot that tracks {plan.tracking_rate:g} frames a second"
    warnings = []
    if plan.truth and plan.truth.is_tracker_output:
        warnings.append(
            f"{plan.truth.path.name} is marked as tracker output: unless it has been corrected, "
            "these scores measure agreement with that tracker, not accuracy"
        )
    return Evaluation(title, runs, problems=problems.get_messages(), warnings=warnings)


class _RunCollector:
    """Accumulates the steps of a replay in about 120 bytes a frame."""

    def __init__(self) -> None:
        self._recorder, self._timeline = TrackRecorder(), RecordingTimeline()
        self._truth_rows = array("d")
        self.position_errors = array("d")

    def add_step(self, step: ReplayStep) -> None:
        self._recorder.add_result(step.result, step.seconds)
        self._timeline.add_step(step)
        true_box, true_position = step.frame.true_box, step.frame.true_position
        self._truth_rows.extend((*(true_box or ABSENT_BOX), true_box is None))
        if true_position and not math.isnan(sum(true_position)):
            error = math.dist(step.position, true_position) if step.position else math.nan
            self.position_errors.append(error)

    def build_run(self, name: str, plan: RecordingPlan) -> TrackerRun:
        truth_rows = np.array(self._truth_rows).reshape(-1, 5)
        return TrackerRun(
            name,
            self._recorder.build_track(),
            true_boxes=truth_rows[:, :4],
            read_frame=partial(_read_frame, plan, self._timeline.first_frame_number - 1),
            is_unlabelled=truth_rows[:, 4] > 0,
            position_errors=np.array(self.position_errors),
            timeline=self._timeline,
        )


def _read_frame(plan: RecordingPlan, start_index: int, index: int) -> Image:
    with plan.open_recording() as (recording, _):
        return next(itertools.islice(recording.frames, start_index + index, None)).load_image()
