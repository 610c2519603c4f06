"""Lifecycle, parameters, time and exit."""

import re
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from camera_messages import make_raw_message
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from node_helpers import (
    SCENE,
    VIEW,
    get_box,
    get_next_stamp,
    start_target,
    track_view,
    wait_for_log,
)
from rcl_interfaces.srv import DescribeParameters, GetParameters
from rclpy.qos import ReliabilityPolicy
from rclpy.time import Time
from rosgraph_msgs.msg import Clock

from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.messages.reports import to_nanoseconds
from dsnet_tracker.nodes.settings import AllSettings, NodeSettings
from dsnet_tracker.simulation.scene import Thing
from dsnet_tracker.trackers.registry import DEFAULT_TRACKER, TRACKERS
from tools.node_process import NodeProcess

ROOT = Path(__file__).parents[2]


def change_state(harness, label):
    return harness.call_service(
        "tracker/change_state", ChangeState, transition=Transition(label=label)
    ).success


def test_every_parameter_is_described(harness):
    names = [entry.name for entry in AllSettings().list_entries()]
    described = harness.call_service(
        "tracker/describe_parameters", DescribeParameters, names=names
    ).descriptors
    assert [each.name for each in described if each.description] == names
    table = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/node.md").read_text("utf-8"), re.M)
    assert set(NodeSettings.model_fields) <= set(table)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("target_height", -1.0, "greater than or equal to 0"),
        ("target_height", "tall", "valid number"),
        ("frame_timeout", float("nan"), "finite"),
        ("tracker", "csrt", DEFAULT_TRACKER),
        ("device", "cuda:99", "cuda"),
        ("weights", "/no/such.safetensors", "such.safetensors"),
        ("initial_box", [1.0, 2.0, 3.0, 4.0], "read-only"),
    ],
)
def test_invalid_parameter_is_rejected_and_previous_value_kept(harness, name, value, cause):
    start_target(harness)
    before = harness.call_service("tracker/get_parameters", GetParameters, names=[name]).values
    result = harness.set_parameter(name, value)
    assert not result.successful and cause in result.reason
    assert (
        harness.call_service("tracker/get_parameters", GetParameters, names=[name]).values == before
    )
    assert track_view(harness)[0].has_pose


def test_switching_tracker_keeps_target(harness):
    target_id = start_target(harness)
    changes = [("device", "cpu"), *(("tracker", name) for name in reversed(TRACKERS))]
    for step, (name, value) in enumerate(changes, 1):
        assert harness.set_parameter(name, value).successful
        view = SCENE.render([Thing(4, 0.5 - step / 20)])
        (target,) = track_view(harness, view)
        assert (target.id, target.state) == (target_id, target.TRACKING)
        assert compute_iou(get_box(target), view.box) > 0.7
        assert harness.wait_for_diagnostics()[name] == value


def test_frame_queued_during_stall_is_dropped(harness):
    start_target(harness)
    harness.set_parameter("max_frame_age", 0.5)
    before = int(harness.wait_for_diagnostics()["frames_dropped"])
    harness.tracker.process.send_signal(signal.SIGSTOP)
    try:
        harness.publish_frame(VIEW.image[:48, :64], stamp := get_next_stamp())
        time.sleep(1)
    finally:
        harness.tracker.process.send_signal(signal.SIGCONT)
    harness.wait_until(lambda: int(harness.wait_for_diagnostics()["frames_dropped"]) > before)
    assert stamp not in [to_nanoseconds(message.header.stamp) for message in harness.targets]


def test_lifecycle_transitions_apply_initial_box_once(start_harness):
    with start_harness({"autostart": False, "initial_box": VIEW.box}) as harness:
        assert (
            harness.call_service("tracker/get_state", GetState).current_state.label
            == "unconfigured"
        )
        assert harness.set_parameter("device", "abacus").successful and not change_state(
            harness, "configure"
        )
        wait_for_log(harness, "abacus")
        assert harness.set_parameter("device", "cpu").successful and change_state(
            harness, "configure"
        )
        assert "not active" in harness.select_target("add_target", VIEW.box).message
        assert change_state(harness, "activate")
        (target,) = track_view(harness)
        target_id = target.id
        assert change_state(harness, "deactivate")
        harness.wait_until(lambda: [target.state for target in harness.targets[-1].targets] == [0])
        harness.destroy_publishers("image", "camera_info")
        assert change_state(harness, "activate") and track_view(harness)[0].id == target_id
        harness.destroy_publishers("image", "camera_info")
        assert all(
            change_state(harness, label)
            for label in ("deactivate", "cleanup", "configure", "activate")
        )
        assert not track_view(harness)
        assert change_state(harness, "shutdown") and harness.tracker.stop() == 0


def test_simulated_time_qos_overrides_and_double_interrupt(start_harness):
    parameters = {
        "use_sim_time": True,
        "initial_box": [round(v) for v in VIEW.box],
        "target_hight": 2,
    }
    parameters["qos_overrides./cam/image_rect.subscription.reliability"] = "best_effort"
    arguments = "-r", "image:=/cam/image_rect", "--params-file", str(ROOT / "config/tracker.yaml")
    with start_harness(parameters, *arguments) as harness:
        clock = harness.node.create_publisher(Clock, "/clock", 1)
        harness.publish(
            "/cam/image_rect", make_raw_message(VIEW.image, "bgr8", stamp := get_next_stamp())
        )
        (reader,) = harness.node.get_subscriptions_info_by_topic("/cam/image_rect")
        assert reader.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
        assert (
            wait_for_log(harness, "unknown parameter")
            == wait_for_log(harness, "'target_hight'")
            == 1
        )
        assert compute_iou(get_box(*harness.wait_for_targets(stamp).targets), VIEW.box) > 0.9
        harness.set_parameter("frame_timeout", 0.1)

        def get_targets_at(seconds):
            def report():
                clock.publish(Clock(clock=Time(seconds=seconds).to_msg()))
                return harness.targets[-1].header.stamp.sec == seconds

            harness.wait_until(report)
            return harness.targets[-1].targets

        assert get_targets_at(500) and get_targets_at(529) and not get_targets_at(531)
        harness.tracker.process.send_signal(signal.SIGINT)
        assert harness.tracker.stop() == 0 and "Traceback" not in harness.tracker.log


def test_invalid_initial_box_is_logged_and_node_continues(start_harness):
    with start_harness({"initial_box": [900.0, 0.0, 9.0, 9.0]}) as harness:
        assert "no image has arrived" in harness.select_target("add_target", VIEW.box).message
        assert not harness.process_frame(np.zeros((48, 64), np.uint8), get_next_stamp()).targets
        wait_for_log(harness, "lies wholly outside the 64×48 image")
        assert start_target(harness) == 1


@pytest.mark.parametrize(
    ("program", "parameters", "cause"),
    [
        ("tracker_node", {"target_height": -2}, "target_height"),
        ("tracker_node", {"weights": "missing.safetensors"}, "missing.safetensors"),
        ("camera_node", {"source": "missing.mp4"}, "missing.mp4"),
    ],
)
def test_startup_failure_prints_one_line_and_exits_with_1(
    start_harness, program, parameters, cause
):
    with NodeProcess(program, parameters) as node:
        assert node.process.wait(120) == 1
        (line,) = node.log.splitlines()
        assert cause in line
