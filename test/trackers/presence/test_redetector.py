"""Verifying candidates for a lost target."""

import numpy as np
import pytest
from tracker_records import make_observation

from dsnet_tracker import Box
from dsnet_tracker.trackers.presence.color_histogram import compute_color_histogram
from dsnet_tracker.trackers.presence.identity_memory import IdentityScores
from dsnet_tracker.trackers.presence.redetector import Redetector
from dsnet_tracker.trackers.presence.trajectory import Trajectory
from dsnet_tracker.trackers.search_region import SearchRegion
from dsnet_tracker.trackers.settings import TrackerSettings

SETTINGS = TrackerSettings.parse({"identity.near_threshold": 0.6, "identity.far_threshold": 0.8})
IMAGE = np.zeros((480, 640, 3), np.uint8)
NEAR, FAR = Box(100, 100, 40, 90), Box(500, 300, 40, 90)
HISTOGRAM = compute_color_histogram(SearchRegion.from_box(NEAR, IMAGE, SETTINGS.window), NEAR)


def make_redetector(has_trajectory=True):
    return Redetector(SETTINGS, Trajectory(NEAR, 0) if has_trajectory else None, HISTOGRAM)


def find_acceptance_frame(redetector, observations, start=1):
    for index, observation in enumerate(observations, start):
        redetector.propose_regions(IMAGE, NEAR)
        if found := redetector.verify_observations([observation], index):
            assert found.box == observation.candidate.refined_box
            return index
    return None


@pytest.mark.parametrize(
    ("box", "similarity", "is_accepted"),
    [(NEAR, 0.75, True), (NEAR, 0.55, False), (FAR, 0.75, False), (FAR, 0.95, True)],
)
def test_required_similarity_depends_on_the_position(box, similarity, is_accepted):
    observations = [make_observation(box, similarity)] * 10
    assert bool(find_acceptance_frame(make_redetector(), observations)) is is_accepted


def test_position_is_no_evidence_long_after_the_loss_or_for_a_loaded_target():
    observations = [make_observation(NEAR, 0.75)] * 10
    assert find_acceptance_frame(make_redetector(), observations, start=300) is None
    assert find_acceptance_frame(make_redetector(has_trajectory=False), observations) is None


def test_single_matching_frames_are_not_accepted():
    observations = [make_observation(FAR, 0.99), make_observation(FAR, 0.4)] * 5
    assert find_acceptance_frame(make_redetector(), observations) is None


def test_weak_match_takes_more_frames_than_a_strong_one():
    strong, weak = (
        find_acceptance_frame(make_redetector(), [make_observation(FAR, similarity)] * 30)
        for similarity in (0.97, 0.82)
    )
    assert strong == 2 < weak


def test_known_distractor_and_poor_localization_are_rejected():
    for observation in (
        make_observation(NEAR, 0.9, distractor=0.95),
        make_observation(NEAR, 0.9, confidence=0.01),
    ):
        assert find_acceptance_frame(make_redetector(), [observation] * 10) is None


def test_neither_of_two_equally_good_candidates_is_accepted():
    redetector = make_redetector(has_trajectory=False)
    twins = [make_observation(NEAR, 0.93), make_observation(FAR, 0.91)]
    for index in range(1, 10):
        redetector.propose_regions(IMAGE, NEAR)
        assert redetector.verify_observations(twins, index) is None


def test_suggested_box_is_searched_next_within_the_region_limit():
    redetector = make_redetector()
    redetector.suggest_box(NEAR._replace(x=300), IdentityScores(0.1, -1), 1)
    redetector.suggest_box(FAR, IdentityScores(0.9, -1), 1)
    proposals = redetector.propose_regions(IMAGE, NEAR)
    assert proposals[0].box == FAR
    assert len(proposals) <= SETTINGS.presence.max_region_count
