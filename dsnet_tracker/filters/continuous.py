"""The continuous convolution operator (Wu et al., Eq. 13 and 14) and its least-squares problem.

A sample is the Fourier series of its interpolated feature maps, shifted so that the target lies
at the origin: (batch, channels, rows, 2, side), in the layout of `fourier`. A filter is
(batch, channels, side, side): the values of its own series on a regular grid, where the spatial
penalty is an elementwise product.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from dsnet_tracker.filters import fourier
from dsnet_tracker.filters.sample_memory import SampleMemory, add_sample
from dsnet_tracker.filters.solvers import ConjugateGradientState, run_conjugate_gradient

_CUBIC_COEFFICIENT = -0.75
_MAX_PENALTY_RATIO = 20
"""Relative to the penalty at the target's edge. A higher one only slows the solver."""


class FilterProblem(NamedTuple):
    """Minimize Σ weight ‖sample ∗ filter − label‖² + ‖w · filter‖² over a sample memory."""

    memory: SampleMemory
    label: Tensor
    """(batch, rows, 2, side)."""
    penalty: Tensor
    """w²: (batch, 1, side, side)."""
    values: Tensor
    """The current filter."""
    spectrum: Tensor
    """The spectrum of `values`."""
    data_residual: Tensor
    """The residual of the normal equations without the penalty term."""
    sample_energy: Tensor
    """(batch, 1, 1, 1): the mean diagonal of the data term, for the preconditioner."""
    solver: ConjugateGradientState


def make_interpolation_spectrum(cell_count: int, side: int) -> Tensor:
    """Return the lowest `side` Fourier terms of the bicubic kernel b of Eq. 13: (rows, 1, side)."""
    distances = (torch.arange(64) + 0.5) / 32
    inner = ((_CUBIC_COEFFICIENT + 2) * distances - (_CUBIC_COEFFICIENT + 3)) * distances**2 + 1
    outer = _CUBIC_COEFFICIENT * (((distances - 5) * distances + 8) * distances - 4)
    frequencies = fourier.get_frequencies(side)
    angles = 2 * torch.pi / cell_count * frequencies[:, None] * distances
    profile = angles.cos() @ torch.where(distances < 1, inner, outer) / 16
    # The Nyquist term cannot be shifted by a fraction of a cell.
    profile = profile * (2 * frequencies.abs() < side)
    return profile[: side // 2 + 1, None, None] * profile


def convolve(samples: Tensor, filter_spectrum: Tensor) -> Tensor:
    """Return the spectra of the responses (Eq. 14) of (batch, count, channels, …) samples."""
    return fourier.sum_products(samples, filter_spectrum[:, None], 2)


class ContinuousOperator(nn.Module):
    """The operations on a `FilterProblem` with `side` Fourier coefficients along each axis."""

    offsets: Tensor

    def __init__(self, side: int) -> None:
        super().__init__()
        self.side = side
        self.transform = fourier.FourierTransform(side)
        self.register_buffer("offsets", fourier.get_frequencies(side), persistent=False)

    def shift_to_origin(self, sample: Tensor, center: Tensor) -> Tensor:
        """Return the sample with the (batch, 2) `center`, in grid steps, moved to the origin."""
        angles = center[..., None] * (2 * torch.pi / self.side * self.offsets)
        angles_x, angles_y = angles.split(1, 1)
        angles = (angles_y[..., : self.side // 2 + 1, None] + angles_x[:, None])[..., None, :]
        return fourier.multiply(sample, torch.cat([angles.cos(), angles.sin()], -2))

    def make_penalty(self, size: Tensor, center_value: float, edge_value: float) -> Tensor:
        """Return w², for a quadratic w and a target of (batch, 2) `size` in grid steps."""
        distances = 2 * self.offsets / size[..., None]
        squared_x, squared_y = (distances * distances).chunk(2, 1)
        penalty = center_value + (edge_value - center_value) * (squared_x + squared_y.mT)
        penalty = penalty.clamp(max=_MAX_PENALTY_RATIO * edge_value)
        return (penalty * penalty)[:, None]

    def back_project(self, samples: Tensor, responses: Tensor) -> Tensor:
        """Return the adjoint of `convolve`: a filter, from (batch, count, …) response spectra."""
        spectrum = fourier.sum_products(samples, responses[:, :, None], 1, conjugate_first=True)
        return self.transform.invert(spectrum)

    def create_problem(
        self, memory: SampleMemory, label: Tensor, penalty: Tensor, values: Tensor
    ) -> FilterProblem:
        """Return the problem with the initial filter `values`."""
        spectrum, weights = self.transform(values), memory.weights[..., None, None, None]
        errors = label[:, None] - convolve(memory.samples, spectrum)
        energy = (_compute_energy(memory.samples) * weights).sum(1)
        zeros = torch.zeros_like(values)
        solver = ConjugateGradientState(zeros, zeros, torch.ones_like(energy))
        data_residual = self.back_project(memory.samples, weights * errors)
        return FilterProblem(
            memory, label, penalty, values, spectrum, data_residual, energy, solver
        )

    def add_sample(self, problem: FilterProblem, sample: Tensor, weight: Tensor) -> FilterProblem:
        """Store a sample of (batch, 1) `weight`. Updating the residual costs one sample only."""
        samples, rate = sample[:, None], weight[..., None, None]
        errors = problem.label[:, None] - convolve(samples, problem.spectrum)
        residual, energy = self.back_project(samples, errors), _compute_energy(samples)[:, 0]
        return problem._replace(
            memory=add_sample(problem.memory, sample, weight),
            data_residual=torch.lerp(problem.data_residual, residual, rate),
            sample_energy=torch.lerp(problem.sample_energy, energy, rate),
        )

    def apply_normal_matrix(self, problem: FilterProblem, values: Tensor) -> Tensor:
        """Return the left-hand side of the normal equations for the filter `values`."""
        samples, weights, _ = problem.memory
        responses = convolve(samples, self.transform(values)) * weights[..., None, None, None]
        return self.back_project(samples, responses) + problem.penalty * values

    def solve(self, problem: FilterProblem, iterations: int) -> FilterProblem:
        """Return the problem after `iterations` warm-started conjugate-gradient steps."""
        inverse_diagonal = 1 / (problem.sample_energy + problem.penalty)
        values, residual, solver = run_conjugate_gradient(
            lambda direction: self.apply_normal_matrix(problem, direction),
            problem.values,
            problem.data_residual - problem.penalty * problem.values,
            iterations,
            inverse_diagonal.mul,
            problem.solver,
        )
        return problem._replace(
            values=values,
            spectrum=self.transform(values),
            data_residual=residual + problem.penalty * values,
            solver=solver,
        )


def _compute_energy(samples: Tensor) -> Tensor:
    """Return the mean squared magnitude of each sample's terms: (batch, count, 1, 1, 1)."""
    return 2 * (samples * samples).flatten(2).mean(2)[..., None, None, None]
