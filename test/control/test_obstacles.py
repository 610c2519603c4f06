import math
from types import SimpleNamespace

import numpy as np
import pytest

from dsnet_tracker.control.obstacles import measure_depth_clearance, measure_scan_clearance
from dsnet_tracker.control.settings import ControlSettings
from dsnet_tracker.geometry.transforms import Transform
from dsnet_tracker.simulation.odometry import CAMERA_MOUNT
from dsnet_tracker.simulation.scene import Scene, Thing

SCENE, SETTINGS = Scene(320, 240), ControlSettings()


def measure_clearance(depth):
    return measure_depth_clearance(depth, SCENE.camera, CAMERA_MOUNT, SETTINGS)


def make_scan(ranges):
    return SimpleNamespace(ranges=ranges, angle_min=0, angle_increment=math.pi / 2, range_min=0.1)


def test_depth_ignores_floor_and_objects_beside_corridor():
    assert measure_clearance(SCENE.render([Thing(2.0, 0.9)]).depth) == math.inf


def test_depth_finds_obstacle_in_any_unit_and_resolution():
    depth = SCENE.render([Thing(1.2, 0.5), Thing(3, 0)]).depth
    for variant in depth, depth[::2, ::2], (depth / 1000).astype(np.float32):
        assert measure_clearance(variant) == pytest.approx(1.2, abs=0.01)


def test_depth_ignores_holes_and_speckle_but_not_too_close():
    depth = np.full((240, 320), np.nan, np.float32)
    depth[:50], depth[50:90], depth[120, 160] = np.inf, 0, 0.3
    assert measure_clearance(depth) == math.inf
    depth[130:150, 150:170] = -np.inf
    assert measure_clearance(depth) < 0.1


def test_scan_uses_scanner_pose():
    scan = make_scan([3.0, 0.6, 0.5, math.nan])
    assert measure_scan_clearance(scan, Transform(), SETTINGS) == pytest.approx(3.0)
    backward = Transform(np.diag([-1.0, -1, 1]), np.array([0.1, 0, 0.2]))
    assert measure_scan_clearance(scan, backward, SETTINGS) == pytest.approx(0.6)
    assert measure_scan_clearance(scan, None, SETTINGS) == 0.5


@pytest.mark.parametrize(
    ("reading", "expected"), [(0.0, math.inf), (math.inf, math.inf), (-math.inf, 0.1)]
)
def test_scan_special_values(reading, expected):
    assert measure_scan_clearance(make_scan([reading]), Transform(), SETTINGS) == expected
