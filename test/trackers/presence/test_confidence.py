"""The localisation confidence."""

import math

import numpy as np
import pytest
from tracker_records import make_candidate

from dsnet_tracker import Box
from dsnet_tracker.trackers.presence.confidence import ConfidenceEstimator, ConfidenceFeatures

BOX = Box(100, 100, 40, 90)
RED, BLUE = np.eye(2, dtype=np.float32)
ZERO_WEIGHTS = ConfidenceFeatures(*[0.0] * 10)


def test_each_weight_applies_to_the_feature_of_its_name():
    features = ConfidenceFeatures(*np.linspace(-1, 1, 10))
    for name, value in features._asdict().items():
        estimator = ConfidenceEstimator(ZERO_WEIGHTS._replace(**{name: 2.0}), RED)
        expected = 1 / (1 + math.exp(-2 * value))
        assert estimator.estimate_confidence(features) == pytest.approx(expected)


def test_peak_is_measured_against_its_running_mean():
    estimator = ConfidenceEstimator(ZERO_WEIGHTS, RED)
    estimator.update_means(0.8, RED, 0.0)
    drops = [
        estimator.extract_features(make_candidate(BOX, peak=peak), 0.0, False).peak_drop
        for peak in (1.6, 0.8, 0.4)
    ]
    assert drops == pytest.approx([0, 0, math.log(0.5)])


def test_displacement_and_color_change_depend_on_searching():
    estimator = ConfidenceEstimator(ZERO_WEIGHTS, RED)
    candidate = make_candidate(BOX._replace(x=130), expected=BOX)
    distance = estimator.measure_color_distance(BLUE)
    tracking, searching = (estimator.extract_features(candidate, distance, s) for s in (0, 1))
    assert (tracking.displacement, searching.displacement) == (0.5, 0)
    assert tracking.searching_color_change == 0
    assert searching.searching_color_change == searching.color_change > 3


def test_accepted_colors_become_known_and_the_first_stay_known():
    estimator = ConfidenceEstimator(ZERO_WEIGHTS, RED)
    for _ in range(30):
        estimator.update_means(1.0, BLUE, 0.0)
    assert max(map(estimator.measure_color_distance, (RED, BLUE))) < 0.01
