"""The batched sampling and the templates, against their direct definitions."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dsnet_tracker.features.channels import subtract_mean
from dsnet_tracker.trackers.hcf import sampling
from dsnet_tracker.trackers.hcf.settings import LearningSettings, ObservationSettings
from dsnet_tracker.trackers.hcf.templates import HistogramTemplate, LearnedTemplate


def make_maps(channel_count, seed=0):
    return torch.rand(1, channel_count, 24, 24, generator=torch.Generator().manual_seed(seed))


def make_boxes(*boxes):
    """Return (1, 4, count) from boxes x, y, w, h in cells."""
    rows = torch.tensor([[x + w / 2, y + h / 2, w, h] for x, y, w, h in boxes])
    return sampling.normalize_box(rows, 24).permute(2, 1, 0)


def score_boxes(template, state, maps, boxes):
    return template.score_boxes(state, template.prepare_maps(state, maps), boxes)[0]


@given(st.integers(0, 12), st.integers(0, 12), st.integers(1, 6), st.integers(1, 6))
def test_integral_image_gives_cell_sums(x, y, w, h):
    maps, box = make_maps(3), make_boxes((x, y, 2 * w, 2 * h))
    sums = sampling.sum_cells(
        sampling.compute_integral_image(maps), box, HistogramTemplate(2).corners
    )
    expected = maps[0, :, y : y + 2 * h, x : x + 2 * w].reshape(3, 2, h, 2, w).sum((2, 4))
    torch.testing.assert_close(sums[0, ..., 0], expected, atol=1e-3, rtol=0)


@given(st.floats(-8, 24), st.floats(-8, 24), st.floats(1, 30), st.floats(1, 30))
def test_learned_score_is_inner_product_of_template_and_patch(x, y, w, h):
    maps, box = make_maps(3), make_boxes((x, y, w, h))
    template = LearnedTemplate(ObservationSettings(cells=4), LearningSettings(first_iterations=2))
    state = template.initialize(maps, make_boxes((8, 8, 6, 6)))
    patch = sampling.sample_patch(subtract_mean(maps), box, sampling.make_offsets(4, 4))
    expected = (state.weights * patch * state.gain).sum()
    torch.testing.assert_close(score_boxes(template, state, maps, box)[0], expected)


def test_histogram_score_is_bhattacharyya_coefficient():
    maps, template = make_maps(5) ** 8, HistogramTemplate(1)
    state = template.initialize(maps, make_boxes((2, 3, 4, 5)))
    target, other = maps[0, :, 3:8, 2:6].sum((1, 2)), maps[0, :, 10:13, 15:18].sum((1, 2))
    expected = float((target / target.sum() * other / other.sum()).sqrt().sum())
    boxes = make_boxes((2, 3, 4, 5), (15, 10, 3, 3), (40, 40, 3, 3))
    scores = score_boxes(template, state, maps, boxes)
    assert scores.tolist() == pytest.approx([1, expected, 0], abs=1e-3)


@pytest.mark.parametrize(
    ("template", "rate"),
    [
        (LearnedTemplate(ObservationSettings(), LearningSettings()), 1.0),
        (HistogramTemplate(8), 0.3),
    ],
    ids=["learned", "histogram"],
)
def test_template_locates_target_and_learns_new_appearance(template, rate):
    old_maps, new_maps, box = make_maps(6) ** 4, make_maps(6, seed=1) ** 4, make_boxes((8, 8, 8, 8))
    positions = [(x, y, 8, 8) for x in range(16) for y in range(16)]

    def locate_shifted(state, maps):
        scores = score_boxes(template, state, maps.roll((2, -3), (2, 3)), make_boxes(*positions))
        return positions[scores.argmax()]

    state = template.initialize(old_maps, box)
    assert locate_shifted(state, old_maps) == (5, 10, 8, 8) != locate_shifted(state, new_maps)
    for _ in range(5):
        state = template.update(state, new_maps, box, torch.tensor([[rate]]))
    assert locate_shifted(state, new_maps) == (5, 10, 8, 8)
