"""The demos: real nodes on the built-in scene, with printed results and an annotated video."""

import json
import math
import re
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from geometry_msgs.msg import PointStamped
from sensor_msgs.msg import Image

from dsnet_tracker.io.encodings import decode_image
from dsnet_tracker.io.video import DEFAULT_FRAME_RATE
from dsnet_tracker.io.video_writer import open_video_writer
from dsnet_tracker.messages.conversion import STATE_CODES
from dsnet_tracker.messages.reports import to_nanoseconds
from dsnet_tracker.nodes.simulator_node import COMMAND_TOPIC, find_unused_path
from dsnet_tracker.simulation.follow_metrics import DISTANCE_TOLERANCE, FollowMetrics
from dsnet_tracker.simulation.scene import PERSON_HEIGHT, Scene, demo_things
from tools.node_process import NodeProcess, isolate_ros, run_command
from tools.node_test_harness import NodeTestHarness

_STATE_NAMES = {code: state.name for state, code in STATE_CODES.items()}


def run_demo(
    follow: Annotated[bool, typer.Option(help="Let a simulated robot follow the target.")] = False,
    seconds: Annotated[
        float | None, typer.Option(min=0.1, help="Duration. Default: 20, or 40 with --follow.")
    ] = None,
    output: Annotated[Path, typer.Option(help="Directory for the video.")] = Path("output"),
    seed: Annotated[int, typer.Option(min=0, help="With --follow: selects the course.")] = 0,
    depth: Annotated[bool, typer.Option(help="With --follow: the camera has depth.")] = True,
) -> None:
    """Run the nodes on the built-in scene, print their results and write a video."""
    path = find_unused_path(output / ("follow.mp4" if follow else "demo.mp4"))
    with isolate_ros():
        if follow:
            _run_follow_demo(
                {"duration": seconds or 40.0, "seed": seed, "depth": depth, "video": str(path)}
            )
        else:
            _run_tracking_demo(seconds or 20.0, path)
    if path.exists():
        print(f"Wrote {path}")


@contextmanager
def start_follow_simulation(parameters: Mapping[str, Any]) -> Iterator[dict[str, NodeProcess]]:
    """Start the nodes of `follow.launch.xml simulation:=true`, given the simulator's parameters."""
    tracker_parameters = {"initial_class": "person", "target_height": PERSON_HEIGHT}
    node_parameters = {
        "tracker": {"use_sim_time": True, **tracker_parameters},
        "follower": {"use_sim_time": True, "cmd_vel_type": "twist_stamped"},
        "simulator": parameters,
    }
    with ExitStack() as stack:
        yield {
            name: stack.enter_context(
                NodeProcess(f"{name}_node", values, "-r", f"cmd_vel:={COMMAND_TOPIC}")
            )
            for name, values in node_parameters.items()
        }


def parse_follow_metrics(simulator_log: str) -> FollowMetrics:
    return FollowMetrics(**json.loads(re.findall(r"result: (.*)", simulator_log)[0]))


def _run_follow_demo(parameters: Mapping[str, Any]) -> None:
    print("Starting the simulator, tracker and follower nodes", flush=True)
    with start_follow_simulation(parameters) as nodes, suppress(KeyboardInterrupt):
        simulator, printed_count = nodes["simulator"], 0
        while simulator.process.poll() != 0:
            for node in nodes.values():
                node.check_running()
            with suppress(subprocess.TimeoutExpired):
                simulator.process.wait(0.5)
            lines = re.findall(r"\[simulator\]: ( *[\d.]+ s: .*)\n", simulator.log)
            for line in lines[printed_count:]:
                print(line, flush=True)
            printed_count = len(lines)
        metrics = parse_follow_metrics(simulator.log)
        print(
            f"Within {DISTANCE_TOLERANCE} m of the set distance: "
            f"{metrics.in_tolerance_fraction:.0%} of the time\n"
            f"Least clearance: {metrics.min_clearance:.2f} m\n"
            f"Frames on a wrong person: {metrics.wrong_person_frames}\n"
            f"Occlusions recovered: {metrics.recovery_count} of {metrics.occlusion_count}"
        )


def _run_tracking_demo(duration: float, video_path: Path) -> None:
    parameters = {"initial_box": Scene().render(demo_things(0)).box, "target_height": PERSON_HEIGHT}
    print("Starting the tracker node and the camera node", flush=True)
    with NodeTestHarness(parameters) as harness:
        images = harness.subscribe("debug_image", Image, max_count=100)
        true_positions = harness.subscribe("true_position", PointStamped, wait=False)
        harness.enter_context(harness.run_node("camera_node", {}))
        harness.wait_until(lambda: images, "the first image")
        first_stamp, elapsed, next_print_time = to_nanoseconds(images[0].header.stamp), 0.0, 0.0
        print(" time  state      confidence  position x, y, z (m)   error (m)")
        with (
            open_video_writer(video_path, DEFAULT_FRAME_RATE) as write_frame,
            suppress(KeyboardInterrupt),
        ):
            while elapsed < duration:
                image = harness.wait_until(lambda: images, "an image").popleft()
                write_frame(decode_image(image))
                stamp = to_nanoseconds(image.header.stamp)
                if (elapsed := (stamp - first_stamp) / 1e9) >= next_print_time:
                    next_print_time = elapsed + 0.49
                    truth = [p.point for p in list(true_positions) if p.header == image.header]
                    for target in harness.wait_for_targets(stamp).targets:
                        print(f"{elapsed:5.1f}  {_format_target(target, truth)}", flush=True)


def _format_target(target: Any, true_points: list[Any]) -> str:
    text = f"{_STATE_NAMES[target.state]:<9}  {target.confidence:10.2f}  "
    if not target.has_pose:
        return text + (target.note or "no pose")
    point = target.pose.pose.position
    position = point.x, point.y, point.z
    errors = [f"{math.dist(position, (p.x, p.y, p.z)):11.2f}" for p in true_points]
    return text + "{:6.2f} {:6.2f} {:6.2f} ".format(*position) + "".join(errors)


if __name__ == "__main__":
    run_command(run_demo)
