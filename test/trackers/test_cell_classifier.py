import cv2
import numpy as np
import pytest
import torch
from tracking_steps import build_step, extract_features

from dsnet_tracker.simulation.scene import Scene, Thing
from dsnet_tracker.trackers.cell_classifier import STRIDE
from dsnet_tracker.trackers.search_region import SearchRegion
from dsnet_tracker.trackers.settings import WindowSettings
from dsnet_tracker.trackers.step.records import Feedback

SHIFT = np.array([24, -16])


@pytest.fixture(scope="module")
def step():
    return build_step("msc_dcf")


@pytest.fixture(scope="module")
def scene_crops():
    """The crop around the target, the same crop of the empty scene, and the target's box."""
    occupied, empty = (Scene().render(things) for things in ([Thing(6, 0)], []))
    region = SearchRegion.from_box(occupied.box, occupied.image, WindowSettings(side=160, warp=0))
    box = region.crop.to_crop(occupied.box)
    return (
        region.pixels,
        region.crop.extract(empty.image),
        torch.tensor([[*box.center, *box.size]]).float(),
    )


def rotate_crop(pixels, box, degrees):
    transform = cv2.getRotationMatrix2D(box[0, :2].tolist(), degrees, 1)
    transform[:, 2] += SHIFT
    return cv2.warpAffine(pixels, transform, pixels.shape[:2], borderMode=cv2.BORDER_REPLICATE)


@pytest.mark.parametrize("degrees", [0, 45, 90, 180])
def test_rotated_target_is_located_and_scores_above_empty_scene(step, scene_crops, degrees):
    classifier, (pixels, empty, box) = step.cell_classifier, scene_crops
    state = classifier.initialize(extract_features(step, pixels), box)
    sample = classifier.extract_sample(
        extract_features(step, rotate_crop(pixels, box, degrees), empty)
    )
    target_scores, empty_scores = classifier.compute_scores(state, sample, box[:, 2:])
    row, column = divmod(int(target_scores.argmax()), len(target_scores))
    expected = box[0, :2].numpy() + SHIFT
    assert (column * STRIDE, row * STRIDE) == pytest.approx(expected, abs=1.5 * STRIDE)
    assert target_scores.max() > 1.5 * empty_scores.max()


def test_weights_follow_exact_solution_through_updates(step, scene_crops):
    def assert_system_is_solved(state, tolerance):
        matrix, right_side = state.system[0, :-1].double(), state.system[0, -1].double()
        expected = torch.linalg.solve(matrix, right_side)
        error = state.weights[0, 0] - expected
        assert error @ matrix @ error < tolerance**2 * (expected @ matrix @ expected)

    classifier, (pixels, _, box) = step.cell_classifier, scene_crops
    state = first_state = classifier.initialize(extract_features(step, pixels), box)
    assert_system_is_solved(state, 0.01)
    sample = classifier.extract_sample(extract_features(step, rotate_crop(pixels, box, 90)))
    box = box + torch.tensor([*SHIFT, 0, 0])
    for frame_count in range(2, 40, 2):
        feedback = Feedback(box, None, torch.tensor([[0.04]]), torch.tensor([[frame_count]]))
        state = classifier.update(state, sample, feedback)
    assert_system_is_solved(state, 0.03)
    before, after = (
        classifier.compute_scores(each, sample, box[:, 2:]) for each in (first_state, state)
    )
    assert classifier.sample_score(after, box) > classifier.sample_score(before, box)
