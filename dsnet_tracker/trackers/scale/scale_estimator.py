"""Estimating the change of width and height by one Gauss-Newton step of image alignment.

The box head regresses object boundaries, so it drifts: from a face to the shoulders, from one
person to two. This estimator aligns the box head's embedding with its running mean, and keeps the
size at which the same parts lie at the same positions of the box.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from dsnet_tracker.filters.solvers import invert_positive_definite
from dsnet_tracker.filters.windows import make_tukey_window
from dsnet_tracker.trackers.step.online_model import OnlineModel
from dsnet_tracker.trackers.step.records import Feedback

_WINDOW_SIZE, _WINDOW_FLAT = 11 / 16, 0.6
"""The box is the central half of the grid; the window covers it and its outline."""
_DAMPING = 0.003
_MAX_LOG_CHANGE = 0.3
_INVERSION_ITERATIONS = 8


class ScaleEstimatorState(NamedTuple):
    """A running template of n values, linearized in the log width and log height."""

    template: Tensor
    """(batch, 1, n)."""
    jacobian: Tensor
    """(batch, 2, n)."""
    pseudo_inverse: Tensor
    """(batch, 2, n): maps a template difference to the scale change, with the shift eliminated."""


class ScaleEstimator(OnlineModel):
    """The estimator for box head embeddings like `example`, (batch, grid², channels)."""

    derivatives: Tensor
    window: Tensor
    damping: Tensor

    def __init__(self, example: Tensor) -> None:
        super().__init__()
        self.grid = grid = math.isqrt(example.shape[1])
        cell_size, center = 2 / grid, torch.full((2,), (grid - 1) / 2)
        identity = torch.eye(grid)
        difference = (identity.roll(1, 1) - identity.roll(-1, 1)) / (2 * cell_size)
        positions = (torch.arange(grid)[:, None] - center[0]) * cell_size
        window = make_tukey_window(
            center, torch.full((2,), _WINDOW_SIZE * grid), grid, _WINDOW_FLAT
        )
        constants = {
            # Along one axis, the derivatives with respect to the log scale and to the shift.
            "derivatives": torch.stack([positions * difference, difference]),
            "window": window.flatten().repeat_interleave(example.shape[2]),
            "damping": _DAMPING * torch.eye(4),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

    def initialize(self, embedding: Tensor) -> ScaleEstimatorState:
        """Return the state with `embedding` as the template."""
        batch, grid = len(embedding), self.grid
        along_x = self.derivatives[:, None] @ embedding.reshape(batch, 1, grid, grid, -1)
        along_y = self.derivatives @ embedding.reshape(batch, 1, grid, -1)
        scale_x, shift_x = along_x.flatten(2).split(1, 1)
        scale_y, shift_y = along_y.flatten(2).split(1, 1)
        jacobian = torch.cat([scale_x, scale_y, shift_x, shift_y], 1)
        weighted = jacobian * self.window
        hessian = weighted @ jacobian.mT + self.damping
        inverse = invert_positive_definite(hessian, _INVERSION_ITERATIONS)
        template = embedding.reshape(batch, 1, -1)
        return ScaleEstimatorState(template, jacobian[:, :2], inverse[:, :2] @ weighted)

    def estimate_change(self, state: ScaleEstimatorState, embedding: Tensor) -> Tensor:
        """Return (batch, 2): the log ratios of the target's size to that of the embedded box."""
        difference = state.template - embedding.reshape(state.template.shape)
        change = (state.pseudo_inverse * difference).sum(2)
        return change.clamp(-_MAX_LOG_CHANGE, _MAX_LOG_CHANGE)

    def update(
        self, state: ScaleEstimatorState, sample: Tensor, feedback: Feedback
    ) -> ScaleEstimatorState:
        aligned = (
            sample.reshape(state.template.shape) + feedback.scale_change[:, None] @ state.jacobian
        )
        return self.initialize(torch.lerp(state.template, aligned, feedback.rate[..., None]))
