"""The time per frame of each interface, by image size, target size and target count.

    python -m tools.interface_benchmark            # library, track, evaluate and bag
    python -m tools.interface_benchmark --node     # also the node, which needs ROS 2

All inputs show the built-in scene. A command's time per frame is the difference between a long
and a short run in this process, so it includes decoding and output, and excludes the start-up.
"""

import contextlib
import io
import itertools
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer

from dsnet_tracker import Box, State, create_tracker
from dsnet_tracker.cli.console import print_table
from dsnet_tracker.cli.main import app
from dsnet_tracker.core.results import Image
from dsnet_tracker.io.recordings import RecordedFrame, Recording, index_to_stamp
from dsnet_tracker.io.video_writer import open_video_writer
from dsnet_tracker.messages.bag_writer import write_recording_bag
from dsnet_tracker.simulation.scene import PERSON_HEIGHT, Scene, Thing
from dsnet_tracker.trackers.base import Tracker, update_batch
from dsnet_tracker.trackers.registry import DEFAULT_TRACKER

Size = tuple[int, int]
IMAGE_SIZES = {"QVGA": (320, 240), "VGA": (640, 480), "1080p": (1920, 1080), "4K": (3840, 2160)}
TARGET_HEIGHTS, TARGET_COUNTS, NODE_TARGET_COUNTS = (12, 60, 200, 600), (4, 8), (1, 4)
DEFAULT_TARGET_HEIGHT = 200
"""In pixels."""
_RENDERED_FRAME_COUNT, _SHORT_RUN_FRAME_COUNT = 6, 2
_FRAME_RATE = 30.0


def render_frames(size: Size, target_height: int, frame_count: int) -> list[tuple[Image, Box]]:
    """Return images with true boxes, of a person who moves back and forth at 1% of their height."""
    scene, distance = Scene(*size), 5.0
    reference_box = scene.render([Thing(distance, 0)]).box
    assert reference_box is not None
    distance *= reference_box.h / target_height
    frames = []
    for index in range(_RENDERED_FRAME_COUNT):
        rendered = scene.render([Thing(distance, 0.01 * PERSON_HEIGHT * index)])
        assert rendered.box is not None
        frames.append((rendered.image, rendered.box))
    return list(itertools.islice(itertools.cycle(frames + frames[-2:0:-1]), frame_count))


def time_library(trackers: Sequence[Tracker], frames: Sequence[tuple[Image, Box]]) -> str:
    """Return the mean milliseconds of `update_batch`, with * if a target was not TRACKING."""
    for tracker in trackers:
        tracker.init(*frames[0])
    start_time = time.perf_counter()
    states = {result.state for image, _ in frames[1:] for result in update_batch(trackers, image)}
    milliseconds = 1000 * (time.perf_counter() - start_time) / (len(frames) - 1)
    return f"{milliseconds:.1f}" + "*" * (states != {State.TRACKING})


def write_inputs(directory: Path, frames: Sequence[tuple[Image, Box]]) -> None:
    """Write `frames` as video.mp4, as the JPEG sequence `sequence`, and as the raw bag `bag`."""
    (directory / "sequence" / "img").mkdir(parents=True)
    with open_video_writer(directory / "video.mp4", _FRAME_RATE) as write_image:
        for index, (image, _) in enumerate(frames, 1):
            write_image(image)
            cv2.imwrite(str(directory / "sequence" / "img" / f"{index:04}.jpg"), image)
    boxes = np.add([box for _, box in frames], (1, 1, 0, 0))
    np.savetxt(directory / "sequence" / "groundtruth_rect.txt", boxes, "%.1f", ",")
    recorded_frames = (
        RecordedFrame(index_to_stamp(index), image.copy) for index, (image, _) in enumerate(frames)
    )
    recording = Recording("scene", recorded_frames, _FRAME_RATE, len(frames))
    write_recording_bag(directory / "bag", recording)


def time_commands(frames: Sequence[tuple[Image, Box]], options: Sequence[str]) -> dict[str, str]:
    """Return the milliseconds per frame of each command."""
    box_option = ["--box", ",".join(map(str, frames[0][1]))]
    commands = {
        "track, H.264 video": ("track", "video.mp4", *box_option, "--no-video"),
        "track, with annotated video": ("track", "video.mp4", *box_option),
        "track, bag of raw images": ("track", "bag", *box_option, "--no-video"),
        "evaluate, JPEG files": ("evaluate", "sequence", "--jobs", "1"),
    }
    with tempfile.TemporaryDirectory(prefix="dsnet_interfaces_") as name:
        directories = [Path(name) / "short", Path(name) / "long"]
        write_inputs(directories[0], frames[:_SHORT_RUN_FRAME_COUNT])
        write_inputs(directories[1], frames)

        def time_command(directory: Path, command: str, source: str, *arguments: str) -> float:
            output = ["--output", tempfile.mkdtemp(dir=name)]
            start_time = time.perf_counter()
            with (
                contextlib.redirect_stdout(io.StringIO()),
                contextlib.redirect_stderr(io.StringIO()),
            ):
                arguments = (command, str(directory / source), *arguments, *options, *output)
                app(arguments, standalone_mode=False)
            return time.perf_counter() - start_time

        results = {}
        for label, command in commands.items():
            # The first run imports the command's modules.
            _, short, long = (time_command(directories[index], *command) for index in (0, 0, 1))
            results[label] = f"{1000 * (long - short) / (len(frames) - _SHORT_RUN_FRAME_COUNT):.1f}"
    return results


def time_node(tracker: str, device: str, set_cell: Callable[[str, str, str], None]) -> None:
    """Report the node's median latency in milliseconds, at 10 Hz through real topics."""
    from tools.node_benchmark import BenchmarkCase, measure_case
    from tools.node_process import isolate_ros
    from tools.node_test_harness import NodeTestHarness

    with isolate_ros(), NodeTestHarness({"tracker": tracker, "device": device}) as harness:
        for (name, size), count in itertools.product(IMAGE_SIZES.items(), NODE_TARGET_COUNTS):
            result = measure_case(harness, BenchmarkCase(size, 10, count), seconds=2)
            set_cell(
                f"node latency, {count} target{'s' * (count > 1)}", name, f"{result.latency_ms:.1f}"
            )


def run_benchmark(
    tracker: str = DEFAULT_TRACKER,
    device: str = "cpu",
    frames: Annotated[int, typer.Option(min=4, help="The length of each run.")] = 40,
    node: Annotated[bool, typer.Option(help="Also measure the node.")] = False,
) -> None:
    """Print the milliseconds per frame of each interface, on one CPU thread."""
    cv2.setNumThreads(1)
    trackers = [create_tracker(tracker, device) for _ in range(max(TARGET_COUNTS))]
    table: dict[str, dict[str, str]] = {}

    def set_cell(row: str, column: str, value: str) -> None:
        table.setdefault(row, {})[column] = value

    for name, size in IMAGE_SIZES.items():
        for height in TARGET_HEIGHTS:
            value = "-"
            if height < size[1]:
                value = time_library(trackers[:1], render_frames(size, height, frames))
            set_cell(f"library, {height} px target", name, value)
        default_frames = render_frames(size, DEFAULT_TARGET_HEIGHT, frames)
        for count in TARGET_COUNTS:
            set_cell(
                f"library, {count} targets", name, time_library(trackers[:count], default_frames)
            )
        for row, value in time_commands(
            default_frames, ["--tracker", tracker, "--device", device]
        ).items():
            set_cell(row, name, value)
    if node:
        time_node(tracker, device, set_cell)
    print_table(
        ["ms per frame", *IMAGE_SIZES], ([row, *cells.values()] for row, cells in table.items())
    )
    print("* Some frames were not TRACKING, so the time includes a search.")


if __name__ == "__main__":
    typer.run(run_benchmark)
