"""Rigid transforms in three dimensions."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dsnet_tracker.geometry.camera import Floats


def load_rotation_class() -> Any:
    """Return SciPy's `Rotation`. It is imported on first use, to keep start-up short without TF."""
    from scipy.spatial.transform import Rotation

    return Rotation


@dataclass(frozen=True, eq=False)
class Transform:
    """The pose of a child frame in its parent: maps child coordinates to parent coordinates."""

    rotation: Floats = field(default_factory=lambda: np.eye(3))
    """Rotation matrix, shape (3, 3)."""
    translation: Floats = field(default_factory=lambda: np.zeros(3))
    """Metres, shape (3,)."""

    @classmethod
    def from_quaternion(cls, quaternion: ArrayLike, translation: ArrayLike) -> "Transform":
        """Build a transform from a quaternion (x, y, z, w) and a translation in metres."""
        rotation = load_rotation_class().from_quat(quaternion).as_matrix()
        return cls(rotation, np.asarray(translation, np.float64))

    def to_quaternion(self) -> Floats:
        """Return the rotation as a unit quaternion (x, y, z, w)."""
        return np.asarray(load_rotation_class().from_matrix(self.rotation).as_quat())

    def transform_points(self, points: ArrayLike) -> Floats:
        """Map points of shape (..., 3) from the child frame to the parent frame."""
        return np.asarray(np.asarray(points) @ self.rotation.T + self.translation)

    def compute_inverse(self) -> "Transform":
        """Return the pose of the parent frame in the child frame."""
        return Transform(self.rotation.T, -self.translation @ self.rotation)

    def __matmul__(self, other: "Transform") -> "Transform":
        """Compose transforms: `a_from_b @ b_from_c` is `a_from_c`."""
        return Transform(self.rotation @ other.rotation, self.transform_points(other.translation))


@dataclass(frozen=True, eq=False)
class CameraPose:
    """The pose of the camera's optical frame in a reference frame whose z axis points up."""

    transform: Transform
    frame_id: str = "odom"
    """The name of the reference frame."""
    is_fixed: bool = True
    """False if the reference frame moves with the robot, and so gives only the up direction."""

    @property
    def up(self) -> Floats:
        """The up direction as a unit vector in the optical frame."""
        return np.asarray(self.transform.rotation[2])
