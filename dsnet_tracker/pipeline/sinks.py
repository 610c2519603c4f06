"""Outputs of a replay: a CSV table, an annotated video, and a bag of the node's messages."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dsnet_tracker.io.table_writer import open_table_writer
from dsnet_tracker.io.video_writer import open_video_writer
from dsnet_tracker.messages.bag_writer import open_bag_writer
from dsnet_tracker.messages.conversion import make_output_messages
from dsnet_tracker.pipeline.annotation import draw_report
from dsnet_tracker.pipeline.replay import ReplayStep

Sink = Callable[[ReplayStep], None]

TABLE_COLUMNS = (
    *("frame", "stamp", "x", "y", "w", "h", "confidence", "state"),
    *("position_x", "position_y", "position_z", "milliseconds"),
)


def format_stamp(stamp: int) -> str:
    """Format nanoseconds as seconds, without the rounding error of a float."""
    return "{}.{:09}".format(*divmod(stamp, 10**9))


@contextmanager
def open_table_sink(path: Path) -> Iterator[Sink]:
    """Yield a sink that writes a row per tracked frame: 0-based boxes, and positions in metres."""
    with open_table_writer(path, TABLE_COLUMNS) as write_row:

        def write_step(step: ReplayStep) -> None:
            if step.report is None:
                return
            box, confidence, state = step.result
            numbers = [f"{value:.4f}" for value in (*box, confidence)]
            position = [f"{value:.4f}" for value in step.position] if step.position else [""] * 3
            stamp, milliseconds = format_stamp(step.frame.stamp), f"{1e3 * step.seconds:.2f}"
            write_row([step.frame_number, stamp, *numbers, state.value, *position, milliseconds])

        yield write_step


@contextmanager
def open_video_sink(path: Path, frame_rate: float) -> Iterator[Sink]:
    """Yield a sink that writes the tracked frames, annotated like the node's debug image."""
    with open_video_writer(path, frame_rate) as write_image:

        def write_step(step: ReplayStep) -> None:
            if step.image is not None and step.report is not None:
                write_image(draw_report(step.image, step.report))

        yield write_step


@contextmanager
def open_message_sink(path: Path) -> Iterator[Sink]:
    """Yield a sink that records the messages that the node would publish into a new bag."""
    with open_bag_writer(path) as write_message:

        def write_step(step: ReplayStep) -> None:
            if step.report is not None:
                messages = make_output_messages(step.report, step.frame.frame_id)
                for topic, message in messages.items():
                    write_message(f"/{topic}", step.frame.time, message)

        yield write_step
