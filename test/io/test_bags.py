import dataclasses

import numpy as np
import pytest
from bag_files import (
    generate_image_entries,
    make_depth_message,
    make_header,
    read_pixel_values,
    write_bag,
)
from camera_messages import make_compressed_message
from video_streams import encode_packets, get_frame_index, make_packet_message

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.geometry.camera import Camera
from dsnet_tracker.geometry.transforms import Transform
from dsnet_tracker.io.bag_topics import Topics, describe_topics
from dsnet_tracker.io.bags import open_bag
from dsnet_tracker.io.message_definitions import COMPRESSED_VIDEO_TYPE, FFMPEG_PACKET_TYPE
from dsnet_tracker.messages import conversion

CAMERA = Camera((64, 48), (50.0, 50.0), (32.0, 24.0))


def make_point_message(index, frame_id):
    point = conversion.make_message("geometry_msgs/msg/Point", 0, 0, index)
    header = make_header(index, frame_id, 8)
    return conversion.make_message("geometry_msgs/msg/PointStamped", header, point)


def make_compressed_depth(pixels, suffix, format_name):
    message = make_compressed_message(pixels, suffix, format_name)
    return dataclasses.replace(message, header=make_header(0))


@pytest.mark.parametrize("delay_ms", [-250, 0, 350])
def test_depth_and_calibration_match_image_for_any_receive_delay(tmp_path, delay_ms):
    indices = range(3, 30)
    entries = [
        *generate_image_entries(indices),
        *(("/cam/aligned", 100 * n + delay_ms, make_depth_message(n)) for n in indices if n != 7),
        ("/cam/unaligned", 0, make_depth_message(0, "infrared")),
        ("/cam/camera_info", 420, conversion.make_camera_info_message(CAMERA, make_header(4))),
    ]
    bag = write_bag(tmp_path / "run", sorted(entries, key=lambda entry: entry[1]))
    with open_bag(bag) as (recording, topics):
        frames = list(recording.frames)
    assert list(topics.values()) == ["/cam/image", "/cam/camera_info", "/cam/aligned"]
    depths = [frame.load_depth and frame.load_depth()[0, 0] for frame in frames]
    assert depths == [n if n != 7 else None for n in indices]
    assert {frame.camera.focal for frame in frames} == {CAMERA.focal}


def test_stopped_depth_is_not_reused_when_all_stamps_are_zero(tmp_path):
    depth_entries = [("/depth", 100 * n + 5, make_depth_message(n)) for n in range(2)]
    entries = [*generate_image_entries(range(4)), *depth_entries]
    for _, _, message in entries:
        message.header = conversion.make_header(0, "color")
    with open_bag(write_bag(tmp_path / "run", entries)) as (recording, _):
        depths = [frame.load_depth and frame.load_depth()[0, 0] for frame in recording.frames]
    assert depths == [0, 1, None, None]


@pytest.mark.parametrize("first_index", range(3))
def test_best_depth_transport_is_selected_and_printed(tmp_path, first_index):
    depth = np.full((48, 64), 8000, np.uint16)
    raw = conversion.make_image_message(depth, make_header(0))
    depth_messages = [
        ("/depth/raw", dataclasses.replace(raw, encoding="mono16")),
        (
            "/depth/raw/compressedDepth",
            make_compressed_depth(depth, ".png", "16UC1; compressedDepth"),
        ),
        ("/depth/raw/compressed", make_compressed_depth(depth.astype("u1"), ".jpg", "16UC1; jpeg")),
    ][first_index:]
    entries = [*generate_image_entries([0]), *((t, 0, message) for t, message in depth_messages)]
    bag, warnings = write_bag(tmp_path / "run", entries), []
    with open_bag(bag, warn=warnings.append, depth_unit=0.00025) as (recording, topics):
        loaded = next(recording.frames).load_depth()
    assert describe_topics(topics).endswith(f"camera_info none, depth {depth_messages[0][0]}")
    if first_index == 2:
        assert loaded is None and "compressedDepth or zstd transport" in warnings[0]
    else:
        assert loaded == pytest.approx(2) and not warnings


@pytest.mark.parametrize("message_type", [FFMPEG_PACKET_TYPE, COMPRESSED_VIDEO_TYPE])
def test_video_packets_start_at_first_key_frame(tmp_path, message_type):
    messages = [
        make_packet_message(p, "h264", message_type) for p in encode_packets("libx264", 25, 2)
    ]
    entries = [("/cam/image/ffmpeg", 100 * n, message) for n, message in enumerate(messages)][4:]
    entries.append(
        ("/cam/camera_info", 0, conversion.make_camera_info_message(CAMERA, make_header(0)))
    )
    with open_bag(write_bag(tmp_path / "run", entries)) as (recording, _):
        frames = list(recording.frames)
    assert [get_frame_index(frame.load_image()) for frame in frames] == list(range(10, 25))
    assert (recording.frame_count, frames[0].stamp, frames[0].camera.size) == (15, 2e9, (64, 48))


def test_true_position_in_other_frame_raises_without_tf(tmp_path):
    entries = [
        *generate_image_entries(range(3)),
        ("/local", 300, make_point_message(1, "color")),
        ("/map", 300, make_point_message(1, "map")),
    ]
    bag = write_bag(tmp_path / "run", entries)
    with open_bag(bag, Topics(pose="/local")) as (recording, _):
        assert [frame.true_position for frame in recording.frames] == [None, (0, 0, 1), None]
    with pytest.raises(InputError, match="in frame 'map', not in the image's, 'color'"):
        read_pixel_values(bag, pose="/map")
    with pytest.raises(InputError, match=r"on /missing; such topics here: /local, /map"):
        read_pixel_values(bag, pose="/missing")


def test_tf_gives_camera_pose_and_true_position(tmp_path):
    def make_tf_entry(topic, index, parent, child, x):
        facing_left = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])  # an optical frame
        transform = Transform(facing_left if child == "color" else np.eye(3), np.array([x, 0, 0.0]))
        message = conversion.make_tf_message(make_header(index, parent, 50), child, transform)
        return topic, 100 * index + 80, message

    entries = [
        make_tf_entry("/tf_static", 0, "base_link", "color", 0.5),
        make_tf_entry("/tf_static", 0, "odom", "marker", 10),
        make_tf_entry("/other_robot/tf_static", 0, "base_link", "color", 99),
        *(make_tf_entry("/tf", n, "odom", "base_link", n + 0.5) for n in range(4)),
        *generate_image_entries([1, 2, 3, 20]),
        ("/mocap", 200, make_point_message(2, "odom")),
    ]
    bag, warnings = write_bag(tmp_path / "run", entries), []
    with open_bag(bag, truth_frame="marker") as (recording, _):
        *frames, frame_after_tf = recording.frames
    assert [frame.camera_pose.transform.translation[0] for frame in frames] == [1.5, 2.5, 3.5]
    assert [frame.true_position[0] for frame in frames] == pytest.approx([8.5, 7.5, 6.5])
    assert frame_after_tf.true_position is None
    with open_bag(bag, Topics(pose="/mocap")) as (recording, _):
        first, second, *_ = (frame.true_position for frame in recording.frames)
    assert first is None and second == pytest.approx((-2.5, -2, 0))
    with open_bag(bag, warn=warnings.append, truth_frame="typo") as (recording, _):
        assert not any(frame.true_position for frame in recording.frames)
    assert warnings == [
        "no true position could be transformed: TF does not connect 'typo' to 'color'"
    ]
