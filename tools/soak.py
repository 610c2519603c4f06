"""A long run with a camera that restarts, corrupt frames, and requests throughout."""

import itertools
import random
import statistics
import time
from collections.abc import Callable
from typing import Annotated, NamedTuple

import typer
from dsnet_tracker.srv import DropTarget, FollowTarget
from sensor_msgs.msg import Image
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

from dsnet_tracker.core.results import Box
from dsnet_tracker.messages import conversion
from dsnet_tracker.simulation.scene import PERSON_HEIGHT, RenderedFrame, Scene, demo_things
from tools.node_process import isolate_ros, run_command
from tools.node_test_harness import FRAME_ID, NodeTestHarness

MAX_MEMORY_GROWTH = 10.0
"""Megabytes by which memory may rise from the run's second quarter to its last."""


class SoakResult(NamedTuple):
    frame_count: int
    rejected_count: int
    request_count: int
    restart_count: int
    memory_megabytes: list[float]
    """Megabytes: the median of each quarter of the run."""
    is_tracking_at_end: bool
    exit_code: int
    log: str


def stress_node(
    harness: NodeTestHarness, seconds: float, rate: float, width: int, restart_interval: int = 200
) -> SoakResult:
    rng, scenes = (
        random.Random(0),
        [Scene(width, width * 3 // 4), Scene(width * 3 // 4, width // 2)],
    )
    for topic, message_type in ("debug_image", Image), ("markers", MarkerArray), ("/tf", TFMessage):
        harness.subscribe(topic, message_type, max_count=1)
    memory, requests, restarts, end = [], 0, 0, time.monotonic() + seconds
    for index in itertools.count(1):
        if index % restart_interval == 0:
            harness.destroy_publishers("image", "camera_info", "depth")
            harness.reliable, restarts = not harness.reliable, restarts + 1
        scene = scenes[restarts // 2 % 2]
        view = scene.render(demo_things(index / rate))
        if index % 9 == 0:
            harness.publish("image", _make_corrupt_image(view, rng))
        else:
            harness.publish_frame(
                view.image, time.time_ns(), scene.camera, view.depth if index % 50 < 25 else None
            )
        if index % 7 == 0:
            _send_random_request(harness, view, rng)
            requests += 1
        memory.append(harness.tracker.memory_megabytes)
        time.sleep(1 / rate)
        if time.monotonic() > end and restarts:
            break
    view = scene.render(demo_things(0))
    harness.call_service("drop_target", DropTarget)
    harness.process_frame(view.image, time.time_ns(), scene.camera)
    harness.select_target("replace_target", view.box)
    is_tracking = (
        harness.process_frame(view.image, time.time_ns(), scene.camera).targets[0].has_pose
    )
    status, quarter = harness.wait_for_diagnostics(), len(memory) // 4
    medians = [statistics.median(memory[i * quarter : (i + 1) * quarter]) for i in range(4)]
    counts = int(status["frames_processed"]), int(status["frames_rejected"]), requests, restarts
    return SoakResult(*counts, medians, is_tracking, harness.tracker.stop(), harness.tracker.log)


def _make_corrupt_image(view: RenderedFrame, rng: random.Random) -> object:
    message = conversion.make_image_message(
        view.image, conversion.make_header(time.time_ns(), FRAME_ID)
    )
    faults = {
        "data": message.data[:100],
        "encoding": f"raw{rng.random()}",
        "step": 1,
        "width": 10**6,
    }
    setattr(message, *rng.choice(list(faults.items())))
    return message


def _send_random_request(harness: NodeTestHarness, view: RenderedFrame, rng: random.Random) -> None:
    requests: list[Callable[[], object]] = [
        lambda: harness.select_target("replace_target", view.box),
        lambda: harness.select_target("replace_target", view.box),
        lambda: harness.select_target(
            "add_target", point=[rng.uniform(-9, 200), rng.uniform(-9, 200)]
        ),
        lambda: harness.select_target("add_target", Box(5, 5, -1, float("nan"))),
        lambda: harness.select_target("add_target", class_id="person"),
        lambda: harness.call_service("drop_target", DropTarget),
        lambda: harness.call_service("follow_target", FollowTarget, id=rng.randrange(50)),
        lambda: harness.set_parameter("target_height", rng.choice([PERSON_HEIGHT, -1.0, "tall"])),
        lambda: harness.set_parameter("device", rng.choice(["cpu", "auto", "abacus"])),
    ]
    rng.choice(requests)()


def run_soak_test(
    minutes: Annotated[float, typer.Option(min=0.1)] = 10.0,
    rate: Annotated[float, typer.Option(min=1, help="Frames per second.")] = 30.0,
    width: Annotated[int, typer.Option(min=160, max=4096, help="Image width in pixels.")] = 640,
) -> None:
    """Stress the tracker node. Exit with 1 on a crash or on memory growth."""
    # A long history's size would follow the frame rate that the machine reaches, and mask a leak.
    with (
        isolate_ros(),
        NodeTestHarness({"target_height": PERSON_HEIGHT, "history": 0.1}) as harness,
    ):
        result = stress_node(harness, 60 * minutes, rate, width)
    print(f"{result.frame_count} frames processed, {result.rejected_count} corrupt ones rejected")
    print(f"{result.request_count} requests, {result.restart_count} camera restarts")
    print(f"Exit code {result.exit_code}")
    print("Memory by quarter, MB:", *(f"{value:.1f}" for value in result.memory_megabytes))
    has_leak = result.memory_megabytes[3] - result.memory_megabytes[1] > MAX_MEMORY_GROWTH
    if has_leak or result.exit_code or not result.is_tracking_at_end or "Traceback" in result.log:
        offset = max(result.log.find("Traceback"), 0) or max(len(result.log) - 2000, 0)
        print(f"FAILED. From the node's log:\n{result.log[offset : offset + 2000]}")
        raise typer.Exit(1)


if __name__ == "__main__":
    run_command(run_soak_test)
