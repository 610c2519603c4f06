import numpy as np
import pytest
import torch
from labelled import render_moving_square
from tracking_steps import build_step, extract_features, read_paper_settings

from dsnet_tracker.core.results import Box
from dsnet_tracker.geometry.crops import Crop
from dsnet_tracker.trackers.hcf.fine_tuning import fine_tune_target_map
from dsnet_tracker.trackers.hcf.settings import MapSettings
from dsnet_tracker.trackers.registry import create_method
from dsnet_tracker.trackers.step.records import Query

PAPER_SETTINGS = read_paper_settings("hcf")
(IMAGE,), (IMAGE_BOX,) = render_moving_square(1)
PIXELS = Crop(Box.from_center(Box(*IMAGE_BOX).center, (120, 120)), 160).extract(IMAGE)
TARGET = Box(60, 60, 40, 40)
QUERY = Query(torch.tensor([[40.0, 40.0]]), torch.zeros(1, 1), torch.full((1, 1), 0.5))


def initialize_step(settings):
    step = build_step("hcf", settings)
    crops, boxes = zip(
        *create_method("hcf", settings).make_training_crops(PIXELS, TARGET), strict=True
    )
    return step, step.initialize(extract_features(step, *crops), torch.tensor(boxes).float())


def measure_shifted(step, state, shift_x, shift_y):
    features = extract_features(step, np.roll(PIXELS, (shift_y, shift_x), (0, 1)))
    return step.localize(features, QUERY, state)[0]


def run_stages(settings, compute_log_likelihoods):
    cascade = build_step("hcf", settings).appearance
    stages = cascade.run_stages(compute_log_likelihoods, torch.full((1, 2, 1), 0.5), QUERY)
    return [stage.boxes[0] for stage in stages]


def test_cascade_narrows_onto_target_after_a_jump():
    step, state = initialize_step({"show_particles": True})
    assert measure_shifted(step, state, 0, 0).peak.item() == pytest.approx(1, abs=0.1)
    measurement = measure_shifted(step, state, 50, -37)
    assert measurement.box[0].tolist() == pytest.approx([130, 43, 40, 40], abs=2.5)
    assert measurement.peak > 2 * measurement.second_peak > 0
    stages = measurement.particles[0].split([3000, 400, 100], 1)
    first, second, third = (stage.std(1).sum() for stage in stages)
    assert first > second > third


def test_standard_cascade_only_selects_particles():
    stages = run_stages({"particles.resample": False}, lambda _, boxes: boxes[:, 0])
    first, second, third = (set(map(tuple, boxes.T.tolist())) for boxes in stages)
    assert first > second > third


def test_rejected_particles_are_not_resampled():
    def compute_log_likelihoods(name, boxes):
        return (boxes[:, 0] > 0.4).float() * (name == "map")

    _, second, third = run_stages(
        PAPER_SETTINGS | {"particles.diffusion": 0}, compute_log_likelihoods
    )
    assert second[0].min() < 0.4 < third[0].min()


def test_fine_tuning_fits_the_map_to_the_box():
    step, expected = build_step("hcf"), torch.zeros(20, 20)
    expected[8:13, 8:13] = 1
    target_map = step.get_online_models()["map"].target_map
    levels, box = extract_features(step, PIXELS).levels, torch.tensor([[80.0, 80, 40, 40]])
    parameters = fine_tune_target_map(target_map, levels, box, MapSettings())
    tuned = torch.func.functional_call(target_map, parameters, (levels,))
    tuned_error, error = (
        (each.sigmoid() - expected).abs().mean() for each in (tuned, target_map(levels))
    )
    assert tuned_error < error


@pytest.mark.parametrize("bias", [-100, 100], ids=["rejects all", "rejects none"])
def test_uninformative_map_leaves_decision_to_later_stages(bias):
    step, state = initialize_step(PAPER_SETTINGS)
    state["map"].parameters["decide.bias"].fill_(bias)
    assert measure_shifted(step, state, 12, -8).box[0, :2].tolist() == pytest.approx(
        [92, 72], abs=6
    )
