"""The filtered position of one target: in the fixed frame with odometry, else in the camera's."""

import copy
import math
from typing import NamedTuple

import numpy as np

from dsnet_tracker.core.results import Box
from dsnet_tracker.geometry.camera import Floats
from dsnet_tracker.geometry.transforms import CameraPose, Transform
from dsnet_tracker.localization.camera_motion import CameraMotion
from dsnet_tracker.localization.depth_surface import Depth
from dsnet_tracker.localization.estimates import Estimate, Location
from dsnet_tracker.localization.kalman_filter import KalmanState
from dsnet_tracker.localization.measurements import (
    BearingMeasurement,
    PoseUnavailableError,
    RangeMeasurement,
)
from dsnet_tracker.localization.range_estimator import RangeEstimator, RangePrediction, StatedSize

MAX_GAP = 1.0
"""Seconds without a measurement after which the filter restarts."""
JUMP_CONFIRMATION_TIME = 0.4
"""Seconds for which a range must persist after a jump before it is accepted."""
_ACCELERATION = 0.7  # m/s² per √Hz
_ANGULAR_ACCELERATION = 0.5  # rad/s² per √Hz: without odometry, a turn moves far targets sideways
_CENTER_NOISE, _CENTER_BIAS = 0.03, 0.05  # of the box's size
_MIN_VELOCITY_MEASUREMENTS = 3
_IDENTITY = Transform()


class Observation(NamedTuple):
    """Everything that one frame says about one target."""

    stamp: int
    """Nanoseconds."""
    measurement: BearingMeasurement
    depth: Depth | None = None
    stated_size: StatedSize = StatedSize()
    camera_pose: CameraPose | None = None
    camera_motion: CameraMotion | None = None

    @property
    def fixed_frame(self) -> str:
        """The frame that the filter runs in; empty for the optical frame."""
        return self.camera_pose.frame_id if self.camera_pose and self.camera_pose.is_fixed else ""

    @property
    def filter_transform(self) -> Transform:
        """The pose of the optical frame in the frame that the filter runs in."""
        return self.camera_pose.transform if self.camera_pose and self.fixed_frame else _IDENTITY


class PositionEstimator:
    """Turns the observations of one target into locations, and remembers the last one."""

    def __init__(self, range_estimator: RangeEstimator) -> None:
        self.range_estimator = range_estimator
        self.last_estimate: Estimate | None = None
        """The last published position. It outlives a loss of the target."""
        self._state: KalmanState | None = None
        self._last_range: RangeMeasurement | None = None
        self._last_stamp: int | None = None
        self._gate = math.inf

    def reset_filter(self) -> None:
        """Restart the filter with the next observation."""
        self._state = None

    def clear_history(self) -> None:
        """Forget the last position too, because the clock or the odometry was reset."""
        self._state = self.last_estimate = None

    def add_enclosing_box(self, box: Box, enclosing_box: Box) -> None:
        """Report the tracker's `box`, and a detection of the whole target in the same frame."""
        if self.range_estimator.add_enclosing_box(box, enclosing_box):
            self.clear_history()

    def update_location(self, observation: Observation) -> Location:
        """Return the location after `observation`.

        Raises:
            PoseUnavailableError: The observation gives no reliable range.
        """
        measurement, transform = observation.measurement, observation.filter_transform
        direction = transform.rotation @ measurement.bearing
        radial = np.outer(direction, direction)
        predicted, age = self._predict_state(observation, radial)
        prediction = None
        if predicted:
            prediction = RangePrediction(math.dist(predicted.mean[:3], transform.translation), age)
        elapsed = self._compute_elapsed(observation.stamp)
        self._last_stamp = observation.stamp
        measured = _measure_range(self.range_estimator, observation, elapsed, prediction)
        position = transform.translation + measured.distance * direction
        noise, bias = _compute_covariances(measurement, measured, transform.rotation)
        if (
            predicted
            and prediction
            and self._is_within_gate(measured, prediction, predicted, direction)
        ):
            state = predicted.correct_state(position, noise)
        elif predicted and age < JUMP_CONFIRMATION_TIME:
            raise PoseUnavailableError("the range has jumped")
        else:
            state = KalmanState.from_measurement(observation.stamp, position, noise)
        self._state, self._last_range, self._gate = state, measured, math.inf
        has_velocity = state.measurement_count >= _MIN_VELOCITY_MEASUREMENTS
        self.last_estimate = estimate = Estimate(
            observation.stamp,
            observation.fixed_frame,
            state.mean[:3],
            state.covariance[:3, :3] + bias,
            state.mean[3:] if has_velocity else None,
            state.covariance[3:, 3:],
            transform.translation,
            transform.rotation @ measurement.up,
        )
        if not observation.fixed_frame:
            return Location(estimate, measured.source)
        return Location(_to_optical_frame(estimate, observation), measured.source, estimate)

    def predict_estimate(self, stamp: int, max_age: float) -> Estimate | None:
        """Extrapolate the last position in the fixed frame to `stamp`, for `max_age` seconds."""
        last = self.last_estimate
        if last is None or not last.frame_id or not 0 < (stamp - last.stamp) * 1e-9 <= max_age:
            return None
        velocity = np.zeros(3) if last.velocity is None else last.velocity
        covariance = np.zeros((6, 6))
        covariance[:3, :3], covariance[3:, 3:] = last.covariance, last.velocity_covariance
        # Vertical velocity at a loss is mostly the box shrinking under an occluder.
        mean = np.append(last.position, velocity - last.up * (velocity @ last.up))
        state = KalmanState(last.stamp, mean, covariance).predict_state(
            stamp, _ACCELERATION**2 * np.eye(3)
        )
        return last._replace(
            stamp=stamp, position=state.mean[:3], covariance=state.covariance[:3, :3]
        )

    def check_redetection(self, observation: Observation, max_speed: float) -> str:
        """Return why the target cannot be where `observation` puts it, or "" if it can.

        `max_speed` is in metres per second. A target that was seen to be faster gets 1.5 times its
        own speed. The estimator's state does not change.
        """
        last = self.last_estimate
        if last is None or last.frame_id != observation.fixed_frame or not max_speed:
            return ""
        age = (observation.stamp - last.stamp) * 1e-9
        if age <= 0:
            return ""
        transform = observation.filter_transform
        direction = transform.rotation @ observation.measurement.bearing
        offset = last.position - transform.translation
        tolerance = 0.3 + 2 * math.sqrt(last.covariance.trace())
        try:
            measured = _measure_range(copy.deepcopy(self.range_estimator), observation, age, None)
            distance, tolerance = measured.distance, tolerance + 2 * measured.bias
        except PoseUnavailableError:
            if not last.frame_id:
                return ""
            distance = max(float(offset @ direction), 0.0)  # the nearest point of the ray
        if last.frame_id:
            displacement = math.dist(distance * direction, offset)
        else:  # the camera may have turned, which leaves only the range to compare
            displacement = abs(distance - math.hypot(*offset))
        speed = 0.0 if last.velocity is None else math.hypot(*last.velocity)
        if displacement <= tolerance + max(max_speed, 1.5 * speed) * age:
            return ""
        return f"the target would have moved {displacement:.1f} m in {age:.2f} s"

    def _compute_elapsed(self, stamp: int) -> float:
        """Return the seconds since the last observation; 1/30 if the stamps stand still."""
        if self._last_stamp is None:
            return 0.0
        return (stamp - self._last_stamp) * 1e-9 if stamp > self._last_stamp else 1 / 30

    def _predict_state(
        self, observation: Observation, radial: Floats
    ) -> tuple[KalmanState | None, float]:
        """Return the state at the observation's stamp, if it is recent, and its age in seconds."""
        state, last = self._state, self.last_estimate
        if state is None or last is None or last.frame_id != observation.fixed_frame:
            return None, math.inf
        age = (observation.stamp - state.stamp) * 1e-9
        if not 0 < age <= MAX_GAP:
            return None, math.inf
        density = _ACCELERATION**2 * np.eye(3)
        if not observation.fixed_frame:
            lateral = _ANGULAR_ACCELERATION * math.hypot(*state.mean[:3])
            density = 2 * density + lateral**2 * (np.eye(3) - radial)
        return state.predict_state(observation.stamp, density), age

    def _is_within_gate(
        self,
        measured: RangeMeasurement,
        prediction: RangePrediction,
        predicted: KalmanState,
        direction: Floats,
    ) -> bool:
        variance = direction @ predicted.covariance[:3, :3] @ direction + measured.noise**2
        gate = 4 * math.sqrt(variance)
        if last := self._last_range:
            # A change of source or of cue changes the bias.
            is_same_source = measured.source is last.source
            gate += abs(measured.bias - last.bias) if is_same_source else measured.bias + last.bias
        # The gate keeps its width from the first outlier, or it would soon admit a passer-by.
        self._gate = min(self._gate, gate)
        return abs(measured.distance - prediction.distance) <= self._gate


def _measure_range(
    estimator: RangeEstimator,
    observation: Observation,
    elapsed: float,
    prediction: RangePrediction | None,
) -> RangeMeasurement:
    pose = observation.camera_pose
    return estimator.measure_range(
        observation.measurement,
        observation.depth,
        observation.stated_size,
        elapsed,
        prediction,
        float(pose.transform.translation[2]) if pose else None,
    )


def _compute_covariances(
    measurement: BearingMeasurement, measured: RangeMeasurement, rotation: Floats
) -> tuple[Floats, Floats]:
    """Return the (3, 3) covariances of a position's noise and of its bias, after `rotation`."""
    x, y, z = measurement.bearing.tolist()
    tangents = np.array([[1 - x * x, -x * y, -x * z], [-x * y, 1 - y * y, -y * z]])
    axes = np.vstack([tangents, measurement.bearing]) @ rotation.T
    extents = measured.distance * np.divide(measurement.box.size, measurement.camera.focal)
    # The centre of a truncated box is not the target's centre.
    is_truncated = np.array([measurement.is_width_truncated, measurement.is_height_truncated])
    bias_factors = _CENTER_BIAS * (
        1 + 2 * is_truncated[:: -1 if measurement.quarter_turns % 2 else 1]
    )
    pixel_size = measured.distance / measurement.camera.focal[0]
    noise = np.append(_CENTER_NOISE * extents + pixel_size, measured.noise)
    bias = np.append(bias_factors * extents + pixel_size, measured.bias)
    floor = 1e-8 * np.eye(3)  # a tangent vanishes at 90° from the optical axis
    return axes.T * noise**2 @ axes + floor, axes.T * bias**2 @ axes


def _to_optical_frame(estimate: Estimate, observation: Observation) -> Estimate:
    """Express a fixed-frame estimate in the optical frame, with velocity relative to the camera."""
    transform = observation.filter_transform.compute_inverse()
    rotation, motion = transform.rotation, observation.camera_motion
    position, velocity = transform.transform_points(estimate.position), None
    if estimate.velocity is not None and motion:
        velocity = rotation @ estimate.velocity + motion.compute_apparent_velocity(position)
    return Estimate(
        estimate.stamp,
        "",
        position,
        rotation @ estimate.covariance @ rotation.T,
        velocity,
        rotation @ estimate.velocity_covariance @ rotation.T,
        np.zeros(3),
        observation.measurement.up,
    )
