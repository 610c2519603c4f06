"""Detecting abrupt changes of lighting."""

import numpy as np
import pytest
from lighting_changes import LIGHTING_CHANGES

from dsnet_tracker.simulation.scene import Scene, Thing, Viewpoint
from dsnet_tracker.trackers.presence.illumination import IlluminationMonitor

SCENE = Scene(320, 240)
FIRST, SECOND = (SCENE.render([Thing(5, y)], Viewpoint(yaw=y / 5)).image for y in (0, 0.1))


def detect_change(first, second):
    monitor = IlluminationMonitor()
    assert monitor.detect_change(first) is None
    return monitor.detect_change(second)


@pytest.mark.parametrize("name", LIGHTING_CHANGES)
def test_change_is_recovered_despite_motion(name):
    relight = LIGHTING_CHANGES[name]
    change = detect_change(FIRST, relight(SECOND))
    assert np.abs(change.apply(FIRST).astype(int) - relight(FIRST)).mean() < 4


def test_motion_a_near_occluder_a_cut_and_black_frames_are_no_change():
    occluded = FIRST.copy()
    occluded[:, 60:260] //= 5
    for second in SECOND, occluded, FIRST[::-1] // 2, np.zeros_like(FIRST):
        assert detect_change(FIRST, second) is None
