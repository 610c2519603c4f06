"""The clearance of the corridor ahead of the robot, from a depth image or a laser scan.

The base frame has x forward, y left and z up (REP 103). A clearance is in metres along x, and is
infinite for a free corridor.
"""

import functools
import math
from typing import Any

import numpy as np

from dsnet_tracker.control.settings import ControlSettings
from dsnet_tracker.geometry.camera import Camera, Floats
from dsnet_tracker.geometry.transforms import Transform
from dsnet_tracker.localization.depth_surface import Depth

_GRID_COLUMNS = 160
_MIN_DEPTH_POINTS = 6  # fewer are taken for speckle noise
_TOO_CLOSE_DEPTH = 0.05  # metres, substituted for -inf (REP 117)


def measure_depth_clearance(
    depth: Depth, camera: Camera, base_from_camera: Transform, settings: ControlSettings
) -> float:
    """Return the clearance in an (h, w) depth image: uint16 millimetres or float metres."""
    stride = max(depth.shape[1] // _GRID_COLUMNS, 1)
    samples = depth[::stride, ::stride].ravel()
    z = samples / 1000 if depth.dtype == np.uint16 else samples.astype(np.float64)
    z[z == -np.inf] = _TOO_CLOSE_DEPTH
    is_valid = np.isfinite(z) & (z > 0)
    rays = _compute_rays(camera, depth.shape, stride)
    points = base_from_camera.transform_points(rays[is_valid] * z[is_valid, None])
    heights = points[:, 2]
    is_obstacle = (heights >= settings.min_obstacle_height) & (
        heights <= settings.max_obstacle_height
    )
    return _measure_clearance(points[is_obstacle], settings, _MIN_DEPTH_POINTS)


def measure_scan_clearance(
    scan: Any, base_from_scanner: Transform | None, settings: ControlSettings
) -> float:
    """Return the clearance in a `sensor_msgs/LaserScan`.

    Without `base_from_scanner` the direction of the beams is unknown, so each counts as ahead.
    """
    ranges = np.array(scan.ranges, np.float64)
    angles = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
    ranges[ranges == -np.inf] = max(scan.range_min, _TOO_CLOSE_DEPTH)
    is_valid = (ranges > 0) & (ranges >= scan.range_min) & np.isfinite(ranges)
    ranges, angles = ranges[is_valid], angles[is_valid]
    if base_from_scanner is None:
        return float(ranges.min(initial=math.inf))
    points = np.column_stack([ranges * np.cos(angles), ranges * np.sin(angles), 0 * ranges])
    return _measure_clearance(base_from_scanner.transform_points(points), settings, 1)


def _measure_clearance(points: Floats, settings: ControlSettings, min_count: int) -> float:
    x, y = points[:, 0], points[:, 1]
    ahead = x[(x > 0) & (np.abs(y) <= settings.corridor_width / 2)]
    if len(ahead) < min_count:
        return math.inf
    return float(np.partition(ahead, min_count - 1)[min_count - 1])


@functools.lru_cache(maxsize=2)
def _compute_rays(camera: Camera, shape: tuple[int, ...], stride: int) -> Floats:
    """Return the optical-frame rays (n, 3), with z = 1, of every `stride`-th depth pixel."""
    rows, columns = np.mgrid[0 : shape[0] : stride, 0 : shape[1] : stride]
    pixels = np.column_stack([columns.ravel(), rows.ravel()]) + 0.5
    rays = camera.unproject(pixels * np.divide(camera.size, shape[::-1]))
    return np.asarray(rays / np.where(rays[:, 2:] > 0.01, rays[:, 2:], np.nan))
