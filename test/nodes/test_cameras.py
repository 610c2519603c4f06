"""Inputs that break other camera nodes."""

import dataclasses
import time

import cv2
import numpy as np
import pytest
from camera_messages import (
    COLOR_ENCODINGS,
    GRAY_ENCODINGS,
    make_compressed_message,
    make_raw_message,
)
from diagnostic_msgs.msg import DiagnosticStatus
from dsnet_tracker.msg import Target
from node_helpers import (
    SCENE,
    VIEW,
    get_box,
    get_next_stamp,
    get_position,
    start_target,
    to_array,
    track_view,
    wait_for_log,
)
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image
from video_streams import encode_packets, make_packet_message

from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.io.encodings import decode_image
from dsnet_tracker.messages.conversion import (
    make_camera_info_message,
    make_header,
    make_image_message,
    make_message,
    serialize,
)
from dsnet_tracker.messages.reports import to_nanoseconds
from dsnet_tracker.simulation.scene import Scene, Thing
from tools.node_test_harness import FRAME_ID


def process_message(harness, message):
    harness.publish("image", message)
    return harness.wait_for_targets(to_nanoseconds(message.header.stamp)).targets


def is_on_target(target, view=VIEW):
    return target.state == target.TRACKING and compute_iou(get_box(target), view.box) > 0.7


def publish_camera_info(harness, camera=SCENE.camera, **changes):
    info = make_camera_info_message(camera, make_header(0, FRAME_ID))
    harness.publish("camera_info", dataclasses.replace(info, **changes))


def test_missing_camera_info_gives_boxes_and_logs_cause(start_harness):
    with start_harness({"initial_box": VIEW.box, "target_height": 1.7}) as harness:
        (target,) = track_view(harness, camera=None)
        assert is_on_target(target) and not (target.has_pose or target.has_bearing)
        wait_for_log(harness, f"no usable CameraInfo on {harness.namespace}/camera_info")
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        latched_publisher = harness.node.create_publisher(CameraInfo, "camera_info", latched)
        latched_publisher.publish(
            serialize(make_camera_info_message(SCENE.camera, make_header(0, FRAME_ID)))
        )
        harness.wait_until(lambda: track_view(harness, camera=None)[0].has_pose)
        publish_camera_info(harness, k=np.zeros(9), p=np.zeros(12))
        harness.wait_until(lambda: not track_view(harness, camera=None)[0].has_pose)
        assert is_on_target(track_view(harness, camera=None)[0])
        wait_for_log(harness, "CameraInfo is all zeros")


def test_every_color_encoding_is_decoded_and_tracked(harness):
    debug_images = harness.subscribe("debug_image", Image, max_count=1)
    start_target(harness)
    harness.wait_until(lambda: track_view(harness) and debug_images)
    x, y = (int(value) for value in VIEW.box.center)
    bag = slice(y - 62, y - 56), slice(x - 4, x + 4)
    for index, encoding in enumerate(COLOR_ENCODINGS):
        layout = {"padding": 8 * (index % 3), "big_endian": bool(index % 4)}
        message = make_raw_message(VIEW.image, encoding, stamp := get_next_stamp(), **layout)
        assert is_on_target(*process_message(harness, message)), encoding
        harness.wait_until(
            lambda stamp=stamp: to_nanoseconds(debug_images[0].header.stamp) == stamp
        )
        colour = decode_image(debug_images[0])[bag].mean(axis=(0, 1))
        assert colour == pytest.approx(VIEW.image[bag].mean(axis=(0, 1)), abs=12), encoding


@pytest.mark.parametrize(
    ("encoding", "bits"), [*((name, 16) for name in GRAY_ENCODINGS), ("mono16", 10), ("mono16", 12)]
)
def test_grayscale_encodings_are_tracked(harness, encoding, bits):
    process_message(harness, make_raw_message(VIEW.image, encoding, get_next_stamp(), bits=bits))
    harness.select_target("replace_target", VIEW.box)
    for step in range(1, 5):
        view = SCENE.render([Thing(4, 0.5 + step / 15)])
        assert is_on_target(
            *process_message(
                harness, make_raw_message(view.image, encoding, get_next_stamp(), bits=bits)
            ),
            view,
        )


def test_invalid_frames_are_skipped_counted_and_logged_once(harness):
    start_target(harness)
    before, good = (
        int(harness.wait_for_diagnostics()["frames_rejected"]),
        make_raw_message(VIEW.image, "bgr8"),
    )
    faults = {
        "its rows need": {"data": good.data[:999]},
        "unknown image encoding 'h265'": {"encoding": "h265"},
        "larger than 8K": {"width": 20000},
    }
    for cause, change in faults.items():
        harness.publish("image", dataclasses.replace(good, **change))
        wait_for_log(harness, cause)
    harness.publish("image", dataclasses.replace(good, encoding="h265"))
    harness.wait_until(lambda: int(harness.wait_for_diagnostics()["frames_rejected"]) == before + 4)
    assert wait_for_log(harness, "h265") == 1
    assert is_on_target(*track_view(harness))


def test_compressed_images_need_no_parameter(harness):
    start_target(harness)
    harness.destroy_publishers("image")
    try:
        for suffix, stated in (".jpg", "jpeg"), (".jpg", ""), (".png", "jpeg"):
            message = make_compressed_message(VIEW.image, suffix, stated, get_next_stamp())
            assert is_on_target(*process_message(harness, message))
        message = make_compressed_message(VIEW.image)
        harness.publish("image", dataclasses.replace(message, data=message.data[:9000]))
        wait_for_log(harness, "JPEG image is truncated")
        assert is_on_target(
            *process_message(harness, make_compressed_message(VIEW.image, stamp=get_next_stamp()))
        )
    finally:
        harness.destroy_publishers("image")


def test_h264_stream_is_decoded_from_next_key_frame(harness):
    harness.destroy_publishers("image")
    try:
        for packet in encode_packets("libx264", 13)[7:]:
            harness.publish(
                "image", make_packet_message(packet, "h264", "sensor_msgs/msg/CompressedImage")
            )
        assert harness.wait_for_targets(22 * 10**8).image_width == 64
    finally:
        harness.destroy_publishers("image")


@pytest.mark.parametrize("reliable", [False, True])
def test_large_frames_arrive_with_either_reliability(harness, reliable):
    harness.destroy_publishers("image")
    harness.reliable = reliable
    for size in [(1080, 1920, 3)] * 8 + [(2160, 3840, 3)] * 2:
        assert (
            harness.process_frame(np.zeros(size, np.uint8), get_next_stamp()).image_width == size[1]
        )


def test_frame_timeout_reports_lost_and_logs_topic(harness):
    start_target(harness)
    harness.set_parameter("frame_timeout", 0.5)
    harness.wait_until(
        lambda: any(t.state == t.LOST and not t.has_pose for t in harness.targets[-1].targets)
    )
    status = harness.wait_for_diagnostics()
    assert (status["level"], status["state"]) == (DiagnosticStatus.STALE, "LOST")
    wait_for_log(harness, f"no usable image on {harness.namespace}/image")
    harness.set_parameter("frame_timeout", 600.0)
    assert is_on_target(*track_view(harness))
    assert harness.wait_for_diagnostics()["level"] == DiagnosticStatus.OK


def test_overload_processes_newest_frame_and_counts_drops(harness):
    start_target(harness)
    before = harness.wait_for_diagnostics()
    for _ in range(100):
        harness.publish_frame(VIEW.image, stamp := get_next_stamp())
    harness.wait_for_targets(stamp)
    after = harness.wait_for_diagnostics()
    received, processed, dropped = (
        int(after[f"frames_{key}"]) - int(before[f"frames_{key}"])
        for key in ("received", "processed", "dropped")
    )
    assert dropped > 0 and processed + dropped == received


def test_resolution_change_withholds_pose_until_camera_info_matches(harness):
    start_target(harness)
    small = Scene(320, 240)
    view = small.render([Thing(4, 0.5)])
    (target,) = track_view(harness, view, camera=None)
    assert not target.has_pose
    assert target.state != target.TRACKING or "640×480 images, not 320×240" in target.note
    target = harness.wait_until(
        lambda: next((t for t in track_view(harness, view, small.camera) if t.has_pose), None)
    )
    assert get_position(target) == pytest.approx(view.position, abs=0.3)


def test_depth_formats_give_same_pose(harness):
    harness.set_parameter("target_height", 0.0)
    start_target(harness)
    (target,) = track_view(harness)
    assert target.has_bearing and not target.has_pose
    holes = np.random.default_rng(0).random(VIEW.depth.shape) < 0.4
    metres = VIEW.depth / np.float32(1000)
    forms = [VIEW.depth * ~holes, VIEW.depth[::2, ::2]]
    for depth in forms + [np.where(holes, hole, metres) for hole in (0, np.nan, np.inf)]:
        (target,) = track_view(harness, depth=depth)
        assert target.range_source == target.RANGE_DEPTH
        assert get_position(target)[2] == pytest.approx(4, abs=0.01)


def test_depth_is_paired_by_stamp_and_must_be_aligned(harness):
    harness.set_parameter("target_height", 0.0)
    start_target(harness)
    stamps = [get_next_stamp() for _ in range(9)][::4]
    for stamp, depth in zip(stamps, (VIEW.depth // 2, VIEW.depth, VIEW.depth * 2), strict=True):
        harness.publish("depth", make_image_message(depth, make_header(stamp, FRAME_ID)))
    assert get_position(*harness.process_frame(VIEW.image, stamps[1]).targets)[2] == pytest.approx(
        4, 0.01
    )
    (target,) = harness.process_frame(VIEW.image, stamps[1] + 2 * 10**9).targets
    assert target.range_source == target.RANGE_SIZE
    harness.publish(
        "depth", make_image_message(VIEW.depth, make_header(stamp := get_next_stamp(), "infrared"))
    )
    assert harness.process_frame(VIEW.image, stamp).targets[0].range_source == target.RANGE_SIZE
    harness.set_parameter("depth_wait", 0.0)


def test_depth_with_zero_stamps_is_not_used_after_it_stops(harness):
    harness.set_parameter("depth_wait", 0.0)
    start_target(harness)

    def get_range_source(depth):
        return harness.process_frame(VIEW.image, 0, depth=depth).targets[0].range_source

    harness.wait_until(lambda: get_range_source(VIEW.depth) == Target.RANGE_DEPTH)
    time.sleep(0.2)
    assert get_range_source(None) == Target.RANGE_SIZE


def test_depth_unit_resolves_conflict_with_stated_height(harness):
    start_target(harness)
    harness.wait_until(lambda: "depth_unit" in track_view(harness, depth=VIEW.depth * 4)[0].note)
    assert harness.set_parameter("depth_unit", 0.00025).successful
    (target,) = track_view(harness, depth=VIEW.depth * 4)
    assert target.range_source == target.RANGE_DEPTH
    assert get_position(target)[2] == pytest.approx(4, 0.02)
    assert harness.set_parameter("depth_unit", 0.0).successful
    harness.set_parameter("depth_wait", 0.0)


@pytest.mark.parametrize("lens", ["plumb_bob", "rational_polynomial", "equidistant", "roi", "rect"])
def test_bearing_uses_calibration(harness, lens):
    harness.set_parameter("depth_wait", 0.0)
    view = SCENE.render([Thing(4, 1.8)])
    start_target(harness, view)
    k, zero = np.array([[400.0, 0, 300], [0, 410, 150], [0, 0, 1]]), np.zeros(3)
    d = np.array(
        [-0.1, 0.03, 0.002, 0.001, 0, 0.05, 0.01, 0][
            : {"plumb_bob": 5, "equidistant": 4}.get(lens, 8)
        ]
    )
    changes, scale, offset = {"k": k.ravel(), "d": d, "distortion_model": lens}, 1, 0
    if lens in ("roi", "rect"):
        changes["distortion_model"] = "rational_polynomial"
    if lens == "roi":
        scale, offset = 2, np.array([10, 20])
        changes |= {"binning_x": 2, "binning_y": 2, "width": 1400, "height": 1000}
        changes["roi"] = make_message("sensor_msgs/msg/RegionOfInterest", 10, 20, 960, 1280, False)
    if lens == "rect":
        harness.set_parameter("image_geometry", "rectified")
        k, d = make_camera_info_message(SCENE.camera, None).k.reshape(3, 3), np.zeros(5)
    publish_camera_info(harness, **changes)
    project = cv2.fisheye.projectPoints if lens == "equidistant" else cv2.projectPoints

    def matches_projection():
        (target,) = track_view(harness, view, camera=None)
        x, y, w, h = get_box(target)
        pixel = project(to_array(target.bearing).reshape(1, 1, 3), zero, zero, k, d)[0].ravel()
        return np.allclose((pixel + 0.5 - offset) / scale, (x + w / 2, y + h / 2), atol=0.05)

    assert any(
        matches_projection() for _ in range(5)
    )  # the calibration may arrive after the first image


def test_earlier_repeated_or_zero_stamp_resets_velocity(harness):
    harness.set_parameter("depth_wait", 0.0)
    start_target(harness)
    for jump in lambda last: last - 5 * 10**9, lambda last: last, lambda last: 0:
        for _ in range(4):
            (target,) = harness.process_frame(
                VIEW.image, last := get_next_stamp(), SCENE.camera
            ).targets
        assert target.has_velocity and np.abs(to_array(target.velocity.twist.linear)).max() < 2
        (target,) = harness.process_frame(SCENE.render([Thing(4, 0.6)]).image, jump(last)).targets
        assert target.has_pose and not target.has_velocity
