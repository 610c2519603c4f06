"""Identity through the public interface: crossings, lighting, saved targets and hints."""

import numpy as np
import pytest
from lighting_changes import LIGHTING_CHANGES

from dsnet_tracker import State, create_tracker
from dsnet_tracker.core.errors import InputError
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.simulation.scene import PASSER_BY_LOOKS, Scene, Thing

SCENE = Scene(480, 360)
FIRST = SCENE.render([Thing(5, 0)])


@pytest.fixture(scope="module")
def shared_tracker():
    return create_tracker(device="cpu")


@pytest.fixture
def tracker(shared_tracker):
    shared_tracker.init(FIRST.image, FIRST.box)
    for _ in range(12):
        shared_tracker.update(FIRST.image)
    return shared_tracker


def is_on_target(result, frame):
    return result.state is State.TRACKING and compute_iou(result.box, frame.box) > 0.6


def update_repeatedly(tracker, frame, count):
    return [tracker.update(frame.image) for _ in range(count)]


def lose_target(tracker):
    assert update_repeatedly(tracker, SCENE.render([]), 6)[-1].state is State.LOST


@pytest.mark.parametrize("look", PASSER_BY_LOOKS[:2])
def test_target_is_picked_up_on_the_far_side_of_a_crossing(tracker, look):
    for step in range(45):
        frame = SCENE.render([Thing(5, 0.03 * step), Thing(4.3, 1.2 - 0.035 * step, look)])
        result = tracker.update(frame.image)
        assert result.state is not State.TRACKING or compute_iou(result.box, frame.box) > 0.2
    assert is_on_target(result, frame)


def test_stranger_at_the_last_position_is_not_taken(tracker):
    lose_target(tracker)
    results = update_repeatedly(tracker, SCENE.render([Thing(5, 0, PASSER_BY_LOOKS[0])]), 20)
    assert {result.state for result in results} == {State.LOST}


@pytest.mark.parametrize("name", LIGHTING_CHANGES)
def test_identity_survives_a_lighting_change_and_its_end(tracker, name):
    relit = FIRST._replace(image=LIGHTING_CHANGES[name](FIRST.image))
    assert is_on_target(update_repeatedly(tracker, relit, 8)[-1], FIRST)
    assert is_on_target(update_repeatedly(tracker, FIRST, 8)[-1], FIRST)


def test_target_of_a_very_dark_first_frame_is_kept(tracker):
    tracker.init(FIRST.image // 12, FIRST.box)
    assert is_on_target(update_repeatedly(tracker, FIRST, 8)[-1], FIRST)


def test_frames_that_are_black_from_the_start_are_not_tracking(tracker):
    black = FIRST._replace(image=np.zeros_like(FIRST.image))
    tracker.init(black.image, black.box)
    assert State.TRACKING not in {result.state for result in update_repeatedly(tracker, black, 9)}


def test_saved_target_is_found_by_another_tracker_on_another_camera(tracker, tmp_path):
    tracker.save_target(tmp_path / "operator.target", {"label": "operator"})
    other = create_tracker("msc_cco", device="cpu")
    assert other.load_target(tmp_path / "operator.target") == {"label": "operator"}
    frame = Scene(640, 360).render([Thing(4.5, -1.5), Thing(5, 0, PASSER_BY_LOOKS[0])])
    results = update_repeatedly(other, frame, 20)
    assert results[0] == ((0, 0, 0, 0), 0, State.LOST)
    assert all(is_on_target(each, frame) for each in results if each.state is State.TRACKING)
    assert results[-1].state is State.TRACKING


def test_failed_load_keeps_the_target(tracker, tmp_path):
    with pytest.raises(InputError, match="no target file"):
        tracker.load_target(tmp_path / "absent")
    assert is_on_target(tracker.update(FIRST.image), FIRST)


def test_detection_finds_the_target_at_another_size_but_never_a_stranger(tracker):
    lose_target(tracker)
    frame = SCENE.render([Thing(12, -5), Thing(5, 0, PASSER_BY_LOOKS[1])])
    tracker.add_detections([(np.nan, 0, 5, 5), *(person.box for person in frame.people)])
    assert is_on_target(update_repeatedly(tracker, frame, 6)[-1], frame)


def test_camera_motion_moves_the_search_region(tracker):
    tracker.apply_camera_motion([[1, 0, 170], [0, 1, 0], [0, 0, 1]])
    moved = FIRST._replace(box=FIRST.box._replace(x=FIRST.box.x + 170))
    assert is_on_target(tracker.update(np.roll(FIRST.image, 170, 1)), moved)


def test_rejected_redetection_returns_to_lost(tracker):
    lose_target(tracker)
    assert any(tracker.update(FIRST.image).state is State.TRACKING for _ in range(8))
    assert tracker.state_cause == "the target was re-detected"
    tracker.reject_redetection()
    assert tracker.update(FIRST.image).state is State.LOST
