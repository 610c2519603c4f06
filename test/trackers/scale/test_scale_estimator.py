import pytest
import torch

from dsnet_tracker.trackers.scale.scale_estimator import ScaleEstimator
from dsnet_tracker.trackers.step.records import Feedback


def make_embedding(log_width=0.0, log_height=0.0, shift=0.0):
    """Return smooth channels on the box head's grid, for a target of the given relative size."""
    axis = (torch.arange(16) - 7.5) / 8
    points = torch.cartesian_prod(axis, axis).flip(1) - shift
    points = points / torch.tensor([log_width, log_height]).exp()
    generator = torch.Generator().manual_seed(0)
    frequencies, phases = torch.randn(3, 48, generator=generator).split(2)
    return torch.sin(2 * points @ frequencies + 3 * phases)[None]


@pytest.mark.parametrize("change", [(0.05, 0.0), (-0.03, 0.04)])
def test_scale_change_is_estimated_despite_a_shift(change):
    estimator = ScaleEstimator(make_embedding())
    state = estimator.initialize(make_embedding())
    estimate = estimator.estimate_change(state, make_embedding(*change, shift=0.03))
    assert estimate[0].tolist() == pytest.approx(change, abs=0.005)


def test_update_removes_the_accepted_scale_change():
    estimator = ScaleEstimator(make_embedding())
    feedback = Feedback(None, torch.tensor([[0.05, -0.04]]), torch.ones(1, 1), None)
    state = estimator.update(
        estimator.initialize(make_embedding()), make_embedding(0.05, -0.04), feedback
    )
    assert estimator.estimate_change(state, make_embedding()).abs().max() < 0.005
