"""The node's speed through real topics, on the built-in scene."""

import itertools
import statistics
import time
from typing import Annotated, Any, NamedTuple

import numpy as np
import rich
import typer
from dsnet_tracker.msg import TargetArray
from dsnet_tracker.srv import DropTarget
from geometry_msgs.msg import PoseStamped
from rich.table import Table
from sensor_msgs.msg import CameraInfo, Image

from dsnet_tracker.core.results import Box
from dsnet_tracker.messages.reports import to_nanoseconds
from dsnet_tracker.simulation.scene import PERSON_HEIGHT, Scene, Thing
from dsnet_tracker.trackers.registry import DEFAULT_TRACKER
from tools.node_process import isolate_ros, run_command
from tools.node_test_harness import NodeTestHarness


class BenchmarkCase(NamedTuple):
    size: tuple[int, int]
    rate: float = 30.0
    target_count: int = 1
    has_depth: bool = False


class BenchmarkResult(NamedTuple):
    sent_count: int
    processed_count: int
    rate: float
    """Frames per second that were published."""
    tracking_fraction: float
    """The fraction of target states that were TRACKING."""
    tracker_ms: float
    overhead_ms: float
    """From the image's callback to the last publish, less the tracker's own time."""
    latency_ms: float
    """From just before the camera's publish to the subscriber's callback: the median."""
    p99_latency_ms: float
    """The 99th percentile."""


def measure_case(harness: NodeTestHarness, case: BenchmarkCase, seconds: float) -> BenchmarkResult:
    scene = Scene(*case.size)
    # Rendered in advance and played forward and backward, so rendering uses no CPU time.
    people_per_frame = [
        [Thing(5 - i / 60, y + i / 90) for y in (0, -1.2, 1.2, -2.2)] for i in range(20)
    ]
    views = [scene.render(people[: case.target_count]) for people in people_per_frame]
    harness.get_publisher("camera_info", CameraInfo)
    for topic in ["image"] + ["depth"] * case.has_depth:
        harness.get_publisher(topic, Image)
    harness.call_service("drop_target", DropTarget)
    harness.process_frame(views[0].image, time.time_ns(), scene.camera)
    for person in people_per_frame[0][: case.target_count]:
        box: Box | None = scene.render([person]).box
        harness.select_target("add_target", box, follow=True)
    harness.wait_for_diagnostics()
    arrivals: dict[int, tuple[int, list[int]]] = {}

    def on_targets(message: Any) -> None:
        states = [target.state == target.TRACKING for target in message.targets]
        arrivals[to_nanoseconds(message.header.stamp)] = time.time_ns(), states

    subscription = harness.node.create_subscription(TargetArray, "targets", on_targets, 100)
    harness.wait_for_diagnostics()
    harness.set_parameter("diagnostics_period", 1.0)
    stamps, start = [], time.monotonic()
    for index, view in zip(range(round(seconds * case.rate)), itertools.cycle(views + views[::-1])):
        time.sleep(max(start + index / case.rate - time.monotonic(), 0))
        stamps.append(time.time_ns())
        harness.publish_frame(
            view.image, stamps[-1], scene.camera, view.depth if case.has_depth else None
        )
    rate = (len(stamps) - 1) * 1e9 / (stamps[-1] - stamps[0])
    time.sleep(0.2)  # for the last frame
    harness.set_parameter("diagnostics_period", 0.2)
    statuses = [
        status
        for status in (*harness.pop_diagnostics(), harness.wait_for_diagnostics())
        if "tracker_ms" in status
    ]
    harness.node.destroy_subscription(subscription)
    harness.destroy_publishers("depth")
    processed_stamps = [stamp for stamp in stamps if stamp in arrivals]
    weights = [float(status["rate_hz"]) for status in statuses]
    times = (
        float(np.average([float(status[key]) for status in statuses], weights=weights))
        for key in ("tracker_ms", "overhead_ms")
    )
    latencies = np.percentile(
        [(arrivals[stamp][0] - stamp) / 1e6 for stamp in processed_stamps], [50, 99]
    )
    tracking = statistics.fmean(state for stamp in processed_stamps for state in arrivals[stamp][1])
    return BenchmarkResult(
        len(stamps), len(processed_stamps), rate, tracking, *times, *latencies.tolist()
    )


def run_benchmark(
    seconds: Annotated[float, typer.Option(min=1, help="Length of each case.")] = 10.0,
    tracker: str = DEFAULT_TRACKER,
    device: str = "cpu",
    best_effort: Annotated[bool, typer.Option(help="The camera's reliability.")] = False,
) -> None:
    """Measure the tracker node at three sizes, with depth, four targets and under overload."""
    vga, hd = (640, 480), (1280, 720)
    cases = [
        BenchmarkCase(vga),
        BenchmarkCase(hd),
        BenchmarkCase((1920, 1080)),
        BenchmarkCase(hd, has_depth=True),
        BenchmarkCase(vga, 10, 4),
    ]
    names = "Image", "Hz", "Targets", "Done\n%", "Tracking\n%", "Tracker\nms", "Node\nms"
    table = Table(*names, "Latency ms\nmedian / p99", box=None)
    parameters = {"tracker": tracker, "device": device, "target_height": PERSON_HEIGHT}
    with isolate_ros(), NodeTestHarness(parameters) as harness:
        harness.reliable = not best_effort
        harness.subscribe("target/pose", PoseStamped, max_count=1)
        results = {case: measure_case(harness, case, seconds) for case in cases}
        baseline = results[BenchmarkCase(vga)]
        for rate in 120, 4000 / baseline.tracker_ms:  # 4 × the default rate, and 4 × the tracker
            results[BenchmarkCase(vga, rate)] = measure_case(
                harness, BenchmarkCase(vga, rate), seconds
            )
    for case, result in results.items():
        table.add_row(
            "{}×{}".format(*case.size) + " +depth" * case.has_depth,
            f"{result.rate:.0f}",
            str(case.target_count),
            f"{100 * result.processed_count / result.sent_count:.1f}",
            f"{100 * result.tracking_fraction:.0f}",
            f"{result.tracker_ms:.2f}",
            f"{result.overhead_ms:.2f}",
            f"{result.latency_ms:.1f} / {result.p99_latency_ms:.1f}",
        )
    rich.print(table)
    print(f"4 targets cost {results[cases[-1]].tracker_ms / baseline.tracker_ms:.2f} × status.")
    print("Node ms: from callback to publish, less the tracker's time; it includes any waiting.")


if __name__ == "__main__":
    run_command(run_benchmark)
