"""A ridge regression that scores single feature cells, wherever in the target they lie.

A correlation filter fails when its target rotates or deforms. This classifier is less precise,
but does not depend on the target's pose.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from dsnet_tracker.features.feature_maps import Features
from dsnet_tracker.filters.solvers import invert_positive_definite, run_conjugate_gradient
from dsnet_tracker.filters.windows import convert_to_cells, make_gaussian
from dsnet_tracker.models.backbones import STRIDES
from dsnet_tracker.models.dsnet import upsample_2x
from dsnet_tracker.trackers.step.method import CELL_UPDATE_INTERVAL
from dsnet_tracker.trackers.step.online_model import OnlineModel
from dsnet_tracker.trackers.step.records import Feedback

STRIDE = STRIDES[1]
_LABEL_SIGMA, _POOLING_SIGMA = 0.25, 0.2
"""In target sizes."""
_GAIN = 1.8
"""Compensates for the pooling, so that the first frame's target scores about 1."""
_REGULARIZATION = 0.1
_FIRST_FRAME_WEIGHT = 0.2
"""The weight in the normal equations that the first frame keeps."""
_INVERSION_ITERATIONS, _UPDATE_ITERATIONS = 17, 3


class CellSample(NamedTuple):
    """The channels that the classifier reads, each (batch, channels, side, side)."""

    fine: Tensor
    """At stride 8: DSNet's deep channels and the backbone's middle level."""
    coarse: Tensor
    """At stride 16: the backbone's deep level."""


class CellClassifierState(NamedTuple):
    """Normal equations over n channels, the last of which is constant.

    A system is (batch, n + 1, n): the matrix, followed by the right-hand side as a row.
    """

    system: Tensor
    anchor: Tensor
    """The part of `system` that never decays: the first frame's share and the regularization."""
    preconditioner: Tensor
    """(batch, n, n): the inverse of the first frame's matrix."""
    weights: Tensor
    """(batch, 1, n)."""


class CellClassifier(OnlineModel):
    """The classifier for features with the shapes of `example`."""

    pooling_exponents: Tensor
    cell_subsets: Tensor

    def __init__(self, example: Features) -> None:
        super().__init__()
        self.side = example.levels.middle.shape[-1]
        self._channel_counts = [*(maps.shape[1] for maps in self.extract_sample(example)), 1]
        cells = torch.arange(self.side)
        exponents = -0.5 * ((cells[:, None] - cells) * STRIDE / _POOLING_SIGMA) ** 2
        self.register_buffer("pooling_exponents", exponents, persistent=False)
        # Neighboring cells are redundant, so successive updates use one of four interleaved grids.
        indices = torch.arange(self.side**2).view(self.side, self.side)
        subsets = [indices[row::2, column::2].flatten() for row in (0, 1) for column in (0, 1)]
        self.register_buffer("cell_subsets", torch.stack(subsets), persistent=False)

    def extract_sample(self, features: Features) -> CellSample:
        """Return the channels for `compute_scores` and `update`."""
        step = features.deep.shape[-1] // self.side
        deep = features.deep[..., ::step, ::step] if step > 1 else features.deep
        return CellSample(torch.cat([deep, features.levels.middle], 1), features.levels.deep)

    def initialize(self, features: Features, box: Tensor) -> CellClassifierState:
        """Return the state for the target in (batch, 4) `box`."""
        system = _compute_moments(self._stack_cells(self.extract_sample(features), box))
        regularization = _REGULARIZATION * torch.eye(*system.shape[1:], device=box.device)
        anchor, system = _FIRST_FRAME_WEIGHT * system + regularization, system + regularization
        inverse = invert_positive_definite(system[:, :-1], _INVERSION_ITERATIONS)
        return CellClassifierState(system, anchor, inverse, system[:, -1:] @ inverse)

    def compute_scores(
        self, state: CellClassifierState, sample: CellSample, size: Tensor
    ) -> Tensor:
        """Return (batch, side, side): the scores pooled over boxes of `size`, in crop pixels."""
        fine_weights, coarse_weights, bias = (_GAIN * state.weights).split(self._channel_counts, 2)
        fine = (fine_weights @ sample.fine.flatten(2) + bias).view(-1, self.side, self.side)
        coarse = (coarse_weights @ sample.coarse.flatten(2)).unflatten(2, sample.coarse.shape[2:])
        kernels = (self.pooling_exponents / (size * size)[..., None, None]).clamp(min=-20).exp()
        center = self.side // 2
        kernel_x, kernel_y = (
            kernels / kernels[:, :, center : center + 1].sum(3, keepdim=True)
        ).unbind(1)
        scores: Tensor = kernel_y @ (fine + upsample_2x(coarse)[:, 0]) @ kernel_x
        return scores

    def sample_score(self, scores: Tensor, box: Tensor) -> Tensor:
        """Return (batch, 1): `scores` at the center of `box`."""
        weights = make_gaussian(box[:, :2] / STRIDE, 0.5, self.side).flatten(1)
        return (weights * scores.flatten(1)).sum(1, keepdim=True) / weights.sum(1, keepdim=True)

    def update(
        self, state: CellClassifierState, sample: CellSample, feedback: Feedback
    ) -> CellClassifierState:
        subset = feedback.frame_count[:, 0].long() // CELL_UPDATE_INTERVAL % len(self.cell_subsets)
        cells = self._stack_cells(sample, feedback.box)
        indices = self.cell_subsets.index_select(0, subset)[:, None].expand(-1, cells.shape[1], -1)
        moments = _compute_moments(cells.gather(2, indices), 1 - _FIRST_FRAME_WEIGHT)
        system = torch.lerp(state.system, state.anchor + moments, feedback.rate[..., None])
        matrix, right_side = system.split([system.shape[2], 1], 1)
        result = run_conjugate_gradient(
            lambda weights: weights @ matrix,
            state.weights,
            right_side - state.weights @ matrix,
            _UPDATE_ITERATIONS,
            lambda residual: residual @ state.preconditioner,
        )
        return state._replace(system=system, weights=result.solution)

    def _stack_cells(self, sample: CellSample, box: Tensor) -> Tensor:
        """Return (batch, n + 1, side²): the channels, the constant and the label of each cell."""
        center, size = convert_to_cells(box, STRIDE)
        label = make_gaussian(center, _LABEL_SIGMA * size, self.side)[:, None]
        blocks = [sample.fine, upsample_2x(sample.coarse), torch.ones_like(label), label]
        return torch.cat(blocks, 1).flatten(2)


def _compute_moments(cells: Tensor, weight: float = 1.0) -> Tensor:
    """Return `weight` times the unregularized system of (batch, n + 1, count) cells."""
    return (cells * (weight / cells.shape[2])) @ cells[:, :-1].mT
