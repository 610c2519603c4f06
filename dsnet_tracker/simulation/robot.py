"""A simulated differential-drive base."""

import math

from dsnet_tracker.simulation.scene import Viewpoint

ROBOT_RADIUS = 0.25
COMMAND_TIMEOUT = 0.5
"""Seconds without a command after which the base brakes, as real drivers do."""
_RESPONSE_TIME = 0.1  # seconds, of the first-order velocity controller
_MAX_ACCELERATION, _MAX_ANGULAR_ACCELERATION = 2.5, 6.0
_TIME_STEP = 0.01


class DifferentialDriveRobot:
    """Follows velocity commands with a lag and limited acceleration. It starts at the origin."""

    def __init__(self) -> None:
        self.pose = Viewpoint()
        self.linear = self.angular = 0.0
        """The actual speeds, in m/s and rad/s."""
        self._command, self._command_age = (0.0, 0.0), 0.0

    def set_command(self, linear: float, angular: float) -> None:
        self._command, self._command_age = (linear, angular), 0.0

    def advance(self, duration: float) -> None:
        """Integrate the motion over `duration` seconds."""
        step_count = math.ceil(duration / _TIME_STEP)
        time_step = duration / step_count
        x, y, yaw = self.pose
        for _ in range(step_count):
            self._command_age += time_step
            linear, angular = self._command if self._command_age < COMMAND_TIMEOUT else (0, 0)
            self.linear += time_step * _accelerate(linear - self.linear, _MAX_ACCELERATION)
            self.angular += time_step * _accelerate(
                angular - self.angular, _MAX_ANGULAR_ACCELERATION
            )
            yaw += self.angular * time_step
            x += self.linear * math.cos(yaw) * time_step
            y += self.linear * math.sin(yaw) * time_step
        self.pose = Viewpoint(x, y, yaw)


def _accelerate(speed_error: float, limit: float) -> float:
    return min(max(speed_error / _RESPONSE_TIME, -limit), limit)
