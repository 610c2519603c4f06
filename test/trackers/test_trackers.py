"""The behavior of `init` and `update` for every tracker, including difficult inputs."""

import functools

import cv2
import numpy as np
import pytest
from tracking_steps import needs_cuda, read_paper_settings

from dsnet_tracker import Box, State, create_tracker
from dsnet_tracker.core.errors import InputError, NotInitializedError, SettingsError
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.simulation.scene import Scene, Thing
from dsnet_tracker.trackers.base import update_batch
from dsnet_tracker.trackers.registry import TRACKERS

SCENE = Scene(480, 360)


@functools.cache
def render_frame(x=5.0, y=0.0, *others):
    return SCENE.render([Thing(x, y), *others])


def render_approach(count=12):
    return [render_frame(5 - 0.03 * step, 0.04 * step) for step in range(count)]


def track_frames(tracker, frames, transform=lambda image: image):
    tracker.init(transform(frames[0].image), frames[0].box)
    return [tracker.update(transform(each.image)) for each in frames[1:]]


def is_tracking_target(result, frame):
    return result.state is State.TRACKING and compute_iou(result.box, frame.box) > 0.6


@pytest.fixture(scope="module", params=TRACKERS)
def tracker(request):
    return create_tracker(request.param, device="cpu")


def test_approaching_target_is_tracked(tracker):
    frames = render_approach(50)
    results = track_frames(tracker, frames)
    assert all(map(is_tracking_target, results, frames[1:]))
    assert results[-1].box.h == pytest.approx(frames[-1].box.h, rel=0.07)


def test_size_of_static_target_neither_jitters_nor_drifts(tracker):
    random, static_frame = np.random.default_rng(0), render_frame()

    def add_noise(image):
        return cv2.add(image, random.integers(0, 8, image.shape, np.uint8))

    heights = np.array(
        [result.box.h for result in track_frames(tracker, [static_frame] * 150, add_noise)]
    )
    assert np.abs(heights / static_frame.box.h - 1).max() < 0.05
    assert np.diff(heights).std() < 0.01 * static_frame.box.h


@pytest.mark.parametrize("name", TRACKERS)
def test_paper_settings_track_target(name, eager_runtime):
    frames = render_approach(8)
    results = track_frames(create_tracker(name, **read_paper_settings(name)), frames)
    assert compute_iou(results[-1].box, frames[-1].box) > 0.6


def test_target_is_lost_in_black_frames_and_redetected(tracker):
    frames = render_approach()
    last = track_frames(tracker, frames)[-1]
    black_results = [tracker.update(np.zeros_like(frames[0].image)) for _ in range(100)]
    assert all(result.state is not State.TRACKING for result in black_results)
    assert {(result.state, result.box) for result in black_results[2:]} == {(State.LOST, last.box)}
    assert is_tracking_target([tracker.update(frames[-1].image) for _ in range(8)][-1], frames[-1])


def test_target_is_redetected_at_opposite_image_border(tracker):
    results = track_frames(tracker, [render_frame(5, 1.8 + 0.08 * step) for step in range(40)])
    assert render_frame(5, 1.8 + 0.08 * 39).box is None
    assert results[-1].state is State.LOST
    back = [render_frame(5, -3.6 + 0.08 * step) for step in range(32)]
    assert is_tracking_target([tracker.update(each.image) for each in back][-1], back[-1])


@pytest.mark.parametrize("look", ["wall", "look_alike"])
def test_occluder_is_neither_learned_nor_tracked(tracker, look):
    offsets = [*np.linspace(-1.4, 0, 20), *[0] * 40, *np.linspace(0, 1.6, 24)]
    frames = [render_frame(5, 0, Thing(4.5, float(offset), look)) for offset in offsets]
    results = track_frames(tracker, frames)
    assert all(result.state is not State.TRACKING for result in results[22:58])
    assert is_tracking_target(results[-1], frames[-1])


@pytest.mark.parametrize(
    "box",
    [
        (200.3, 110.7, 50.5, 80.25),
        (-20, 100, 90, 90),
        (238, 80, 4, 200),
        (228, 150, 8, 8),
        (0, 0, 480, 360),
    ],
    ids=["fractions", "partly outside", "thin", "tiny", "whole frame"],
)
def test_unusual_boxes_are_tracked(tracker, box):
    image = render_frame().image
    tracker.init(image, box)
    for shift in range(1, 5):
        translation = np.float32([[1, 0, shift], [0, 1, 0]])
        result = tracker.update(
            cv2.warpAffine(image, translation, (480, 360), borderMode=cv2.BORDER_REPLICATE)
        )
    assert result.state is State.TRACKING
    assert compute_iou(result.box, Box(*box)._replace(x=box[0] + 4)) > 0.5


@pytest.mark.parametrize(
    "box", [(10, 10, 0, 20), (10, 10, -5, 20), (np.nan, 10, 20, 20), (500, 10, 20, 20), (1, 2, 3)]
)
def test_invalid_box_raises_and_keeps_target(tracker, box):
    tracker.init(render_frame().image, render_frame().box)
    with pytest.raises(InputError, match=r"box \(.*480×360 image"):
        tracker.init(render_frame().image, box)
    assert is_tracking_target(tracker.update(render_frame().image), render_frame())


def test_other_image_layouts_match_bgr_results(tracker):
    def convert_to_grey(image):
        return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)

    frames = render_approach(4)
    bgr_results = track_frames(tracker, frames)
    assert (
        track_frames(tracker, frames, lambda image: cv2.cvtColor(image, cv2.COLOR_BGR2BGRA))
        == bgr_results
    )
    assert track_frames(tracker, frames, np.asfortranarray) == bgr_results
    assert (
        track_frames(tracker, frames, lambda image: image[..., ::-1].copy()[..., ::-1])
        == bgr_results
    )
    grey_results = track_frames(
        tracker, frames, lambda image: cv2.cvtColor(convert_to_grey(image), cv2.COLOR_GRAY2BGR)
    )
    assert track_frames(tracker, frames, convert_to_grey) == grey_results
    assert (
        track_frames(tracker, frames, lambda image: convert_to_grey(image)[..., None])
        == grey_results
    )


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((9, 9, 3), np.float32), "float32"),
        (np.zeros((0, 9, 3), np.uint8), r"\(0, 9, 3\)"),
        (np.zeros((9, 9, 2), np.uint8), r"\(9, 9, 2\)"),
        (None, "NoneType"),
    ],
)
def test_invalid_image_raises(tracker, image, message):
    tracker.init(render_frame().image, render_frame().box)
    with pytest.raises(InputError, match=message):
        tracker.update(image)
    with pytest.raises(InputError, match=message):
        tracker.init(image, (1, 1, 4, 4))


def test_black_target_gives_finite_results(tracker):
    blank = np.zeros((120, 160, 3), np.uint8)
    tracker.init(blank, (40, 40, 30, 30))
    for image in [blank] * 5 + [render_frame().image[:120, :160]] * 5:
        result = tracker.update(image)
        assert np.isfinite(result.box).all() and 0 <= result.confidence <= 1


def test_update_raises_before_init(tracker):
    with pytest.raises(NotInitializedError, match="init before update"):
        create_tracker(tracker.name).update(render_frame().image)


def test_second_init_matches_new_tracker(tracker):
    track_frames(tracker, render_approach()[::-1])
    assert track_frames(tracker, render_approach()) == track_frames(
        create_tracker(tracker.name, device="cpu"), render_approach()
    )


def test_target_is_kept_when_resolution_changes(tracker):
    track_frames(tracker, [render_frame()] * 3)
    result = tracker.update(cv2.resize(render_frame().image, None, fx=2, fy=2))
    assert result.state is State.TRACKING
    assert compute_iou(result.box, np.multiply(render_frame().box, 2)) > 0.8


def test_batched_update_matches_separate_updates():
    frames, trackers = render_approach(5), [create_tracker(name, device="cpu") for name in TRACKERS]
    separate = [track_frames(each, frames) for each in trackers]
    for each in trackers:
        each.init(frames[0].image, frames[0].box)
    batched = [tuple(update_batch(trackers, each.image)) for each in frames[1:]]
    assert batched == list(zip(*separate, strict=True))


@needs_cuda
@pytest.mark.parametrize("name", TRACKERS)
def test_gpu_boxes_match_cpu_boxes(name):
    on_cpu, on_gpu = (
        track_frames(create_tracker(name, device=each), render_approach())
        for each in ("cpu", "cuda")
    )
    assert compute_iou([each.box for each in on_cpu], [each.box for each in on_gpu]).min() > 0.9


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "eco"}, "unknown tracker 'eco'"),
        ({"threads": 0}, "threads"),
        ({"window": {"sied": 160}}, "did you mean 'window.side'"),
        ({"presence.keep": 2}, "'presence.keep' cannot be 2"),
    ],
)
def test_invalid_argument_raises(arguments, message):
    with pytest.raises(SettingsError, match=message):
        create_tracker(**arguments)
