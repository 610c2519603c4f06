import dataclasses

import numpy as np
import pytest

from dsnet_tracker import Box, State, create_tracker
from dsnet_tracker.core.errors import InputError, SettingsError
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.geometry.camera import Camera
from dsnet_tracker.messages.conversion import (
    STATE_CODES,
    deserialize,
    make_camera_info_message,
    make_header,
    make_output_messages,
    serialize,
)
from dsnet_tracker.pipeline.frames import Frame
from dsnet_tracker.pipeline.pipeline import Pipeline
from dsnet_tracker.pipeline.selection import Detection
from dsnet_tracker.pipeline.settings import PipelineSettings
from dsnet_tracker.simulation.odometry import compute_camera_pose
from dsnet_tracker.simulation.scene import PERSON_HEIGHT, Scene, Thing, Viewpoint

SCENE = Scene()
RENDERED = SCENE.render([Thing(4, 0)])
BLACK_IMAGE = np.zeros_like(RENDERED.image)
ORIGIN_POSE = compute_camera_pose(Viewpoint())


def make_frame(seconds, rendered=RENDERED, **fields):
    frame = Frame(rendered.image, round(seconds * 1e9), SCENE.camera, rendered.depth)
    return frame._replace(**fields)


def start_pipeline(first_frame=None, box=RENDERED.box, **settings):
    pipeline = Pipeline(create_tracker, PipelineSettings(**settings))
    pipeline.process_frame(first_frame or make_frame(1), box)
    return pipeline


def test_same_frames_give_same_messages():
    def serialize_outputs():
        pipeline = start_pipeline()
        frames = [make_frame(2 + i / 30, SCENE.render([Thing(4, i / 30)])) for i in range(1, 6)]
        outputs = [make_output_messages(pipeline.process_frame(f), "optical") for f in frames]
        return [serialize(message) for output in outputs for message in output.values()]

    assert len(first := serialize_outputs()) == 20 and first == serialize_outputs()


def test_messages_carry_report_and_mark_absent_fields():
    pipeline = start_pipeline()
    messages = make_output_messages(pipeline.process_frame(make_frame(1.1)), "optical")
    array = deserialize(serialize(messages["targets"]), "dsnet_tracker/msg/TargetArray")
    assert (array.header, array.followed_id) == (make_header(11 * 10**8, "optical"), 1)
    (target,) = array.targets
    assert (target.state, target.range_source) == (target.TRACKING, target.RANGE_DEPTH)
    assert {state: getattr(target, state.name) for state in State} == STATE_CODES
    assert target.pose.pose == messages["target/pose"].pose
    assert target.pose.pose.position.z == pytest.approx(4, 0.01)
    assert not target.has_velocity and np.isnan(target.velocity.twist.linear.x)
    assert "target/odometry" not in messages
    messages = make_output_messages(pipeline.report_timeout(7, 2.0), "optical")
    (target,) = messages["targets"].targets
    assert set(messages) == {"targets", "target/confidence"}
    assert messages["target/confidence"].data == 0
    assert not (target.has_pose or target.has_bearing) and np.isnan(target.pose.pose.position.z)


def test_prediction_replaces_pose_while_not_tracking():
    pipeline = start_pipeline(make_frame(1, camera_pose=ORIGIN_POSE))
    reports = [
        pipeline.process_frame(make_frame(seconds, image=BLACK_IMAGE, camera_pose=ORIGIN_POSE))
        for seconds in (1.1, 1.2, 1.3, 3, 4.1)
    ]
    early, late, expired = (make_output_messages(report, "optical") for report in reports[2:])
    assert set(early) - set(expired) == {"target/prediction"} and "target/pose" not in early
    early, late = early["target/prediction"], late["target/prediction"]
    assert late.header == make_header(3 * 10**9, "odom")
    assert late.pose.pose.position.x == pytest.approx(4, abs=0.05)
    assert late.pose.covariance[0] > early.pose.covariance[0]
    changes = [change for report in reports for change in report.state_changes]
    assert (changes[0].previous, changes[-1].current) == (State.TRACKING, State.LOST)
    assert all(change.cause for change in changes)


def test_odometry_reset_restarts_filter():
    pipeline = start_pipeline()
    for index in range(1, 5):
        pipeline.process_frame(make_frame(1 + index / 30, camera_pose=ORIGIN_POSE))
    pose = compute_camera_pose(Viewpoint(20, 0, 2))
    location = pipeline.process_frame(make_frame(1 + 5 / 30, camera_pose=pose)).followed.location
    assert location.position[2] == pytest.approx(4, 0.01) and location.fixed.velocity is None


@pytest.mark.parametrize("seed", range(3))
def test_foreign_camera_info_gives_no_pose(seed):
    scale = np.random.default_rng(seed).uniform(2.1, 6)
    info = make_camera_info_message(SCENE.camera, make_header(0, "optical"))
    pipeline = start_pipeline(target_height=PERSON_HEIGHT)

    def track_with_info(**changes):
        camera = Camera.from_info(dataclasses.replace(info, **changes))
        return pipeline.process_frame(make_frame(2, camera=camera, frame_id="/optical")).followed

    foreign_header = make_header(0, "other_optical")
    for cause, changes in (
        ("principal point", {"k": info.k * scale}),
        ("'other_optical'", {"header": foreign_header}),
    ):
        target = track_with_info(**changes)
        assert target.location is None and target.bearing is None and cause in target.note
    assert track_with_info().location
    pipeline.settings = PipelineSettings(camera_info_any_frame=True)
    assert track_with_info(header=foreign_header).location


def test_frozen_camera_gives_no_pose():
    rng, pipeline = np.random.default_rng(0), start_pipeline()
    images = [RENDERED.image ^ rng.integers(0, 4, BLACK_IMAGE.shape, np.uint8) for _ in range(3)]
    targets = [
        pipeline.process_frame(
            make_frame(1.1 + index / 10, image=images[image_index].copy())
        ).followed
        for index, image_index in enumerate([0, 1, 1, 1, 1, 2])
    ]
    assert [target.location is not None for target in targets] == [1, 1, 1, 0, 0, 1]
    assert "frozen" in targets[3].note


def test_detection_corrects_range_of_partial_box():
    partial_box = RENDERED.box._replace(h=0.6 * RENDERED.box.h)
    pipeline = start_pipeline(make_frame(1, depth=None), partial_box, target_height=PERSON_HEIGHT)
    unrelated = [Detection(Box(0, 0, 600, 470), "wall", 1), Detection(Box(np.nan, 0, 0, 0), "", 1)]
    pipeline.add_detections([*unrelated, Detection(RENDERED.box, "person", 0.9)], 10**9)
    location = pipeline.process_frame(make_frame(1.1, depth=None)).followed.location
    assert location.position[2] == pytest.approx(4, 0.1)


def test_target_expires_after_give_up_after():
    pipeline = start_pipeline()
    for seconds in 2, 3, 4, 30.9:
        report = pipeline.process_frame(Frame(BLACK_IMAGE, round(seconds * 1e9)))
    assert report.followed.state is not State.TRACKING
    report = pipeline.process_frame(make_frame(31.1))
    assert (report.targets, report.followed_id, report.expired_ids) == ((), 0, (1,))


def test_expiry_counts_time_without_frames_and_can_be_disabled():
    assert start_pipeline().report_timeout(0, now=32).expired_ids == (1,)
    assert start_pipeline(give_up_after=0).report_timeout(0, now=1e6).followed.state is State.LOST


def test_delayed_box_is_applied_to_its_own_frame():
    pipeline = Pipeline(create_tracker)
    frames = [SCENE.render([Thing(4, index / 20)]) for index in range(20)]
    for index, rendered in enumerate(frames[:-1]):
        pipeline.process_frame(make_frame(1 + index / 30, rendered))
    pipeline.select_target(frames[0].box, 10**9, follow=True)
    assert compute_iou(frames[0].box, frames[-1].box) == 0
    target = pipeline.process_frame(make_frame(1 + 19 / 30, frames[-1])).followed
    assert compute_iou(target.box, frames[-1].box) > 0.7


def test_dropping_followed_target_follows_none_and_ids_are_not_reused():
    pipeline = start_pipeline()
    assert pipeline.select_target((20, 100, 80, 80)) == 2
    pipeline.drop_target(1)
    assert pipeline.select_target(RENDERED.box) == 3
    report = pipeline.process_frame(make_frame(1.1))
    assert report.followed is None and [target.id for target in report.targets] == [2, 3]


def test_rejected_call_changes_nothing():
    pipeline = start_pipeline(max_targets=1)
    for cause, call in {
        "max_targets": lambda: pipeline.select_target(RENDERED.box),
        "wholly outside": lambda: pipeline.select_target((900, 0, 9, 9), replace=1),
        "no target 5": lambda: pipeline.follow_target(5),
        "metres": lambda: pipeline.select_target(RENDERED.box, replace=1, size=(np.nan, 0)),
        "unknown tracker": lambda: pipeline.switch_tracker(lambda: create_tracker("none")),
    }.items():
        with pytest.raises((InputError, SettingsError), match=cause):
            call()
    assert compute_iou(pipeline.process_frame(make_frame(1.1)).followed.box, RENDERED.box) > 0.8


def test_size_of_request_overrides_settings():
    pipeline = start_pipeline(make_frame(1, depth=None), target_height=2 * PERSON_HEIGHT)
    pipeline.select_target(RENDERED.box, size=(PERSON_HEIGHT, 0))
    pipeline.select_target(RENDERED.box, size=(0, 0))
    default, stated, unknown = pipeline.process_frame(make_frame(1.1, depth=None)).targets
    assert default.location.position[2] == pytest.approx(8, 0.05)
    assert stated.location.position[2] == pytest.approx(4, 0.05)
    assert unknown.location is None and unknown.bearing[2] > 0.99


def track_until_found(pipeline, rendered, start_time, frame_count=20, **fields):
    """Return the reports up to the first one that is TRACKING."""
    reports = []
    for index in range(frame_count):
        reports.append(
            pipeline.process_frame(make_frame(start_time + index / 30, rendered, **fields))
        )
        if reports[-1].followed.state is State.TRACKING:
            break
    return reports


def lose_target(pipeline):
    for index in range(1, 5):
        frame = make_frame(1 + index / 300, image=BLACK_IMAGE, camera_pose=ORIGIN_POSE)
        report = pipeline.process_frame(frame)
    assert report.followed.state is State.LOST


def test_unreachable_redetection_is_rejected_until_it_is_reachable():
    pipeline = start_pipeline(make_frame(1, camera_pose=ORIGIN_POSE), max_target_speed=0.3)
    lose_target(pipeline)
    moved = SCENE.render([Thing(4, 1.6)])
    reports = track_until_found(pipeline, moved, 1.1, camera_pose=ORIGIN_POSE)
    assert reports[-1].followed.state is State.LOST
    assert any("would have moved" in each.cause for r in reports for each in r.state_changes)
    assert track_until_found(pipeline, moved, 9, camera_pose=ORIGIN_POSE)[-1].followed.location


def test_camera_rotation_moves_search_region():
    def track_after_turn(has_odometry):
        pipeline = start_pipeline(make_frame(1, camera_pose=ORIGIN_POSE))
        viewpoint = Viewpoint(yaw=0.4)
        rendered = SCENE.render([Thing(4, 0)], viewpoint)
        pose = compute_camera_pose(viewpoint) if has_odometry else None
        target = pipeline.process_frame(make_frame(1.1, rendered, camera_pose=pose)).followed
        return target.state is State.TRACKING and compute_iou(target.box, rendered.box) > 0.6

    assert track_after_turn(True) and not track_after_turn(False)


def test_target_that_camera_turned_away_from_is_found_when_it_turns_back():
    pipeline, states = start_pipeline(make_frame(1, camera_pose=ORIGIN_POSE)), []
    for index, yaw in enumerate([*np.arange(0, 1.2, 0.08), *np.arange(1.2, 0, -0.08)], 1):
        viewpoint = Viewpoint(yaw=yaw)
        rendered = SCENE.render([Thing(4, 0)], viewpoint)
        frame = make_frame(1 + index / 10, rendered, camera_pose=compute_camera_pose(viewpoint))
        states.append(pipeline.process_frame(frame).followed)
    assert states[15].state is State.LOST
    for estimate in states[15].prediction, states[-1].location.fixed:
        assert estimate.position[:2] == pytest.approx((4, 0), abs=0.5)


def test_loaded_target_keeps_label_and_learned_size(tmp_path):
    upper_body = RENDERED.box._replace(h=0.55 * RENDERED.box.h)
    pipeline = start_pipeline(target_height=PERSON_HEIGHT)
    target_id = pipeline.select_target(upper_body, label="operator")
    pipeline.process_frame(make_frame(1.1))
    pipeline.save_target(target_id, tmp_path / "target")
    pipeline = Pipeline(create_tracker, PipelineSettings(target_height=PERSON_HEIGHT))
    assert pipeline.load_target(tmp_path / "target", follow=True) == 1
    target = pipeline.report_timeout(1, 1).followed
    assert (target.state, target.box, target.label) == (State.LOST, (0, 0, 0, 0), "operator")
    pipeline.switch_tracker(create_tracker)
    target = track_until_found(pipeline, SCENE.render([Thing(4, 0.8)]), 2, depth=None)[-1].followed
    assert target.location.position[2] == pytest.approx(4, 0.15)
