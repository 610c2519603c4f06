"""The follower node, alone and in the closed loop, and the detector node."""

import os
import signal
import time
from contextlib import ExitStack

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, TransformStamped, Twist, TwistStamped
from sensor_msgs.msg import LaserScan
from std_srvs.srv import SetBool
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray

from dsnet_tracker.messages.conversion import (
    make_camera_info_message,
    make_header,
    make_image_message,
)
from dsnet_tracker.messages.reports import to_nanoseconds
from dsnet_tracker.simulation.scene import Scene, Thing
from tools.demo import parse_follow_metrics, start_follow_simulation
from tools.node_test_harness import FRAME_ID, WAIT_TIMEOUT


class FollowerClient:
    """A follower node in the harness's namespace, with the commands that it has published."""

    def __init__(self, harness, stack, message_type, parameters):
        topic = message_type.__name__.lower()
        arguments = "-r", f"cmd_vel:={topic}", "-r", "target/pose:=test_pose"
        self.node = stack.enter_context(harness.run_node("follower_node", parameters, *arguments))
        self.harness, self.commands = harness, harness.subscribe(topic, message_type)
        self.frame_id = FRAME_ID
        self._poses = harness.get_publisher("test_pose", PoseStamped)

    def set_enabled(self, is_enabled):
        assert self.harness.call_service("follower/enable", SetBool, data=is_enabled).success

    def publish_pose(self, age=0.0):
        """Publish a target 5 m ahead of the camera, and return its stamp."""
        message, stamp = PoseStamped(), time.time_ns() - round(age * 1e9)
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, 10**9)
        message.header.frame_id, message.pose.position.z = self.frame_id, 5.0
        self._poses.publish(message)
        return stamp

    def wait_for_command(self, condition, publish_input=lambda: None):
        """Publish poses and other input until the last three commands meet `condition`."""
        deadline, twists = time.monotonic() + WAIT_TIMEOUT, []
        self.commands.clear()
        while len(twists) < 3 or not all(map(condition, twists)):
            assert time.monotonic() < deadline and self.node.process.poll() is None, self.node.log
            self.last_stamp = self.publish_pose()
            publish_input()
            time.sleep(0.03)
            twists = [getattr(command, "twist", command) for command in list(self.commands)[-3:]]


def is_driving(twist):
    return twist.linear.x > 0.2


def is_stopped(twist):
    return twist == Twist()


@pytest.fixture
def start_follower(harness):
    with ExitStack() as stack:
        yield lambda *arguments: FollowerClient(harness, stack, *arguments)
    harness.destroy_publishers("test_pose", "scan", "depth", "camera_info")


def test_enable_timeout_stale_poses_and_shutdown(start_follower):
    follower = start_follower(TwistStamped, {"cmd_vel_type": "twist_stamped"})
    for _ in range(10):
        follower.publish_pose()
        time.sleep(0.03)
    assert not follower.commands
    follower.set_enabled(True)
    follower.wait_for_command(is_driving)
    while not (is_stopped(follower.commands[-1].twist) and "max_pose_age" in follower.node.log):
        assert time.time_ns() - follower.last_stamp < WAIT_TIMEOUT * 1e9, follower.node.log
        follower.publish_pose(age=1.0)
        time.sleep(0.03)
    stamps = [to_nanoseconds(c.header.stamp) for c in list(follower.commands) if c.twist.linear.x]
    assert max(stamps) - follower.last_stamp < 0.5e9  # max_pose_age + pose_timeout
    follower.wait_for_command(is_driving)
    follower.set_enabled(False)
    follower.harness.wait_until(lambda: is_stopped(follower.commands[-1].twist))
    follower.set_enabled(True)
    follower.wait_for_command(is_driving)
    assert follower.node.stop() == 0 and "Traceback" not in follower.node.log
    time.sleep(0.5)  # the node has waited for the acknowledgement, but not for the callback
    assert is_stopped(follower.commands[-1].twist)


def test_scan_depth_and_tf(start_follower, harness, monkeypatch):
    monkeypatch.setenv("ROS_DISTRO", "jazzy")
    follower = start_follower(
        Twist, {"sensor_timeout": 1.0, "pose_timeout": 1.0, "max_pose_age": 1.0}
    )
    scans, scene = harness.get_publisher("scan", LaserScan), Scene(160, 120)

    def publish_sensors(scan_range, obstacles):
        scan = LaserScan(range_min=0.1, range_max=9.0, ranges=[scan_range])
        scan.header.stamp = harness.node.get_clock().now().to_msg()
        scans.publish(scan)
        header = make_header(time.time_ns(), FRAME_ID)
        harness.publish("camera_info", make_camera_info_message(scene.camera, header))
        harness.publish("depth", make_image_message(scene.render(obstacles).depth, header))

    follower.set_enabled(True)
    for blocking_input in (0.5, []), (5.0, [Thing(0.6, 0)]), None:
        follower.wait_for_command(is_driving, lambda: publish_sensors(5.0, []))
        follower.wait_for_command(is_stopped, lambda i=blocking_input: i and publish_sensors(*i))
    for reason in "scan shows an obstacle", "depth shows an obstacle", "no usable":
        assert reason in follower.node.log

    facing_left = TransformStamped(child_frame_id=FRAME_ID)
    facing_left.header.frame_id, rotation = "base_link", facing_left.transform.rotation
    rotation.x, rotation.w = -(0.5**0.5), 0.5**0.5
    transforms = harness.get_publisher("/tf", TFMessage)

    def publish_transform():
        facing_left.header.stamp = harness.node.get_clock().now().to_msg()
        transforms.publish(TFMessage(transforms=[facing_left]))
        publish_sensors(5.0, [])

    follower.wait_for_command(lambda twist: twist.angular.z > 1, publish_transform)
    follower.frame_id = facing_left.child_frame_id = "camera_link"
    rotation.x, rotation.w = 0.0, 1.0
    follower.wait_for_command(
        lambda twist: is_stopped(twist) and "has z up" in follower.node.log, publish_transform
    )


def test_two_minute_closed_loop(start_harness):
    parameters = {"seed": 0, "width": 320, "real_time_factor": 100.0}
    with start_follow_simulation(parameters) as nodes:
        assert nodes["simulator"].process.wait(600) == 0, nodes["simulator"].log
        metrics = parse_follow_metrics(nodes["simulator"].log)
        assert not any("Traceback" in node.log for node in nodes.values())
    assert metrics.min_clearance > 0 and metrics.wrong_person_frames == 0, metrics
    assert metrics.in_tolerance_fraction >= 0.9, metrics
    assert metrics.recovery_count >= 0.9 * metrics.occlusion_count > 0, metrics


def test_robot_stops_when_tracker_is_killed(start_harness):
    with start_follow_simulation({"width": 320, "real_time_factor": 100.0}) as nodes:

        def wait_for_log(text):
            deadline = time.monotonic() + 120
            while text not in nodes["simulator"].log:
                assert time.monotonic() < deadline, nodes["simulator"].log
                for name in "simulator", "follower":
                    nodes[name].check_running()
                time.sleep(0.02)
            return nodes["simulator"].log.partition(text)[2]

        assert "speed 1." in wait_for_log(" 6.0 s:").splitlines()[0]
        nodes["tracker"].process.send_signal(signal.SIGKILL)
        assert "speed 0.00 m/s, no pose" in wait_for_log(" 10.0 s:").splitlines()[0]


def test_detector_stamps_detections_and_selects_person(start_harness, detector_model, shared_data):
    video = cv2.VideoCapture(str(shared_data / "rgbd_people/color.mp4"))
    video.set(cv2.CAP_PROP_POS_FRAMES, 199)
    image, stamp = video.read()[1], 5 * 10**9
    parameters = {"model": detector_model, "max_input_size": 320}
    with (
        start_harness({"initial_class": "person"}) as harness,
        harness.run_node("detector_node", parameters) as detector,
    ):
        detections = harness.subscribe("detections", Detection2DArray)
        harness.wait_until(lambda: harness.process_frame(image, stamp).targets)
        (target,) = harness.process_frame(image, stamp + 1).targets
        assert to_nanoseconds(harness.wait_until(lambda: detections)[0].header.stamp) == stamp
        assert os.getpriority(os.PRIO_PROCESS, detector.process.pid) >= 10
    # The person in the middle, not the nearer ones who are half out of the image.
    assert np.allclose([target.box.x, target.box.height], [261, 325], atol=30)
