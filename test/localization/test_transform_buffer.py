import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.geometry.transforms import Transform
from dsnet_tracker.localization import transform_buffer
from dsnet_tracker.localization.transform_buffer import TransformBuffer, TransformUnavailableError
from dsnet_tracker.messages.conversion import deserialize, make_scene_tf_messages, serialize
from dsnet_tracker.simulation.odometry import compute_camera_pose
from dsnet_tracker.simulation.scene import Viewpoint

IDENTITY = (0, 0, 0), (0, 0, 0, 1)


def get_viewpoint(seconds):
    return Viewpoint(seconds, -0.5 * seconds, 0.8 * seconds)


def make_buffer(sample_times):
    buffer = TransformBuffer()
    for seconds in sample_times:
        pose = compute_camera_pose(get_viewpoint(seconds))
        for topic, message in make_scene_tf_messages(round(seconds * 1e9), "optical", pose).items():
            buffer.add_message(
                deserialize(serialize(message), message.__msgtype__), topic == "/tf_static"
            )
    return buffer


@pytest.mark.parametrize("seconds", [2.96, 3.0, 3.51, 3.93, 4.98, 5.07])
def test_lookup_interpolates_and_extrapolates_unordered_samples(seconds):
    buffer = make_buffer(np.linspace(3, 5, 41)[np.arange(41) ^ (np.arange(41) < 40)])
    pose = buffer.lookup_camera_pose("/odom", "/optical", round(seconds * 1e9))
    expected = compute_camera_pose(get_viewpoint(seconds)).transform
    assert pose.is_fixed and pose.frame_id == "odom" and pose.up == pytest.approx((0, -1, 0))
    assert pose.transform.rotation == pytest.approx(expected.rotation, abs=1e-6)
    assert pose.transform.translation == pytest.approx(expected.translation, abs=1e-6)


@pytest.mark.parametrize("seconds", [0, 0.5, 2.5, 4.3])
def test_stale_odometry_gives_only_up_direction(seconds):
    buffer, stamp = make_buffer([1, 1.1, 4, 4.1]), round(seconds * 1e9)
    with pytest.raises(TransformUnavailableError, match="'odom' to 'base_link' near stamp"):
        buffer.lookup_transform("odom", "optical", stamp)
    pose = buffer.lookup_camera_pose("odom", "optical", stamp)
    assert (pose.frame_id, pose.is_fixed) == ("base_link", False)


def test_clock_reset_discards_old_samples():
    buffer = make_buffer([8, 8.1, 1, 1.1])
    assert buffer.lookup_camera_pose("odom", "optical", 10**9).is_fixed
    assert not buffer.lookup_camera_pose("odom", "optical", 8 * 10**9).is_fixed


def test_body_frame_is_not_used_as_optical_frame():
    buffer = make_buffer([1, 1.1])
    for frame in "camera_link", "zenith_optical_frame":
        buffer.add_transform("base_link", frame, 0, *IDENTITY, is_static=True)
    assert buffer.lookup_camera_pose("odom", "camera_link", 10**9) is None
    assert buffer.lookup_camera_pose("odom", "zenith_optical_frame", 10**9).is_fixed


def test_disconnected_and_cyclic_frames_give_no_pose():
    buffer = TransformBuffer()
    buffer.add_transform("optical", "target", 1, *IDENTITY)
    buffer.add_transform("target", "optical", 1, *IDENTITY)
    assert buffer.lookup_camera_pose("odom", "optical", 1) is None


@pytest.mark.parametrize(
    ("child", "translation", "quaternion", "cause"),
    [
        ("a", *IDENTITY, "different"),
        ("b", (math.nan, 0, 0), IDENTITY[1], "finite"),
        ("b", IDENTITY[0], (0, 0, 0, 0), "unit length"),
    ],
)
def test_invalid_transform_raises(child, translation, quaternion, cause):
    with pytest.raises(InputError, match=cause):
        TransformBuffer().add_transform("a", child, 1, translation, quaternion)


def test_frame_limit_evicts_oldest_dynamic_frame(monkeypatch):
    monkeypatch.setattr(transform_buffer, "MAX_FRAMES", 3)
    buffer = TransformBuffer()
    for index in range(5):
        buffer.add_transform("root", f"frame{index}", 1, *IDENTITY, is_static=index == 0)
    assert buffer.lookup_transform("frame0", "frame4", 1).translation == pytest.approx(0)
    with pytest.raises(TransformUnavailableError, match="does not connect"):
        buffer.lookup_transform("root", "frame1", 1)


@settings(derandomize=True, max_examples=20, deadline=None)
@given(st.integers(0, 2**32))
def test_lookup_between_branches_composes_transforms(seed):
    rng, buffer, poses = np.random.default_rng(seed), TransformBuffer(), {}
    for parent, child in ("root", "a"), ("a", "b"), ("root", "c"):
        quaternion, translation = rng.normal(size=4), rng.normal(size=3)
        quaternion /= np.linalg.norm(quaternion)
        buffer.add_transform(parent, child, 0, translation, quaternion, is_static=True)
        poses[child] = Transform.from_quaternion(quaternion, translation)
    point = rng.normal(size=3)
    in_c = buffer.lookup_transform("c", "b", 5).transform_points(point)
    expected = poses["a"].transform_points(poses["b"].transform_points(point))
    assert poses["c"].transform_points(in_c) == pytest.approx(expected)
