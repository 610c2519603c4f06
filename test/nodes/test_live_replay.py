"""A bag played into the real node, as `ros2 bag play --clock` plays it, beside `evaluate`."""

import numpy as np
from commands import read_csv_rows, run_command
from labelled import write_sequence
from node_helpers import get_box, get_position
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from rosbags.highlevel import AnyReader
from rosgraph_msgs.msg import Clock
from tf2_msgs.msg import TFMessage

from dsnet_tracker.datasets.box_files import read_boxes
from dsnet_tracker.simulation.recording import make_scene_recording
from dsnet_tracker.trackers.registry import DEFAULT_TRACKER


def play_bag(start_harness, bag, box):
    """Return the node's target for each image of the bag, waiting for each result in turn."""
    parameters = {"use_sim_time": True, "initial_box": list(map(float, box))}
    targets = []
    with start_harness(parameters) as harness, AnyReader([bag]) as reader:
        clock = harness.get_publisher("/clock", Clock)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        tf_publishers = {
            "/tf_static": harness.node.create_publisher(TFMessage, "/tf_static", latched),
            "/tf": harness.get_publisher("/tf", TFMessage),
        }
        connections = [each for each in reader.connections if not each.topic.startswith("/truth")]
        for connection, time, data in reader.messages(connections):
            clock.publish(Clock(clock=Time(nanoseconds=time).to_msg()))
            if connection.topic in tf_publishers:
                tf_publishers[connection.topic].publish(bytes(data))
                if not targets:  # TF and the images are separate topics, with no common order
                    harness.wait_for_diagnostics()
                continue
            harness.publish(connection.topic[1:], reader.deserialize(data, connection.msgtype))
            if connection.topic == "/image":
                targets += harness.wait_for_targets(time).targets
    return targets


def test_directory_bag_and_node_give_same_boxes(start_harness, tmp_path):
    truth = write_sequence(tmp_path / "data/walk", 30, hidden=range(12, 17))
    run_command("make-bag", tmp_path / "walk", tmp_path / "data")
    live = [get_box(target) for target in play_bag(start_harness, tmp_path / "walk", truth[0])]
    for source in ("data", "walk"):
        run_command(
            "evaluate",
            tmp_path / source,
            "--output",
            (output_directory := tmp_path / f"from_{source}"),
        )
        np.testing.assert_allclose(
            read_boxes(output_directory / DEFAULT_TRACKER / "walk.txt"), live, atol=1e-4
        )


def test_node_and_evaluate_give_same_poses(start_harness, tmp_path):
    run_command("make-bag", tmp_path / "scene", "--frames", 40)
    run_command("evaluate", tmp_path / "scene", "--output", tmp_path)
    table = read_csv_rows(tmp_path / DEFAULT_TRACKER / "frames/scene.csv")
    live = play_bag(
        start_harness, tmp_path / "scene", next(make_scene_recording(1).frames).true_box
    )
    expected = [[float(row[f"position_{axis}"]) for axis in "xyz"] for row in table]
    np.testing.assert_allclose([get_position(target) for target in live], expected, atol=1e-4)
