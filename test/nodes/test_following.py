"""End-to-end scenarios through the real tracker and real topics."""

import math

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import PoseStamped
from node_helpers import SCENE, get_box, get_next_stamp, get_position, start_target, track_view

from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.messages.reports import to_nanoseconds
from dsnet_tracker.simulation.scene import Thing, Viewpoint, demo_things

RATE, DISTANCE = 15, 3.0
CROSSING_TIME, ABSENCE_INTERVAL, DURATION = 9.0, (14.0, 19.0), 25.0


def test_otb_video_is_tracked(start_harness, unpacked):
    directory = unpacked("Crossing") / "otb" / "Crossing"
    truth = np.loadtxt(
        (directory / "groundtruth_rect.txt").read_text().replace(",", " ").splitlines()
    )
    truth[:, :2] -= 1
    with start_harness({"initial_box": truth[0].tolist()}) as harness:
        images = [cv2.imread(str(path)) for path in sorted(directory.glob("img/*.jpg"))]
        boxes = [
            get_box(*harness.process_frame(image, get_next_stamp()).targets) for image in images
        ]
    assert np.mean(compute_iou(boxes, truth) > 0.5) >= 0.9


def test_pose_from_stated_height_is_within_five_percent(harness):
    views = [SCENE.render(demo_things(index / RATE)) for index in range(12 * RATE)]
    start_target(harness, views[0])
    for index, view in enumerate(views):
        (target,) = harness.process_frame(view.image, 10**9 + index * 10**9 // RATE).targets
        assert math.dist(get_position(target), view.position) <= 0.05 * math.hypot(
            *view.position
        ), index


def generate_scenario():
    """Yield each frame's time, target and other objects: turns, a look-alike, an absence."""
    x, y, heading, distractor = DISTANCE, 0.0, 0.0, None
    for index in range(round(DURATION * RATE)):
        seconds = index / RATE
        # The target slows to a stop before it vanishes, and sets off again once it is back.
        speed = 0.5 * np.interp(
            seconds,
            [
                0,
                1,
                ABSENCE_INTERVAL[0] - 1,
                ABSENCE_INTERVAL[0],
                ABSENCE_INTERVAL[1] + 1,
                ABSENCE_INTERVAL[1] + 2,
            ],
            [0, 1, 1, 0, 0, 1],
        )
        heading += (
            0.35 * (1 < seconds < 4) - 0.4 * (4 < seconds < 7) + 0.4 * (seconds > 22)
        ) / RATE
        x, y = x + speed * math.cos(heading) / RATE, y + speed * math.sin(heading) / RATE
        distractor = distractor if seconds > CROSSING_TIME + 2 else (x - 0.5, y)
        lateral_offset = 1.2 * min(seconds - CROSSING_TIME, 1.2)
        things = [Thing(distractor[0], distractor[1] + lateral_offset, "look_alike")] * (
            seconds > CROSSING_TIME - 2
        )
        yield seconds, Thing(x, y), things


@pytest.mark.parametrize("with_depth", [True, False], ids=["depth", "height"])
def test_controller_on_pose_topic_follows_and_stops(harness, with_depth):
    harness.set_parameter("target_height", 0.0 if with_depth else 1.7)
    poses, robot = harness.subscribe("target/pose", PoseStamped, max_count=1), Viewpoint()
    start = (2000 if with_depth else 3000) * 10**9
    start_target(harness, first := SCENE.render([Thing(DISTANCE, 0)]))
    harness.wait_until(
        lambda: track_view(harness, first, depth=first.depth if with_depth else None) and poses
    )
    integral_speed = 0.0
    for seconds, person, others in generate_scenario():
        absent, stamp = (
            ABSENCE_INTERVAL[0] <= seconds < ABSENCE_INTERVAL[1],
            start + round(seconds * 1e9),
        )
        view = SCENE.render(others + [person] * (not absent), robot)
        (target,) = harness.process_frame(
            view.image, stamp, SCENE.camera, view.depth if with_depth else None
        ).targets
        if target.has_pose:  # for synchronization only: the controller reads just the pose topic
            harness.wait_until(lambda stamp=stamp: to_nanoseconds(poses[0].header.stamp) == stamp)
        speed = turn_rate = 0.0
        if to_nanoseconds(poses[0].header.stamp) == stamp:
            position = poses[0].pose.position
            range_error = math.hypot(position.x, position.z) - DISTANCE
            integral_speed += 2 * range_error / RATE
            speed = np.clip(integral_speed + 3 * range_error, -0.5, 1.2)
            turn_rate = np.clip(-3 * math.atan2(position.x, position.z), -1, 1)
        yaw = robot.yaw + turn_rate / RATE
        robot = Viewpoint(
            robot.x + speed * math.cos(yaw) / RATE, robot.y + speed * math.sin(yaw) / RATE, yaw
        )
        assert math.dist(robot[:2], person[:2]) == pytest.approx(DISTANCE, rel=0.15), seconds
        if absent and seconds > ABSENCE_INTERVAL[0] + 2.5 / RATE:
            assert speed == turn_rate == 0, seconds
    assert compute_iou(get_box(target), view.box) > 0.5 and target.has_pose
