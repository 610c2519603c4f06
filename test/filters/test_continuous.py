"""The continuous operator's least-squares problem, against dense references."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dsnet_tracker.filters import continuous, fourier, projection
from dsnet_tracker.filters.sample_memory import create_memory
from dsnet_tracker.filters.windows import make_gaussian

SIDE, CHANNEL_COUNT = 8, 3
OPERATOR = continuous.ContinuousOperator(SIDE)
PENALTY = OPERATOR.make_penalty(torch.tensor([[4.0, 6.0]]), 1, 3)


def make_training_data(count):
    return torch.randn(1, count, CHANNEL_COUNT, SIDE, SIDE), torch.randn(1, SIDE, SIDE)


def make_convolution_matrix(sample):
    """Return a matrix whose columns are the channels, shifted by each of the filter's taps."""
    taps = [(row, column) for row in range(SIDE) for column in range(SIDE)]
    return torch.stack([each.roll(tap, (0, 1)).flatten() for each in sample for tap in taps], 1)


def test_solver_reaches_dense_solution_while_samples_arrive():
    maps, label = make_training_data(4)
    samples, zeros = OPERATOR.transform(maps), torch.zeros_like(maps[:, 0])
    memory = create_memory(samples[:, :1], 8)
    problem = OPERATOR.create_problem(memory, OPERATOR.transform(label), PENALTY, zeros)
    for sample in samples.unbind(1)[1:]:
        problem = OPERATOR.add_sample(OPERATOR.solve(problem, 2), sample, torch.tensor([[0.25]]))
    weights = torch.tensor([0.75**3, 0.25 * 0.75**2, 0.25 * 0.75, 0.25])[:, None, None]
    matrices = torch.stack([make_convolution_matrix(sample) for sample in maps[0]])
    normal_matrix = (weights * matrices.mT @ matrices).sum(0)
    normal_matrix += torch.diag(PENALTY.flatten().repeat(CHANNEL_COUNT))
    expected = torch.linalg.solve(normal_matrix, (weights * matrices.mT).sum(0) @ label.flatten())
    solution = OPERATOR.solve(problem, 60).values.flatten()
    torch.testing.assert_close(solution, expected, atol=1e-4, rtol=1e-3)


def test_learned_projection_has_lower_loss_than_principal_axes():
    maps, label = make_training_data(3)
    samples, label_spectrum = OPERATOR.transform(maps), OPERATOR.transform(label)

    def compute_loss(estimate):
        projected = projection.project_spectra(estimate.projection, samples)
        responses = continuous.convolve(projected, OPERATOR.transform(estimate.values))
        errors = OPERATOR.transform.invert(responses) - label
        return errors.square().sum() / 3 + (PENALTY * estimate.values**2).sum()

    def improve_estimate(estimate, iterations):
        return projection.run_gauss_newton_step(
            OPERATOR, samples, label_spectrum, PENALTY, estimate, iterations
        )

    # At a zero filter the projection has no gradient, so the first step solves for the filter.
    axes = projection.compute_principal_axes([maps[0].transpose(0, 1)], [1])
    estimate = improve_estimate(
        projection.FactorizedFilter(torch.zeros(1, 1, SIDE, SIDE), axes), 40
    )
    initial_loss = compute_loss(estimate._replace(projection=axes))
    assert initial_loss < label.square().sum()
    for _ in range(6):
        estimate = improve_estimate(estimate, 15)
    assert compute_loss(estimate) < 0.95 * initial_loss


@given(st.tuples(st.floats(8, 24), st.floats(8, 24)))
def test_sample_shifts_to_origin_by_fractions_of_a_cell(position):
    operator, center = continuous.ContinuousOperator(32), torch.tensor([position])
    sample = operator.transform(make_gaussian(center, 1.6, 32)[:, None])
    shifted = operator.transform.invert(operator.shift_to_origin(sample, center))[0, 0]
    offsets = fourier.get_frequencies(32)
    expected = torch.exp(-(offsets**2 + offsets[:, None] ** 2) / (2 * 1.6**2))
    torch.testing.assert_close(shifted, expected, atol=1e-3, rtol=0)


def test_interpolation_keeps_the_mean_and_damps_high_frequencies():
    kernel = continuous.make_interpolation_spectrum(32, 32)[0, 0]
    assert kernel[0].item() == pytest.approx(1, abs=1e-3)
    assert kernel[4].item() == pytest.approx(1, abs=0.05)
    assert 0.4 < kernel[15] < 0.7
