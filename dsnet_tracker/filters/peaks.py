"""Locating the maximum of a response map with sub-cell precision."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from dsnet_tracker.filters.fourier import get_parseval_weights


class Peaks(NamedTuple):
    """The two highest modes of a response. Positions are x and y, in the caller's unit."""

    position: Tensor
    """(batch, 2)."""
    score: Tensor
    """(batch, 1)."""
    second_position: Tensor
    """(batch, 2): of the highest response at least half a target size from `position`."""
    second_score: Tensor
    """(batch, 1)."""


class PeakFinder(nn.Module):
    """Finds the peaks of periodic responses of `side` × `side` cells."""

    cells: Tensor
    squared_distances: Tensor
    frequencies: Tensor
    phases: Tensor
    amplitudes: Tensor
    basis: Tensor
    newton_terms: Tensor

    def __init__(self, side: int, newton_steps: int) -> None:
        super().__init__()
        self.newton_steps = newton_steps
        axis = torch.arange(side, dtype=torch.float32)
        cells = torch.cartesian_prod(axis, axis).flip(1).T.contiguous()
        # The response is a Fourier series of cosines and sines, taken without its Nyquist term.
        count = (side + 1) // 2
        frequencies = (2 * torch.pi / side * axis[:count]).repeat(2)
        sine_phases = torch.tensor([0, -torch.pi / 2]).repeat_interleave(count)
        weights = get_parseval_weights(side).flatten()[:count].repeat(2) / side
        orders = torch.arange(3)[:, None]
        constants = {
            "cells": cells,
            "squared_distances": (cells / side - 0.5).square().sum(0),
            "frequencies": frequencies,
            "phases": sine_phases + orders * torch.pi / 2,
            "amplitudes": weights * frequencies**orders,
            "basis": torch.cos(frequencies[:, None] * axis + sine_phases[:, None]),
            # Indices of the derivatives (x, y), (y, x), (yy, xx), (xx, yy) and (xy, xy).
            "newton_terms": torch.tensor([1, 3, 3, 1, 6, 2, 2, 6, 4, 4]),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

    def forward(self, response: Tensor, size: Tensor, prior_precision: Tensor) -> Peaks:
        """Return the peaks of (batch, side, side) responses, in cells.

        Args:
            response: The response maps.
            size: (batch, 2): the target's width and height in cells.
            prior_precision: (batch, 1): 1 / σ² of a Gaussian prior on the map's center, with σ in
                map sides. It selects the peak but does not move it.
        """
        scores = response.flatten(1)
        prior = (-0.5 * prior_precision * self.squared_distances).clamp(min=-40).exp()
        index = (scores * prior).argmax(1)
        start = self.cells.T.index_select(0, index)
        distances = ((self.cells - start[..., None]).abs() / size[..., None]).amax(1)
        second_score, second_index = (scores * (distances > 0.5)).max(1)
        return Peaks(
            position=self._refine_position(response, start),
            score=scores.gather(1, index[:, None]),
            second_position=self.cells.T.index_select(0, second_index),
            second_score=second_score[:, None],
        )

    def _refine_position(self, response: Tensor, start: Tensor) -> Tensor:
        """Return the maximum within one cell of `start`, by Newton's method."""
        position = start
        for _ in range(self.newton_steps):
            angles = position[..., None, None] * self.frequencies + self.phases
            # For each axis, the weights of the cells in the derivatives of order 0, 1 and 2.
            weights_x, weights_y = ((self.amplitudes * angles.cos()) @ self.basis).unbind(1)
            derivatives = (weights_y @ response @ weights_x.transpose(1, 2)).flatten(1)
            terms = derivatives.index_select(1, self.newton_terms).split(2, 1)
            gradient, swapped_gradient, swapped_diagonal, diagonal, mixed = terms
            determinant = diagonal * swapped_diagonal - mixed * mixed
            step = (mixed * swapped_gradient - swapped_diagonal * gradient) * determinant
            step = step / (determinant * determinant).clamp(min=1e-30)
            position = start + (position - start + step).clamp(-1, 1)
        return position
