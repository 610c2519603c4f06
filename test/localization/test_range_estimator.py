"""Ranges from scripted boxes with jitter. Each is within 15%, or withheld with a note."""

import functools
import math
import os
from typing import NamedTuple

import numpy as np
import pytest

from dsnet_tracker.core.results import Box
from dsnet_tracker.geometry.camera import Camera
from dsnet_tracker.geometry.transforms import CameraPose, Transform
from dsnet_tracker.localization.measurements import BearingMeasurement, PoseUnavailableError
from dsnet_tracker.localization.position_estimator import Observation, PositionEstimator
from dsnet_tracker.localization.range_estimator import RangeEstimator, StatedSize
from dsnet_tracker.simulation.odometry import compute_camera_pose
from dsnet_tracker.simulation.scene import PASSER_BY_LOOKS, Scene, Thing, Viewpoint, Wall

SCENE, RATE = Scene(256, 192), 15
BACK_WALL = Wall((9, 9), (9, -9), 6)
LEVEL_POSE = compute_camera_pose(Viewpoint())


@functools.lru_cache(maxsize=4)
def render_things(*things):
    return SCENE.render(things)


class Sample(NamedTuple):
    box: Box
    true_range: float
    depth: np.ndarray | None = None
    camera: Camera = SCENE.camera
    camera_pose: CameraPose | None = None


class Case:
    """One seeded variation of distance, size and timing."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.distance, self.y = rng.uniform(3, 5), rng.uniform(-0.4, 0.4)
        self.height, self.frame_count = rng.uniform(1.55, 1.9), int(rng.integers(15, 120))
        self.person = Thing(self.distance, self.y, height=self.height, width=self.height / 3)
        self.camera_pose = LEVEL_POSE if seed % 2 else None

    def ramp(self, start, end, frame_count=None):
        return (
            [start] * 5 + [*np.linspace(start, end, frame_count or self.frame_count)] + [end] * 20
        )

    def walk(self, start, end):
        """Return distances at a walking speed."""
        return self.ramp(start, end, round(abs(end - start) / self.rng.uniform(0.6, 1.2) * RATE))

    def render(self, *others, with_depth=False, **changes):
        frame = render_things(self.person._replace(**changes), *others)
        depth = frame.depth if with_depth else None
        return Sample(frame.box, math.hypot(*frame.position), depth, camera_pose=self.camera_pose)

    def estimate(self, samples, stated_size=None):
        """Return each frame's range over the true range (NaN if withheld), and all the notes."""
        stated_size = stated_size or StatedSize(self.height)
        estimator = PositionEstimator(RangeEstimator(samples[0].box, samples[0].camera.size))
        ratios, notes = [], set()
        for index, (box, true_range, depth, camera, pose) in enumerate(samples):
            jitter = self.rng.normal(0, 0.007 * bool(index), 4) * np.tile(box.size, 2)
            box = Box(*(box + jitter).tolist())
            try:
                measurement = BearingMeasurement.from_box(box, camera, pose.up if pose else None)
                stamp = 10**9 + index * 10**9 // RATE
                observation = Observation(stamp, measurement, depth, stated_size, pose)
                ratios.append(
                    math.hypot(*estimator.update_location(observation).position) / true_range
                )
            except PoseUnavailableError as error:
                ratios.append(math.nan)
                notes.add(str(error))
        return np.array(ratios), " | ".join(sorted(notes))


@pytest.fixture(params=range(int(os.environ.get("DSNET_TEST_SEEDS", 4))))
def case(request):
    return Case(request.param)


def assert_accurate(ratios, min_availability=0.0, tolerance=0.15):
    published = ratios[np.isfinite(ratios)]
    assert np.abs(published - 1).max(initial=0) <= tolerance, ratios.round(2)
    assert len(published) >= min_availability * len(ratios), ratios.round(2)


def crop_box(sample, height_fraction, width_fraction=1.0):
    """Keep the top of the box, and narrow it about its centre."""
    x, y, w, h = sample.box
    box = Box(x + w * (1 - width_fraction) / 2, y, w * width_fraction, h * height_fraction)
    return sample._replace(box=box)


def scale_box(sample, factor):
    box = sample.box
    return sample._replace(box=Box.from_center(box.center, (box.w * factor, box.h * factor)))


def clip_box(sample):
    x, y, w, h = sample.box
    (left, right), (top, bottom) = np.clip([x, x + w], 0, 256), np.clip([y, y + h], 0, 192)
    return sample._replace(box=Box(left, top, right - left, bottom - top))


def transform_camera(sample, pitch=0.0, quarter_turns=0, has_tf=True):
    """Return the sample as a camera sees it that is pitched, or turned about its optical axis."""
    rotation = Transform.from_quaternion(
        (math.sin(pitch / 2), 0, 0, math.cos(pitch / 2)), (0, 0, 0)
    )
    angle = quarter_turns * math.pi / 4
    rotation @= Transform.from_quaternion((0, 0, math.sin(angle), math.cos(angle)), (0, 0, 0))
    step = -1 if quarter_turns % 2 else 1
    camera = Camera(SCENE.camera.size[::step], SCENE.camera.focal, SCENE.camera.center[::step])
    x, y, w, h = sample.box
    edges = [(x + w / 2, y), (x + w / 2, y + h), (x, y + h / 2), (x + w, y + h / 2)]
    rays = SCENE.camera.unproject(edges) @ rotation.rotation
    pixels = rays[:, :2] / rays[:, 2:] * camera.focal + camera.center + 0.5
    return Sample(
        Box(*pixels.min(axis=0), *np.ptp(pixels, axis=0)),
        sample.true_range,
        None if sample.depth is None else np.rot90(sample.depth, quarter_turns),
        camera,
        CameraPose(LEVEL_POSE.transform @ rotation) if has_tf else None,
    )


@pytest.mark.parametrize("position", [(3, 0), (4, 1.8), (9, -3)])
def test_depth_height_and_width_each_give_range(position):
    case = Case(0)
    for stated_size, with_depth in ((0, 0), True), ((case.height, 0), False), ((0, 0.57), False):
        sample = case.render(x=position[0], y=position[1], width=0.57, with_depth=with_depth)
        assert case.estimate([sample], StatedSize(*stated_size))[0] == pytest.approx(1, 0.01)


def test_no_range_without_depth_or_stated_size():
    ratios, notes = Case(0).estimate([Case(0).render()], StatedSize())
    assert np.isnan(ratios).all() and "size is not stated" in notes


def test_depth_of_another_aspect_ratio_is_rejected():
    sample = Case(0).render(with_depth=True)
    assert "align" in Case(0).estimate([sample._replace(depth=sample.depth[30:])], StatedSize())[1]


@pytest.mark.parametrize("with_depth", [False, True])
def test_walking_target_has_range_from_near_to_far(case, with_depth):
    distances = case.walk(case.distance, 1.2) + case.walk(1.2, 6)
    samples = [clip_box(case.render(x=x, y=0.05, with_depth=with_depth)) for x in distances]
    assert_accurate(case.estimate(samples)[0], 0.98, 0.1)


def test_first_box_truncated_by_border_gives_no_range_from_height(case):
    fraction = case.rng.uniform(0.5, 0.8)
    cropped = crop_box(case.render(), fraction)._replace(camera_pose=None)
    start = 192 - cropped.box.h
    samples = [
        cropped._replace(box=cropped.box._replace(y=y)) for y in case.ramp(start, cropped.box.y)
    ]
    samples[-10:] = [cropped._replace(camera_pose=case.camera_pose)] * 10
    ratios, notes = case.estimate(samples)
    assert np.isnan(ratios).all() and "cut the first box" in notes


def test_truncated_first_box_is_confirmed_by_ground_contact(case):
    case.camera_pose = LEVEL_POSE
    ratios, _ = case.estimate([clip_box(case.render(x=x, y=0)) for x in case.walk(1.5, 4)])
    assert_accurate(ratios, 0.5)


def test_first_box_past_border_states_whole_extent(case):
    samples = [case.render(x=x, y=0) for x in case.walk(1.2, 4)]
    assert_accurate(case.estimate(samples[:1] + [clip_box(each) for each in samples[1:]])[0], 0.98)


@pytest.mark.parametrize("narrows", [False, True])
def test_slowly_rising_occluder(case, narrows):
    sample = case.render()
    fractions = case.ramp(1, 0.16, 3 * case.frame_count)
    ratios, notes = case.estimate([crop_box(sample, k, k if narrows else 1) for k in fractions])
    assert_accurate(ratios)
    assert np.isfinite(ratios[:5]).all() and "occluded" in notes


def test_legs_behind_low_wall_and_out_again(case):
    fractions = case.ramp(1, case.rng.uniform(0.45, 0.75), 8)
    samples = [crop_box(case.render(), k, 0.7 + 0.3 * k) for k in fractions]
    distances = case.walk(case.distance, case.distance - 0.8)
    samples += [crop_box(case.render(x=x), fractions[-1], 0.85) for x in distances]
    ratios, _ = case.estimate(samples + [case.render(x=distances[-1])] * 10)
    assert_accurate(ratios)
    assert np.isfinite(ratios[-5:]).all()


@pytest.mark.parametrize("narrows", [False, True])
def test_crouch(case, narrows):
    scales = case.ramp(1, 0.6)
    samples = [
        case.render(height=case.height * k, width=case.height / 3 * (k if narrows else 1))
        for k in scales + scales[::-1]
    ]
    ratios, notes = case.estimate(samples)
    assert_accurate(ratios)
    assert np.isfinite(ratios[-3:]).all() and "crouches" in notes


def test_person_who_turns_and_walks_away_keeps_range(case):
    samples = [case.render(x=3, width=width) for width in case.ramp(0.4, 0.57, 10)]
    samples += [case.render(x=x, width=0.57) for x in case.walk(3, 6)]
    assert_accurate(case.estimate(samples)[0], 1.0, 0.08)


@pytest.mark.parametrize("amplitude", [0.0, 0.03])
def test_tilted_or_nodding_camera_without_tf_keeps_range(case, amplitude):
    tilt = case.rng.uniform(-0.08, 0.08)
    samples = [
        transform_camera(case.render(x=x), tilt + amplitude * math.sin(index / 3), has_tf=False)
        for index, x in enumerate(case.walk(3.2, 7))
    ]
    assert_accurate(case.estimate(samples)[0], 0.95)


def test_upper_body_box_beyond_depth_limit_uses_learned_size(case):
    limit, fraction = case.rng.uniform(3.5, 4.5), case.rng.uniform(0.45, 0.6)
    samples = [crop_box(case.render(x=x, with_depth=True), fraction) for x in case.walk(3, 6)]
    samples = [each._replace(depth=each.depth * (each.depth < 1000 * limit)) for each in samples]
    assert_accurate(case.estimate(samples)[0], 0.95)


@pytest.mark.parametrize("half_length", [0.3, 3])
@pytest.mark.parametrize("is_size_stated", [False, True])
def test_target_behind_counter(case, half_length, is_size_stated):
    x, y = case.distance / 2, case.y / 2
    counter = Wall((x, y + half_length), (x, y - half_length), case.rng.uniform(0.9, 1.0))
    samples = [case.render(counter, BACK_WALL, with_depth=True)] * 30
    stated_size = StatedSize(case.height * is_size_stated)
    assert_accurate(case.estimate(samples, stated_size)[0], 1.0)


@pytest.mark.parametrize("valid_frame_count", [0, 10])
@pytest.mark.parametrize("is_size_stated", [False, True])
def test_depth_holes_on_target_in_loose_box(case, valid_frame_count, is_size_stated):
    wall = Wall((2 * case.distance, 9), (2 * case.distance, -9), 6)
    sample = scale_box(case.render(wall, with_depth=True), case.rng.uniform(1.25, 1.5))
    with_holes = sample._replace(depth=sample.depth * (sample.depth != round(case.distance * 1000)))
    samples = [sample] * valid_frame_count + [with_holes] * 40
    ratios, notes = case.estimate(samples, StatedSize(case.height * is_size_stated))
    assert_accurate(ratios, 1.0 if valid_frame_count else 0.0)
    assert valid_frame_count or "hole" in notes


def test_passer_by_in_front_does_not_take_over_range(case):
    samples = [
        case.render(Thing(case.distance - 1, y, PASSER_BY_LOOKS[0]), BACK_WALL, with_depth=True)
        for y in case.walk(1.2, -1.2)
    ]
    assert_accurate(case.estimate(samples, StatedSize())[0], 0.7, 0.08)


@pytest.mark.parametrize(
    ("factor", "dtype"), [(4, np.uint16), (10, np.uint16), (0.1, np.uint16), (1, np.float32)]
)
def test_depth_in_wrong_unit_contradicts_stated_height(case, factor, dtype):
    sample = case.render(with_depth=True)
    depth = np.minimum(sample.depth * float(factor), 65535).astype(dtype)
    ratios, notes = case.estimate([sample._replace(depth=depth)] * 40)
    assert np.isnan(ratios).all() and "depth_unit" in notes


@pytest.mark.parametrize("quarter_turns", [1, 2, 3])
@pytest.mark.parametrize("with_depth", [False, True])
def test_camera_mounted_on_its_side(case, quarter_turns, with_depth):
    counter = Wall((1.5, 3), (1.5, -3), 0.9)
    samples = [case.render(counter, x=x, with_depth=with_depth) for x in case.walk(3, 4)]
    samples = [transform_camera(each, quarter_turns=quarter_turns) for each in samples]
    assert_accurate(case.estimate(samples)[0], 1.0, 0.05)


def test_box_that_shrinks_at_image_side(case):
    samples = [case.render(y=y) for y in np.linspace(0.4, 0.63, 40) * case.distance]
    samples = [
        scale_box(clip_box(each), 0.6 + 0.4 * clip_box(each).box.w / each.box.w) for each in samples
    ]
    ratios, notes = case.estimate(samples)
    assert_accurate(ratios, 0.4)
    assert "edge" in notes
