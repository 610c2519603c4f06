"""A constant-velocity Kalman filter on a position in three dimensions."""

from typing import NamedTuple

import numpy as np

from dsnet_tracker.geometry.camera import Floats

_INITIAL_SPEED = 2.0  # m/s: the standard deviation of a new target's velocity


class KalmanState(NamedTuple):
    """Position in metres and velocity in metres per second, at one stamp. It is immutable."""

    stamp: int
    """Nanoseconds."""
    mean: Floats
    """x, y, z, vx, vy, vz: shape (6,)."""
    covariance: Floats
    """Shape (6, 6)."""
    measurement_count: int = 1

    @classmethod
    def from_measurement(cls, stamp: int, position: Floats, noise: Floats) -> "KalmanState":
        """Start from one `position` (3,) with covariance `noise` (3, 3)."""
        covariance = _INITIAL_SPEED**2 * np.eye(6)
        covariance[:3, :3] = noise
        return cls(stamp, np.append(position, np.zeros(3)), covariance)

    def predict_state(self, stamp: int, acceleration_density: Floats) -> "KalmanState":
        """Advance to `stamp`, under white acceleration of spectral density (3, 3) in m²/s³."""
        step = (stamp - self.stamp) * 1e-9
        transition = np.eye(6) + step * np.eye(6, k=3)
        integrals = np.array([[step**3 / 3, step**2 / 2], [step**2 / 2, step]])
        process_noise = (integrals[:, None, :, None] * acceleration_density[:, None]).reshape(6, 6)
        covariance = transition @ self.covariance @ transition.T + process_noise
        return KalmanState(stamp, transition @ self.mean, covariance, self.measurement_count)

    def correct_state(self, position: Floats, noise: Floats) -> "KalmanState":
        """Fuse a measured `position` (3,) with covariance `noise` (3, 3)."""
        gain = np.linalg.solve(self.covariance[:3, :3] + noise, self.covariance[:3]).T
        covariance = self.covariance - gain @ self.covariance[:3]
        mean = self.mean + gain @ (position - self.mean[:3])
        return KalmanState(
            self.stamp, mean, (covariance + covariance.T) / 2, self.measurement_count + 1
        )
