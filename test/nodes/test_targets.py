"""Choosing targets, and what is published about them."""

import numpy as np
import pytest
from dsnet_tracker.srv import DropTarget, FollowTarget, SelectTarget
from geometry_msgs.msg import Point, PoseStamped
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
from rclpy.qos import QoSProfile
from rclpy.time import Time
from std_msgs.msg import Float32
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose
from visualization_msgs.msg import Marker, MarkerArray

from dsnet_tracker.core.results import Box
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.messages.reports import to_nanoseconds
from dsnet_tracker.simulation.scene import Thing
from tools.node_test_harness import FRAME_ID

PAIR = SCENE.render([Thing(4, 0.5), Thing(5, -1.5, "look_alike")])
OTHER = SCENE.render([Thing(5, -1.5)])


def publish_detections(harness, stamp, *detections):
    message = Detection2DArray()
    message.header.stamp = Time(nanoseconds=stamp).to_msg()
    for box, class_id, score in detections:
        detection = Detection2D(results=[ObjectHypothesisWithPose()])
        detection.results[0].hypothesis.class_id, detection.results[0].hypothesis.score = (
            class_id,
            score,
        )
        detection.bbox.center.position.x, detection.bbox.center.position.y = box.center
        detection.bbox.size_x, detection.bbox.size_y = box.size
        message.detections.append(detection)
    harness.get_publisher("detections", Detection2DArray).publish(message)


def test_outputs_agree_and_stop_when_not_tracking(harness):
    message_types = {"target/pose": PoseStamped, "/tf": TFMessage, "markers": MarkerArray}
    message_types |= {"target/detections": Detection2DArray, "target/confidence": Float32}
    poses, frames, markers, detections, confidences = message_queues = [
        harness.subscribe(*k) for k in message_types.items()
    ]
    target_id = start_target(harness)
    harness.wait_until(lambda: track_view(harness) and all(message_queues))
    report = harness.process_frame(VIEW.image, stamp := get_next_stamp())
    harness.wait_for_diagnostics()
    (target,), position = report.targets, get_position(*report.targets)
    assert (report.header.frame_id, report.followed_id) == (FRAME_ID, target_id)
    assert (poses[-1].header, poses[-1].pose) == (report.header, target.pose.pose)
    assert confidences[-1].data == pytest.approx(target.confidence)
    names = {f"{harness.namespace[1:]}/target", f"{harness.namespace[1:]}/target_{target_id}"}
    assert {each.child_frame_id for each in frames[-1].transforms} == names
    assert all(
        (to_array(each.transform.translation) == position).all() for each in frames[-1].transforms
    )
    assert markers[-1].markers[0].pose == target.pose.pose
    (detection,) = detections[-1].detections
    assert (detection.id, detection.bbox.size_y) == (str(target_id), target.box.height)
    assert detection.results[0].pose == target.pose
    for _ in range(10):
        (target,) = harness.process_frame(
            np.zeros_like(VIEW.image), latest := get_next_stamp()
        ).targets
        stamp = latest if target.state == target.TRACKING else stamp
    harness.wait_for_diagnostics()
    assert target.state == target.LOST and not target.has_pose
    assert to_nanoseconds(poses[-1].header.stamp) <= stamp
    assert to_nanoseconds(frames[-1].transforms[0].header.stamp) <= stamp
    assert {marker.action for marker in markers[-1].markers} == {Marker.DELETE}
    assert not detections[-1].detections
    wait_for_log(harness, f"target {target_id}: ")
    assert "-> LOST: " in harness.tracker.log


def test_targets_keep_ids_and_only_followed_one_has_pose_topic(harness):
    poses = harness.subscribe("target/pose", PoseStamped)
    first = start_target(harness, PAIR)
    second = harness.select_target("add_target", OTHER.box, label="friend").id
    targets = {target.id: target for target in track_view(harness, PAIR)}
    assert compute_iou(get_box(targets[first]), PAIR.box) > 0.7
    assert (
        compute_iou(get_box(targets[second]), OTHER.box) > 0.7 and targets[second].label == "friend"
    )
    assert harness.wait_until(lambda: track_view(harness, PAIR) and poses)[-1].pose.position.x < 0
    assert harness.call_service("drop_target", DropTarget, id=first).success
    report = harness.process_frame(PAIR.image, stamp := get_next_stamp())
    assert report.followed_id == 0 and report.targets[0].has_pose
    assert harness.call_service("follow_target", FollowTarget, id=second).success
    harness.wait_until(lambda: track_view(harness, PAIR) and poses[-1].pose.position.x > 0)
    assert stamp not in [to_nanoseconds(pose.header.stamp) for pose in poses]
    assert harness.select_target("replace_target", PAIR.box, id=second).id == second
    assert compute_iou(get_box(*track_view(harness, PAIR)), PAIR.box) > 0.7


def test_invalid_request_returns_cause_and_changes_nothing(harness):
    target_id, old = start_target(harness), Time(seconds=5).to_msg()
    refusals = {
        "wholly outside the 640×480": harness.select_target("replace_target", Box(700, 0, 9, 9)),
        "not finite": harness.select_target("replace_target", Box(np.nan, 0, 9, 9)),
        "exactly one": harness.select_target("replace_target"),
        "exactly one of": harness.select_target("add_target", VIEW.box, class_id="dog"),
        "two numbers": harness.select_target("add_target", point=[1.0]),
        "no image is stamped 5.000": harness.select_target("replace_target", VIEW.box, stamp=old),
        "no target 999": harness.select_target("replace_target", VIEW.box, id=999),
        "is no target 998": harness.call_service("drop_target", DropTarget, id=998),
        "metres": harness.select_target("replace_target", VIEW.box, height=-1.0),
    }
    for cause, response in refusals.items():
        assert not response.success and cause in response.message
    (target,) = track_view(harness)
    assert target.id == target_id and compute_iou(get_box(target), VIEW.box) > 0.7
    responses = [harness.select_target("add_target", VIEW.box) for _ in range(8)]
    assert [each.success for each in responses] == [True] * 7 + [False]
    assert "max_targets" in responses[-1].message
    client = harness.node.create_client(
        SelectTarget, "add_target", qos_profile=QoSProfile(depth=200)
    )
    harness.wait_until(client.service_is_ready)
    harness.wait_for_diagnostics()  # until the service has discovered the client too
    futures = [client.call_async(SelectTarget.Request(class_id="dog")) for _ in range(200)]
    harness.wait_until(lambda: all(future.done() for future in futures))
    assert all("max_targets" in future.result().message for future in futures)


def test_delayed_box_applies_to_skipped_frame(harness):
    start_target(harness)  # keeps the node busy, so that it skips frames
    views = [SCENE.render([Thing(4, 0.5 - step / 16)]) for step in range(20)]
    stamps = [get_next_stamp() for _ in views]
    for first in range(0, 20, 4):
        for view, stamp in zip(views[first : first + 4], stamps[first:], strict=False):
            harness.publish_frame(view.image, stamp)
        harness.wait_for_targets(stamp)
    assert harness.select_target(
        "replace_target", views[2].box, stamp=Time(nanoseconds=stamps[2]).to_msg()
    ).success
    assert compute_iou(views[2].box, views[-1].box) == 0
    assert compute_iou(get_box(*track_view(harness, views[-1])), views[-1].box) > 0.7


def test_click_selects_target_without_target_height(harness):
    clicks = harness.get_publisher("click", Point)
    track_view(harness)
    x, y = VIEW.box.center[0], VIEW.box.y + 0.3 * VIEW.box.h
    clicks.publish(Point(x=x, y=y))
    (target,) = harness.wait_until(lambda: track_view(harness))
    assert compute_iou(get_box(target), VIEW.box) > 0.15
    assert target.has_bearing and not target.has_pose
    assert get_position(*track_view(harness, depth=VIEW.depth))[2] == pytest.approx(4, 0.02)
    harness.set_parameter("depth_wait", 0.0)


def test_detection_is_selected_by_class_or_point(harness):
    harness.set_parameter("depth_wait", 0.0)
    harness.process_frame(PAIR.image, stamp := get_next_stamp(), SCENE.camera)
    publish_detections(
        harness,
        stamp,
        (PAIR.box, "person", 0.9),
        (OTHER.box, "person", 0.7),
        (Box(9.0, 9.0, 50.0, 50.0), "kite", 1.0),
    )
    harness.wait_until(lambda: harness.select_target("add_target", class_id="person").success)
    assert harness.select_target("add_target", point=list(OTHER.box.center)).success
    assert "a target already" in harness.select_target("add_target", class_id="person").message
    for target, view in zip(track_view(harness, PAIR), (PAIR, OTHER), strict=True):
        assert target.label == "person"
        assert get_position(target) == pytest.approx(view.position, abs=0.3)


def test_initial_class_is_not_reused_after_target_expires(start_harness):
    with start_harness({"initial_class": "person", "give_up_after": 0.0}) as harness:
        harness.process_frame(VIEW.image, stamp := get_next_stamp())
        publish_detections(harness, stamp, (VIEW.box, "person", 0.9))
        wait_for_log(harness, "target 1 starts")
        assert compute_iou(get_box(*track_view(harness)), VIEW.box) > 0.7
        harness.set_parameter("give_up_after", 0.5)
        harness.wait_until(
            lambda: not harness.process_frame(np.zeros_like(VIEW.image), get_next_stamp()).targets
        )
        wait_for_log(harness, "gave up target 1")
        harness.process_frame(VIEW.image, stamp := get_next_stamp())
        publish_detections(harness, stamp, (VIEW.box, "person", 0.9))
        harness.wait_for_diagnostics()
        assert not track_view(harness) and harness.tracker.log.count("starts at") == 1
