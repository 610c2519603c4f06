import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsnet_tracker.core.results import Box
from dsnet_tracker.geometry.camera import Camera
from dsnet_tracker.geometry.transforms import CameraPose, Transform
from dsnet_tracker.localization.camera_motion import CameraMotion
from dsnet_tracker.localization.measurements import BearingMeasurement, PoseUnavailableError
from dsnet_tracker.localization.position_estimator import Observation, PositionEstimator
from dsnet_tracker.localization.range_estimator import RangeEstimator, StatedSize
from dsnet_tracker.simulation.odometry import compute_camera_pose
from dsnet_tracker.simulation.scene import Viewpoint

CAMERA, HEIGHT = Camera((640, 480), (500, 500), (319.5, 239.5)), 0.6


def make_estimator():
    return PositionEstimator(RangeEstimator(Box(200, 200, 50, 50), CAMERA.size))


def observe(seconds, position, camera_pose=None, motion=None):
    """Return the observation of a target at `position` in the optical frame, without depth."""
    center = 500 * np.array(position[:2]) / position[2] + (320, 240)
    box = Box.from_center(center, 500 * np.array([0.3, HEIGHT]) / position[2])
    measurement = BearingMeasurement.from_box(box, CAMERA, camera_pose.up if camera_pose else None)
    stamp = round(seconds * 1e9)
    return Observation(stamp, measurement, None, StatedSize(HEIGHT), camera_pose, motion)


def observe_from(seconds, world_position, get_viewpoint=lambda _: Viewpoint()):
    pose, previous = (compute_camera_pose(get_viewpoint(t)) for t in (seconds, seconds - 0.01))
    position = pose.transform.compute_inverse().transform_points(world_position)
    return observe(seconds, position, pose, CameraMotion.from_poses(previous, pose, 0.01))


def test_velocity_converges_under_uneven_stamps():
    estimator, velocity = make_estimator(), np.array([0.3, 0, 0.8])
    for seconds in np.cumsum(np.random.default_rng(0).uniform(0.02, 0.08, 80)):
        position = np.array([-1, 0.2, 3]) + velocity * seconds
        location = estimator.update_location(observe(seconds, position))
    assert location.fixed is None and estimator.predict_estimate(10**10, 100) is None
    assert location.position == pytest.approx(position, abs=0.02)
    assert location.relative.velocity == pytest.approx(velocity, abs=0.03)


@pytest.mark.parametrize("seconds", [0.0, 10.0, 10.5, 13.0])
def test_filter_restarts_on_zero_earlier_repeated_or_late_stamp(seconds):
    estimator = make_estimator()
    for index in range(6):
        estimator.update_location(observe(10 + index / 10, (0, 0, 3)))
    location = estimator.update_location(observe(seconds, (1, 0, 5)))
    assert location.relative.velocity is None
    assert location.position == pytest.approx((1, 0, 5), abs=0.01)


@pytest.mark.parametrize("distance", [6, 1.2])
def test_range_jump_is_withheld_until_it_persists(distance):
    estimator = make_estimator()
    for index in range(11):
        estimator.update_location(observe(index / 10, (0, 0, 2)))
    for seconds in 1.1, 1.2, 1.3:
        with pytest.raises(PoseUnavailableError, match="jumped"):
            estimator.update_location(observe(seconds, (0, 0, distance)))
    location = estimator.update_location(observe(1.5, (0, 0, distance)))
    assert location.relative.velocity is None and location.position[2] == pytest.approx(distance)


def test_orientation_points_at_target_with_z_up():
    relative = make_estimator().update_location(observe(1, (1.5, -0.5, 4))).relative
    fixed = make_estimator().update_location(observe_from(1, (4, -1.5, 1.4))).fixed
    for estimate, forward, up in (
        (relative, (1.5, 0, 4), (0, -1, 0)),
        (fixed, (4, -1.5, 0), (0, 0, 1)),
    ):
        rotation = Transform.from_quaternion(estimate.compute_orientation(), (0, 0, 0)).rotation
        assert rotation[:, 0] == pytest.approx(forward / np.linalg.norm(forward))
        assert rotation[:, 2] == pytest.approx(up)


def test_stationary_target_has_relative_velocity_but_no_ground_velocity():
    estimator = make_estimator()
    for seconds in np.arange(1, 20) / 30:
        observation = observe_from(seconds, (4, 1, 1), lambda t: Viewpoint(t, 0, 0.8 * t))
        location = estimator.update_location(observation)
    assert location.fixed.position == pytest.approx((4, 1, 1), abs=0.02)
    assert np.linalg.norm(location.fixed.velocity) < 0.05
    x, _, z = location.position
    yaw = 0.8 * seconds
    expected = 0.8 * z - np.sin(yaw), 0, -0.8 * x - np.cos(yaw)
    assert location.relative.velocity == pytest.approx(expected, abs=0.06)


def test_prediction_extrapolates_with_growing_covariance_and_expires():
    estimator = make_estimator()
    for seconds in np.arange(1, 31) / 15:
        estimator.update_location(observe_from(seconds, (4, seconds - 1, 1)))
    first, second = (estimator.predict_estimate(stamp * 10**9, 3) for stamp in (3, 4))
    assert second.frame_id == "odom" and second.position == pytest.approx((4, 3, 1), abs=0.1)
    assert estimator.last_estimate.covariance.trace() < first.covariance.trace()
    assert first.covariance.trace() < second.covariance.trace()
    assert estimator.predict_estimate(6 * 10**9, 3) is None


def test_redetection_is_rejected_only_if_unreachable():
    estimator = make_estimator()
    for seconds in np.arange(1, 16) / 15:
        estimator.update_location(observe_from(seconds, (4, 2, 1)))
    assert "would have moved" in estimator.check_redetection(observe_from(1.2, (4, -2, 1)), 4)
    assert "would have moved" in estimator.check_redetection(observe_from(1.2, (10, 5, 1)), 4)
    assert not estimator.check_redetection(observe_from(2.2, (4, -2, 1)), 4)
    assert not estimator.check_redetection(observe_from(1.2, (4, -2, 1)), 0)
    after_turn = observe_from(1.2, (4, 2, 1), lambda _: Viewpoint(yaw=0.9))
    assert not estimator.check_redetection(after_turn, 4)


def test_homography_maps_distant_point_between_images():
    previous, current = (compute_camera_pose(Viewpoint(yaw=yaw)) for yaw in (0.1, 0.3))
    homography = CameraMotion.from_poses(previous, current, 0.1).compute_homography(CAMERA)
    before, after = (
        observe_from(
            1, (500, 100, 50), lambda _, yaw=yaw: Viewpoint(yaw=yaw)
        ).measurement.box.center
        for yaw in (0.1, 0.3)
    )
    mapped = homography @ (*before, 1)
    assert mapped[:2] / mapped[2] == pytest.approx(after)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 2**32))
def test_random_observations_give_finite_location_or_note(seed):
    rng, estimator = np.random.default_rng(seed), make_estimator()
    camera = Camera(CAMERA.size, (250, 250), CAMERA.center, (-0.2, 0, 0, 0), bool(seed % 2))
    stated_size = StatedSize(*rng.choice([0, 0.5, 1.7], 2))
    for index in range(20):
        if index % 4 == 0:
            box = Box(*rng.uniform(-200, 600, 2), *np.exp(rng.uniform(0, 7, 2)))
            pose = CameraPose(Transform.from_quaternion(rng.normal(size=4), rng.normal(size=3)))
        depth = rng.choice([0, np.nan, 1, 3, 1e30], (3, 4)).repeat(8, 0).repeat(8, 1)
        depth, camera_pose = rng.choice([None, 1]) and depth, rng.choice([None, pose, pose])
        try:
            measurement = BearingMeasurement.from_box(box, camera, camera_pose and camera_pose.up)
            stamp = int(rng.choice([0, index, index, index])) * 10**8
            observation = Observation(stamp, measurement, depth, stated_size, camera_pose)
            estimator.check_redetection(observation, 4)
            estimate = estimator.update_location(observation).relative
        except PoseUnavailableError as error:
            assert str(error)
        else:
            assert np.isfinite([*estimate.position, *estimate.compute_orientation()]).all()
            assert np.linalg.eigvalsh(estimate.covariance).min() > 0
