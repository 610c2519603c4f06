import torch

from dsnet_tracker.filters.solvers import invert_positive_definite, run_conjugate_gradient


def make_matrices(size):
    factors = torch.randn(2, size, 2 * size) * torch.logspace(-1, 1, size)[:, None]
    return factors @ factors.mT


def test_newton_schulz_inverts_badly_scaled_matrices():
    matrices = make_matrices(20)
    expected = torch.linalg.inv(matrices.double()).float()
    torch.testing.assert_close(
        invert_positive_definite(matrices, 12), expected, atol=1e-4, rtol=1e-3
    )


def test_conjugate_gradient_solves_each_system_of_a_batch():
    matrices, expected = make_matrices(6), torch.randn(2, 6, 1)
    diagonal = matrices.diagonal(dim1=1, dim2=2)[..., None]
    result = run_conjugate_gradient(
        matrices.matmul, 0 * expected, matrices @ expected, 7, lambda residual: residual / diagonal
    )
    torch.testing.assert_close(result.solution, expected, atol=1e-3, rtol=0)


def test_zero_residual_leaves_solution_unchanged():
    solution = torch.randn(2, 6, 1)
    result = run_conjugate_gradient(make_matrices(6).matmul, solution, 0 * solution, 3)
    assert torch.equal(result.solution, solution)
