"""Template matching between network passes."""

import cv2
import numpy as np
import pytest

from dsnet_tracker import Box, State, create_tracker
from dsnet_tracker.trackers.search_region import SearchRegion
from dsnet_tracker.trackers.settings import GlanceSettings, WindowSettings
from dsnet_tracker.trackers.template_matcher import TemplateMatcher

BOX = Box(100, 80, 48, 72)


def make_texture(seed):
    coarse = np.random.default_rng(seed).integers(0, 256, (24, 32, 3), np.uint8)
    return cv2.resize(coarse, (320, 240), interpolation=cv2.INTER_CUBIC)


def make_matcher(image, confidence=0.9, growth=0.0):
    region = SearchRegion.from_box(BOX, image, WindowSettings())
    return TemplateMatcher.create_if_safe(GlanceSettings(frames=2), region, BOX, confidence, growth)


@pytest.mark.parametrize("seed", range(8))
def test_shift_is_recovered_with_subpixel_accuracy(seed):
    x, y = np.random.default_rng(seed).uniform(-10, 10, 2)
    moved = cv2.warpAffine(make_texture(seed), np.array([[1, 0, x], [0, 1, y]]), (320, 240))
    found = make_matcher(make_texture(seed)).find_box(moved, BOX)
    assert found == pytest.approx(BOX._replace(x=BOX.x + x, y=BOX.y + y), abs=0.4)


def test_changed_or_distant_target_does_not_match():
    occluded = make_texture(0)
    occluded[:, 124:] = make_texture(1)[:, 124:]
    for image in occluded, np.zeros_like(occluded), np.roll(make_texture(0), 17, 1):
        assert make_matcher(make_texture(0)).find_box(image, BOX) is None


def test_no_matcher_for_uncertain_growing_or_flat_target():
    assert make_matcher(make_texture(0), confidence=0.4) is None
    assert make_matcher(make_texture(0), growth=0.03) is None
    assert make_matcher(np.full((240, 320, 3), 90, np.uint8)) is None


@pytest.mark.parametrize(("frames", "expected_count"), [(0, 12), (1, 6), (2, 4)])
def test_network_runs_after_the_frame_limit(frames, expected_count):
    tracker = create_tracker("msc_dcf", device="cpu", glance={"frames": frames})
    tracker.init(make_texture(0), BOX)
    pass_count = 0
    for step in range(12):
        result = tracker.update(np.roll(make_texture(0), step, 1))
        assert result.state is State.TRACKING
        assert result.box.center == pytest.approx(np.add(BOX.center, (step, 0)), abs=2.5)
        pass_count += len(tracker.long_term_tracker.observations)
    assert pass_count == expected_count
