import itertools
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from dsnet_tracker.core.settings import read_setting_values
from dsnet_tracker.filters.windows import make_gaussian
from dsnet_tracker.models.model import Model
from dsnet_tracker.training.augment import augment_batch
from dsnet_tracker.training.distillation import TEACHER_CHANNELS
from dsnet_tracker.training.loader import PairBatch
from dsnet_tracker.training.losses import Objective
from dsnet_tracker.training.settings import TrainSettings
from dsnet_tracker.training.tracking_layers import (
    compute_cell_scores,
    compute_filter_response,
    pool_cell_scores,
)

RECIPE = Path(__file__).parents[2] / "config/train_gpu.yaml"


def make_random_maps(*shape):
    torch.manual_seed(0)
    return torch.randn(2, *shape, dtype=torch.float64)


@pytest.mark.parametrize("side", [4, 5])
@pytest.mark.parametrize(
    "layer",
    [lambda x, y, z: compute_filter_response(x, y, z, 0.1, x.shape[-1]), compute_cell_scores],
    ids=["filter", "cell classifier"],
)
def test_layer_gradients_match_finite_differences(layer, side):
    template, search = (maps.requires_grad_() for maps in make_random_maps(2, 2, side, side))
    label = make_gaussian(torch.tensor([[1.0, 2], [2.5, 1]]).double(), 1.0, side)
    assert torch.autograd.gradcheck(lambda x, z: layer(x, label, z), (template, search))


@pytest.mark.parametrize("side", [6, 7])
def test_filter_layer_is_ridge_regression_over_all_shifts(side):
    def stack_shifts(maps):
        shifts = itertools.product(range(side), repeat=2)
        return torch.stack([maps.roll((-y, -x), (-2, -1)).flatten() for y, x in shifts])

    template, search = make_random_maps(1, 3, side, side)
    label = make_gaussian(torch.tensor([[2.0, 3.5]]).double(), 1.0, side)
    samples, ridge = stack_shifts(template), 0.3 * template.square().sum()
    system = samples.T @ samples + ridge * torch.eye(samples.shape[1])
    weights = torch.linalg.solve(system, samples.T @ label.flatten())
    response = compute_filter_response(template, label, search, 0.3, side)
    torch.testing.assert_close(response.flatten(), stack_shifts(search) @ weights)


def test_pooled_cell_scores_peak_at_the_shifted_target():
    template = make_random_maps(1, 60, 12, 12)[0]
    label = make_gaussian(torch.tensor([[4.0, 5]]).double(), 1.0, 12)
    scores = compute_cell_scores(template, label, template.roll((1, 3), (2, 3)))
    pooled = pool_cell_scores(scores, torch.tensor([[4.0, 4]]).double(), 24)
    assert divmod(int(pooled.argmax()), 24) == (12, 14)


class HostTensorRecorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operators = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **(kwargs or {}))
        leaves = tree_leaves((args, kwargs, result))
        if any(isinstance(leaf, torch.Tensor) and leaf.is_cpu for leaf in leaves):
            self.operators.append(operator)
        return result


def test_step_needs_no_host_data_and_reaches_every_parameter(monkeypatch):
    """A CUDA graph allows no transfer. Meta tensors have no values, so reading one raises."""
    settings = TrainSettings.parse(read_setting_values(RECIPE))
    objective = Objective(Model(settings.network), settings.loss, symmetric=True).to("meta")
    autocast = torch.autocast
    monkeypatch.setattr(torch, "autocast", lambda _, enabled: autocast("cpu", enabled=enabled))
    with torch.device("meta"):
        crops, boxes = torch.empty(8, 64, 64, 3).byte(), torch.empty(8, 4)
        pairs = PairBatch(crops, boxes, boxes, boxes, torch.empty(8), torch.empty(8).long())
        teacher_maps = torch.empty(2, TEACHER_CHANNELS, 8, 8)
    objective(augment_batch(pairs, settings.augment), teacher_maps)  # Fills caches of constants.
    with HostTensorRecorder() as recorder:
        objective(augment_batch(pairs, settings.augment), teacher_maps)["loss"].backward()
    assert recorder.operators == []
    assert all(weight.grad is not None for weight in objective.parameters())
