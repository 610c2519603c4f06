"""Replaying recorded frames to a tracker: all of them, or those that a slower robot would get."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.problems import ProblemLog
from dsnet_tracker.core.progress import ProgressObserver
from dsnet_tracker.core.results import Box, Image, Result
from dsnet_tracker.io.recordings import RecordedFrame
from dsnet_tracker.messages.reports import Report
from dsnet_tracker.pipeline.frames import Frame
from dsnet_tracker.pipeline.tracker_runner import TrackerRunner


class ReplayStep(NamedTuple):
    """The outcome of one frame. A skipped frame has the previous result, and no image or report."""

    frame_number: int
    """1-based, within the recording."""
    frame: RecordedFrame
    result: Result
    seconds: float = math.nan
    """The tracking time."""
    image: Image | None = None
    report: Report | None = None

    @property
    def position(self) -> tuple[float, ...] | None:
        """The estimated x, y, z in the optical frame, in metres; None if there is no pose."""
        target = self.report.followed if self.report else None
        return tuple(target.location.position) if target and target.location else None


def replay_frames(
    frames: Iterable[RecordedFrame],
    runner: TrackerRunner,
    initial_box: Box | None = None,
    tracking_rate: float | None = None,
    on_decode_error: Callable[[str], None] | None = None,
    first_frame_number: int = 1,
) -> Iterator[ReplayStep]:
    """Track one target, and yield a step for each frame from the one in which tracking starts.

    Args:
        frames: The recording's frames.
        runner: The tracker.
        initial_box: The target in the first frame, in 0-based pixels. None: start at the first
            frame that has a true box, or at once if the runner has loaded a target.
        tracking_rate: Frames a second of a simulated robot, which skips the frames that it misses.
        on_decode_error: If given, a frame after the first that cannot be decoded is skipped, as
            the node skips it, and this receives the message. Otherwise the error is raised.
        first_frame_number: The number of the first of `frames` in its recording.
    """
    has_started = runner.has_loaded_target and initial_box is None
    schedule = (
        _schedule_frames(frames, tracking_rate)
        if tracking_rate
        else ((frame, True) for frame in frames)
    )
    for frame_number, (frame, is_processed) in enumerate(schedule, first_frame_number):
        box = None if has_started else initial_box or frame.true_box
        if not has_started and (box is None or math.isnan(box.x)):
            continue
        try:
            image = frame.load_image() if is_processed or not has_started else None
        except InputError as error:
            if not (has_started and on_decode_error):
                raise
            on_decode_error(f"frame {frame_number} was skipped: {error}")
            image = None
        if image is None:
            yield ReplayStep(frame_number, frame, runner.result)
            continue
        pipeline_frame = Frame(
            image, frame.stamp, frame.camera, frame.load_depth, frame.camera_pose, frame.frame_id
        )
        report = runner.process_frame(pipeline_frame, box)
        has_started = True
        yield ReplayStep(frame_number, frame, runner.result, runner.seconds, image, report)
    if not has_started:
        raise InputError("no frame has a true box to start from: give one with --box")


def feed_sinks(
    steps: Iterable[ReplayStep],
    sinks: Iterable[Callable[[ReplayStep], None]],
    observer: ProgressObserver,
    problems: ProblemLog,
) -> None:
    """Pass each step to every sink.

    An `InputError` after the first step ends the replay and is recorded in `problems`, so that
    the output so far is kept.
    """
    last_frame_number = 0
    try:
        for step in steps:
            for sink in sinks:
                sink(step)
            observer.advance_task(step.frame_number - last_frame_number)
            last_frame_number = step.frame_number
    except InputError as error:
        if not last_frame_number:
            raise
        problems.record_stop(f"stopped after frame {last_frame_number}: {error}")


def _schedule_frames(
    frames: Iterable[RecordedFrame], tracking_rate: float
) -> Iterator[tuple[RecordedFrame, bool]]:
    """Each frame, and whether a robot that needs 1 / `tracking_rate` seconds a frame processes it.

    Like the node, it takes the newest frame whenever it is idle. No clock is read, so the
    schedule is deterministic.
    """
    idle_time, pending_frame = 0, None
    for frame in frames:
        if pending_frame:
            if is_processed := frame.time > idle_time:
                idle_time = max(idle_time, pending_frame.time) + math.ceil(1e9 / tracking_rate)
            yield pending_frame, is_processed
        pending_frame = frame
    if pending_frame:
        yield pending_frame, True
