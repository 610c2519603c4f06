"""TF input, and the topics in the fixed frame."""

import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped
from nav_msgs.msg import Odometry
from node_helpers import SCENE, get_next_stamp, start_target, to_array
from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

from dsnet_tracker.messages.conversion import make_scene_tf_messages, serialize
from dsnet_tracker.messages.reports import to_nanoseconds
from dsnet_tracker.simulation.odometry import compute_camera_pose
from dsnet_tracker.simulation.scene import Thing, Viewpoint
from tools.node_process import NodeProcess
from tools.node_test_harness import FRAME_ID

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
POSITION = 4, 0.5, 0.85


def test_fixed_frame_topics_follow_tf(harness):
    odometry = harness.subscribe("target/odometry", Odometry)
    predictions = harness.subscribe("target/prediction", PoseWithCovarianceStamped)
    poses = harness.subscribe("target/pose", PoseStamped)
    start_target(harness)
    assert "no current TF" in harness.wait_for_diagnostics()["fixed_frame"]
    publishers = {
        "/tf_static": harness.node.create_publisher(TFMessage, "/tf_static", LATCHED),
        "/tf": harness.get_publisher("/tf", TFMessage),
    }

    def track_from(viewpoint, is_black=False):
        stamp, rendered = get_next_stamp(), SCENE.render([Thing(*POSITION[:2])], viewpoint)
        messages = make_scene_tf_messages(stamp, FRAME_ID, compute_camera_pose(viewpoint))
        for topic, message in messages.items():
            publishers[topic].publish(serialize(message))
        harness.process_frame(rendered.image * (not is_black), stamp, depth=rendered.depth)
        return stamp

    harness.wait_until(lambda: track_from(Viewpoint()) and odometry)
    for index in range(1, 16):
        stamp = track_from(viewpoint := Viewpoint(index / 30, 0, 0.5 * index / 30))
    harness.wait_until(lambda: to_nanoseconds(odometry[-1].header.stamp) == stamp)
    assert harness.wait_for_diagnostics()["fixed_frame"] == odometry[-1].header.frame_id == "odom"
    assert to_array(odometry[-1].pose.pose.position) == pytest.approx(POSITION, abs=0.1)
    assert np.linalg.norm(to_array(odometry[-1].twist.twist.linear)) < 0.3
    assert not predictions
    for _ in range(8):
        stamp = track_from(viewpoint, is_black=True)
    harness.wait_until(
        lambda: predictions and to_nanoseconds(predictions[-1].header.stamp) == stamp
    )
    assert to_array(predictions[-1].pose.pose.position) == pytest.approx(POSITION, abs=0.2)
    assert predictions[-1].pose.covariance[0] > predictions[0].pose.covariance[0]
    assert to_nanoseconds(poses[-1].header.stamp) < to_nanoseconds(predictions[0].header.stamp)
    last_seen = []
    harness.node.create_subscription(PoseStamped, "target/last_seen", last_seen.append, LATCHED)
    harness.wait_until(lambda: last_seen)
    assert last_seen[0].header == odometry[-1].header
    assert last_seen[0].pose.position == odometry[-1].pose.pose.position


def test_camera_node_publishes_odometry_of_moving_camera(harness):
    parameters = {"moving_camera": True, "width": 160, "height": 120, "frame_id": "scene_optical"}
    with NodeProcess("camera_node", parameters, "-r", f"__ns:={harness.namespace}"):
        harness.wait_until(
            lambda: harness.targets and harness.targets[-1].header.frame_id == "scene_optical"
        )
        harness.wait_until(lambda: harness.wait_for_diagnostics()["fixed_frame"] == "odom")
