"""The TF tree of the built-in scene: odom → base_link → the camera's optical frame."""

import math

import numpy as np

from dsnet_tracker.geometry.transforms import CameraPose, Transform
from dsnet_tracker.simulation.scene import CAMERA_HEIGHT, Viewpoint

ODOMETRY_FRAME, BASE_FRAME = "odom", "base_link"
CAMERA_MOUNT = Transform(
    np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]), np.array([0, 0, CAMERA_HEIGHT])
)
"""The pose of the optical frame in base_link, which is on the ground below the camera."""


def compute_camera_pose(viewpoint: Viewpoint) -> CameraPose:
    """Return the pose of the optical frame in odom, which is the scene's world frame."""
    cos, sin = math.cos(viewpoint.yaw), math.sin(viewpoint.yaw)
    rotation = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    base_pose = Transform(rotation, np.array([viewpoint.x, viewpoint.y, 0.0]))
    return CameraPose(base_pose @ CAMERA_MOUNT, ODOMETRY_FRAME)


def compute_demo_viewpoint(seconds: float) -> Viewpoint:
    """Return the moving demo camera at `seconds`. It keeps the target of `demo_things` in view.

    From 1 s on it drives back and forth at up to 1 m/s, and pans at up to 0.8 rad/s.
    """
    drive_time = max(seconds - 1, 0)
    pan = 0.16 * math.sin(5 * drive_time) * min(drive_time, 1)
    return Viewpoint(math.cos(drive_time) - 1, 0.0, pan * math.sin(drive_time / 2) ** 2)
