import numpy as np
import pytest
from commands import run_command
from rosbags.interfaces import QosDurability
from rosbags.rosbag2 import Reader

from dsnet_tracker.io.bags import open_bag
from dsnet_tracker.simulation.recording import make_scene_recording


@pytest.mark.parametrize("options", [[], ["--sqlite"]])
def test_moving_camera_pose_round_trips_through_tf(tmp_path, options):
    run_command("make-bag", tmp_path / "bag", "--moving-camera", "--frames", 3, *options)
    expected_frames = make_scene_recording(3, moving_camera=True).frames
    with open_bag(tmp_path / "bag") as (recording, _):
        for frame, expected in zip(recording.frames, expected_frames, strict=True):
            actual_pose, expected_pose = frame.camera_pose.transform, expected.camera_pose.transform
            np.testing.assert_allclose(actual_pose.rotation, expected_pose.rotation, atol=1e-9)
            np.testing.assert_allclose(
                actual_pose.translation, expected_pose.translation, atol=1e-9
            )
    with Reader(tmp_path / "bag") as reader:
        (connection,) = reader.topics["/tf_static"].connections
        (qos,) = connection.ext.offered_qos_profiles
        assert (connection.msgcount, qos.durability) == (1, QosDurability.TRANSIENT_LOCAL)
