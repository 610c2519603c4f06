"""The control law that keeps a differential-drive robot at a set distance from its target.

Planar vectors are complex numbers: x + iy, in metres. Times are seconds on one monotonic clock.
"""

import cmath
import math
from collections import deque
from enum import Enum
from typing import NamedTuple

from dsnet_tracker.control.settings import ControlSettings
from dsnet_tracker.core.errors import InputError

_MAX_TIME_STEP = 0.1  # seconds; a stalled caller must not produce a step in speed
_FILTER_BANDWIDTH = 5.0  # rad/s, of the critically damped alpha-beta filter
_MAX_INNOVATION = 1.0  # metres; a larger jump is another target, not motion
_FEEDFORWARD_GAIN = 0.9
"""Below 1, because the robot's own motion is inferred from its commands: at 1, the speed of a
robot that is held back would never decay."""
_FEEDFORWARD_RAMP = 0.2  # metres of distance error at which the feedforward is fully applied
_DISTANCE_DEADBAND, _HEADING_DEADBAND = 0.03, 0.02  # metres, radians
_REACTION_TIME = 0.2  # seconds from an obstacle measurement to the start of braking
_MAX_TARGET_DISTANCE = 1000.0  # metres


class FollowState(Enum):
    FOLLOWING = "following"
    SEARCHING = "searching"
    """The pose has timed out: turning toward the last bearing, without driving."""
    WAITING = "waiting"
    """Stopped, without a pose."""
    BLOCKED = "blocked"
    """Stopped by an obstacle, or by an obstacle sensor that has timed out."""


class VelocityCommand(NamedTuple):
    linear: float
    """Metres per second, forward."""
    angular: float
    """Radians per second, counterclockwise."""
    state: FollowState
    reason: str = ""
    """Why the state is not FOLLOWING."""


class _RobotPose(NamedTuple):
    time: float
    position: complex
    yaw: float


class FollowController:
    """Proportional control of distance and heading, with the target's speed as feedforward.

    The commands are integrated into a dead-reckoning frame. Filtering the target in that frame
    compensates the camera's latency, and keeps its last bearing while the robot turns.
    """

    def __init__(self, settings: ControlSettings | None = None) -> None:
        self.settings = settings or ControlSettings()
        self._linear = self._angular = 0.0
        self._poses = deque([_RobotPose(-math.inf, 0j, 0.0)], maxlen=200)
        self._target_position = self._target_velocity = 0j
        self._capture_time = self._arrival_time = -math.inf
        self._clearances: dict[str, tuple[float, float]] = {}

    def update_target(self, x: float, y: float, age: float, now: float) -> None:
        """Add the target's position in the base frame, as it was `age` seconds before `now`.

        Raises:
            InputError: The position is not finite, or `age` exceeds `max_pose_age`.
        """
        if not math.hypot(x, y) < _MAX_TARGET_DISTANCE:
            raise InputError(f"the pose has position ({x:g}, {y:g}); expected finite metres")
        if not abs(age) <= self.settings.max_pose_age:
            raise InputError(
                f"the pose is {age:.2f} s old; max_pose_age is {self.settings.max_pose_age:g} s"
            )
        capture_time = now - max(age, 0.0)
        robot = min(self._poses, key=lambda pose: abs(pose.time - capture_time))
        measured = robot.position + complex(x, y) * cmath.rect(1, robot.yaw)
        elapsed = max(capture_time - self._capture_time, 1e-3)
        predicted = self._target_position + self._target_velocity * min(elapsed, 1.0)
        innovation = measured - predicted
        if elapsed > 1.5 or abs(innovation) > _MAX_INNOVATION:
            self._target_position, self._target_velocity = measured, 0j
        else:
            pole = math.exp(-_FILTER_BANDWIDTH * elapsed)
            self._target_position = predicted + (1 - pole**2) * innovation
            self._target_velocity += (1 - pole) ** 2 * innovation / elapsed
        self._capture_time, self._arrival_time = capture_time, now

    def require_sensor(self, sensor: str) -> None:
        """From now on, stop unless `sensor` has reported a clearance within `sensor_timeout`."""
        self._clearances.setdefault(sensor, (math.inf, -math.inf))

    def update_clearance(self, sensor: str, clearance: float, now: float, age: float = 0.0) -> None:
        """Add a sensor's free distance ahead in metres, measured `age` seconds before `now`.

        Raises:
            InputError: `age` exceeds `sensor_timeout`.
        """
        self.require_sensor(sensor)
        if not abs(age) <= (timeout := self.settings.sensor_timeout):
            raise InputError(f"the data is {age:.2f} s old; sensor_timeout is {timeout:g} s")
        self._clearances[sensor] = clearance, now

    def stop(self) -> None:
        """Set the speed to zero and forget the target, as when the follower is disabled."""
        self._linear = self._angular = 0.0
        self._capture_time = self._arrival_time = -math.inf

    def compute_command(self, now: float) -> VelocityCommand:
        """Return the command to send at `now`. Call it at 10 Hz or more."""
        settings, time_step = self.settings, self._integrate_motion(now)
        pose_interval = now - self._arrival_time
        if reason := self._get_blocking_reason(now):
            command = VelocityCommand(0.0, 0.0, FollowState.BLOCKED, reason)
        elif pose_interval <= settings.pose_timeout:
            offset = self._to_base_frame(now - self._capture_time)
            linear = _clip(
                self._compute_speed(offset),
                self._linear - settings.max_deceleration * time_step,
                self._linear + settings.max_acceleration * time_step,
            )
            angular = self._compute_angular_speed(offset, time_step)
            command = VelocityCommand(linear, angular, FollowState.FOLLOWING)
        elif pose_interval <= settings.pose_timeout + settings.search_timeout:
            angular = self._compute_angular_speed(self._to_base_frame(0.0), time_step)
            reason = f"no pose for {settings.pose_timeout:g} s"
            command = VelocityCommand(0.0, angular, FollowState.SEARCHING, reason)
        else:
            command = VelocityCommand(0.0, 0.0, FollowState.WAITING, "no pose")
        self._linear, self._angular = command.linear, command.angular
        return command

    def _integrate_motion(self, now: float) -> float:
        """Advance the dead-reckoning pose by the last command, and return the time step."""
        time, position, yaw = self._poses[-1]
        time_step = _clip(now - time, 0.0, _MAX_TIME_STEP) if math.isfinite(time) else 0.0
        if now < time:  # a simulated clock was reset
            self.stop()
            self._poses.clear()
            self._clearances = dict.fromkeys(self._clearances, (math.inf, -math.inf))
        rotation = self._angular * time_step
        position += cmath.rect(self._linear * time_step, yaw + rotation / 2)
        self._poses.append(_RobotPose(now, position, yaw + rotation))
        return time_step

    def _get_blocking_reason(self, now: float) -> str:
        for sensor, (clearance, time) in self._clearances.items():
            if now - time > self.settings.sensor_timeout:
                return f"no usable {sensor} data for {self.settings.sensor_timeout:g} s"
            if not clearance > self.settings.stop_distance:
                return f"{sensor} shows an obstacle within {self.settings.stop_distance:g} m"
        return ""

    def _to_base_frame(self, horizon: float) -> complex:
        """Return the target's position in the base frame, `horizon` seconds after its capture."""
        robot = self._poses[-1]
        offset = self._target_position + self._target_velocity * horizon - robot.position
        return offset * cmath.rect(1, -robot.yaw)

    def _compute_speed(self, offset: complex) -> float:
        settings = self.settings
        distance, bearing = cmath.polar(offset)
        error = distance - settings.distance
        if error < _DISTANCE_DEADBAND:
            return 0.0
        radial_speed = (self._target_velocity * cmath.rect(1, -self._poses[-1].yaw - bearing)).real
        feedforward = _FEEDFORWARD_GAIN * radial_speed * min(error / _FEEDFORWARD_RAMP, 1.0)
        speed = (settings.distance_gain * error + feedforward) * max(math.cos(bearing), 0.0)
        clearance = min([distance, *(value for value, _ in self._clearances.values())])
        braking_distance = clearance - settings.stop_distance - self._linear * _REACTION_TIME
        braking_speed = math.sqrt(2 * settings.max_deceleration * max(braking_distance, 0.0))
        return _clip(speed, 0.0, min(settings.max_speed, braking_speed))

    def _compute_angular_speed(self, offset: complex, time_step: float) -> float:
        settings = self.settings
        error = math.remainder(cmath.phase(offset) - settings.heading, math.tau)
        speed = settings.heading_gain * error if abs(error) > _HEADING_DEADBAND else 0.0
        speed = _clip(speed, -settings.max_angular_speed, settings.max_angular_speed)
        max_change = settings.max_angular_acceleration * time_step
        return _clip(speed, self._angular - max_change, self._angular + max_change)


def _clip(value: float, lower: float, upper: float) -> float:
    return min(max(value, lower), upper)
