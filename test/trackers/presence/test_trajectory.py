"""Predicting an occluded target."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from dsnet_tracker import Box
from dsnet_tracker.geometry.boxes import compute_visible_fraction
from dsnet_tracker.trackers.presence.trajectory import Trajectory

INTRINSICS = np.array([[500.0, 0, 320], [0, 500, 240], [0, 0, 1]])


def test_far_side_of_an_occluder_scores_higher_than_the_last_position():
    trajectory = Trajectory(Box(0, 100, 40, 90), 0)
    for index in range(1, 21):
        trajectory.add_box(Box(5 * index, 100, 40, 90), index)
    ahead, behind = (trajectory.score_box(Box(x, 100, 40, 90), 35) for x in (170, 100))
    assert ahead > 0.6 > behind


@pytest.mark.parametrize("seed", range(5))
def test_prediction_returns_after_the_camera_turns_away_and_back(seed):
    random = np.random.default_rng(seed)
    box = Box(*random.uniform(50, 350, 2), 40, 90)
    trajectory, angles = Trajectory(box, 0), random.uniform(0.05, 0.15, 30)

    def turn_camera(angles):
        for angle in angles:
            rotation = Rotation.from_euler("y", angle).as_matrix()
            trajectory.apply_homography(INTRINSICS @ rotation @ np.linalg.inv(INTRINSICS))

    turn_camera(angles)
    assert compute_visible_fraction(trajectory.predict_box(30), 640, 480) == 0
    turn_camera(-angles)
    assert trajectory.predict_box(60) == pytest.approx(box, abs=1e-3)
