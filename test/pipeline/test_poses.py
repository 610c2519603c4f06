"""Poses from the real tracker's boxes."""

import itertools
import math

import cv2
import numpy as np
import pytest

from dsnet_tracker import State, create_tracker
from dsnet_tracker.geometry.camera import Camera
from dsnet_tracker.pipeline.frames import Frame
from dsnet_tracker.pipeline.pipeline import Pipeline
from dsnet_tracker.simulation.scene import Thing, Viewpoint, Wall, demo_things
from tools.pose_benchmark import (
    compare_people_ranges,
    make_slalom_states,
    make_walk_states,
    track_scene,
)

RATE = 15


def track_things(frames, with_depth, with_odometry=False):
    states = ((things, Viewpoint()) for things in frames)
    return list(track_scene(states, with_depth, RATE, with_odometry))


def test_range_from_depth_is_within_two_percent_across_occlusion():
    results = track_things((demo_things(index / RATE) for index in range(120, 255)), True)
    ratios = np.array([result.range_ratio for result in results])
    assert np.isfinite(ratios[:60]).all() and np.isfinite(ratios[-5:]).all()
    assert np.nanmax(np.abs(ratios - 1)) <= 0.02


@pytest.mark.parametrize("with_depth", [False, True])
def test_covariances_cover_errors(with_depth):
    frames = (demo_things(index / RATE) for index in range(30, 120))
    is_inside = []
    for previous, result in itertools.pairwise(track_things(frames, with_depth, with_depth)[4:]):
        estimate, truth = result.target.location.relative, result.true_position
        velocity_error = estimate.velocity - (truth - previous.true_position) * RATE
        for error, covariance in (
            (estimate.position - truth, estimate.covariance),
            (velocity_error, estimate.velocity_covariance),
        ):
            is_inside.append(error @ np.linalg.solve(covariance, error) < 7.81)  # 95% of χ²(3)
        assert np.sqrt(estimate.covariance.trace()) < 0.12 * truth[2]
        assert np.linalg.norm(velocity_error) < 0.6
    assert np.mean(is_inside) >= 0.95


def test_still_target_is_still_while_camera_drives_and_turns():
    results = list(track_scene(make_slalom_states(4, 2.3), with_depth=True))[15:]
    locations = [result.target.location for result in results]
    assert max(np.linalg.norm(location.fixed.velocity) for location in locations) <= 0.15
    assert max(math.dist(each.fixed.position, (4, 0, 0.85)) for each in locations) <= 0.1


@pytest.mark.parametrize("with_depth", [False, True])
def test_walking_target_has_pose_from_near_to_far(with_depth):
    results = list(track_scene(itertools.islice(make_walk_states(RATE), 125), with_depth, RATE))
    ratios = [result.range_ratio for result in results if result.target.state is State.TRACKING]
    assert len(ratios) > 110 and np.isfinite(ratios).mean() >= 0.95
    assert np.nanmax(np.abs(np.array(ratios) - 1)) <= 0.15


@pytest.mark.parametrize(
    "frames",
    [
        [[Thing(3.5, y)] for y in np.linspace(1.2, 2.7, 45)],
        [[Thing(3, 0, height=1.7 * k, width=0.57 * k)] for k in np.linspace(1, 0.6, 40)],
        [[Thing(4, 0), Wall((3, 2), (3, -2), height)] for height in np.linspace(0.2, 1.4, 90)],
        [[Thing(4, y), Wall((3.7, 0.3), (3.7, -3), 0.9)] for y in np.linspace(1, -1, 50)],
    ],
    ids=["leaving by the side", "narrowing crouch", "rising occluder", "low wall"],
)
def test_shrinking_box_does_not_lengthen_range(frames):
    ratios = np.array([result.range_ratio for result in track_things(frames, False)])
    assert np.isfinite(ratios[:3]).all() and np.nanmax(np.abs(ratios - 1)) <= 0.15


def test_real_people_keep_range_after_depth_stops(shared_data):
    ratios = []
    for name in "olive sweater", "white sweater", "blue sweater":
        by_depth, by_size, _ = compare_people_ranges(shared_data / "rgbd_people", name)
        assert np.nanmax(np.abs(np.diff(by_depth))) < 0.25  # a passer-by or the wall is farther
        ratios += [ratio for ratio in by_size / by_depth if np.isfinite(ratio)]
    assert len(ratios) >= 40 and np.mean(np.abs(np.array(ratios) - 1) <= 0.2) >= 0.9


@pytest.mark.parametrize("box", [(385, 70, 85, 55), (535, 24, 52, 62)], ids=["book", "poster"])
def test_static_object_has_constant_world_position(shared_data, box):
    directory, pipeline, positions = shared_data / "rgbd", Pipeline(create_tracker), []
    k = np.loadtxt(directory / "camera-intrinsics.txt")
    camera = Camera((640, 480), (k[0, 0], k[1, 1]), k[:2, 2])
    for index, path in enumerate(sorted(directory.glob("*.color.jpg"))):
        depth = cv2.imread(str(path).replace("color.jpg", "depth.png"), cv2.IMREAD_UNCHANGED)
        frame = Frame(cv2.imread(str(path)), 10**9 + index * 10**9 // RATE, camera, depth)
        location = pipeline.process_frame(frame, None if index else box).followed.location
        camera_to_world = np.loadtxt(str(path).replace("color.jpg", "pose.txt"))
        positions += [camera_to_world[:3] @ np.append(location.position, 1)] if location else []
    assert len(positions) >= 23
    assert np.linalg.norm(positions - np.median(positions, axis=0), axis=1).max() <= 0.15
