"""Batched linear solvers with a fixed number of iterations, which export to ONNX."""

from collections import abc
from typing import NamedTuple

import torch
from torch import Tensor

LinearOperator = abc.Callable[[Tensor], Tensor]
_EPSILON = 1e-30


class ConjugateGradientState(NamedTuple):
    """The previous iteration, from which the next search direction is derived."""

    residual: Tensor
    direction: Tensor
    residual_norm: Tensor
    """The inner product of the residual and the preconditioned residual."""


class ConjugateGradientResult(NamedTuple):
    """The outcome of some iterations."""

    solution: Tensor
    residual: Tensor
    state: ConjugateGradientState


def run_conjugate_gradient(
    operator: LinearOperator,
    solution: Tensor,
    residual: Tensor,
    iterations: int,
    precondition: LinearOperator = lambda residual: residual,
    state: ConjugateGradientState | None = None,
) -> ConjugateGradientResult:
    """Improve the solutions of a batch of symmetric positive definite systems.

    Args:
        operator: Multiplies (batch, …) tensors by the systems' matrices.
        solution: The initial estimate.
        residual: The right-hand side minus `operator(solution)`.
        iterations: At least 1.
        precondition: Approximates the inverse of `operator`.
        state: From an earlier call, as a warm start. The system may have changed since.
    """
    for _ in range(iterations):
        direction = preconditioned = precondition(residual)
        residual_norm = _compute_dot(residual, preconditioned)
        if state is not None:
            # Polak-Ribière, which drops the old direction when the system has changed.
            beta = residual_norm - _compute_dot(state.residual, preconditioned)
            beta = (beta / state.residual_norm.clamp(min=_EPSILON)).clamp(0, 2)
            direction = preconditioned + beta * state.direction
        state = ConjugateGradientState(residual, direction, residual_norm)
        product = operator(direction)
        curvature = _compute_dot(direction, product).clamp(min=_EPSILON)
        alpha = _compute_dot(direction, residual) / curvature
        solution, residual = solution + alpha * direction, residual - alpha * product
    assert state is not None
    return ConjugateGradientResult(solution, residual, state)


def invert_positive_definite(matrices: Tensor, iterations: int) -> Tensor:
    """Return the inverses of (batch, n, n) matrices by the Newton-Schulz iteration.

    It converges within log₂(condition number of the diagonally scaled matrix) + 4 `iterations`.
    """
    identity = torch.eye(matrices.shape[-1], device=matrices.device)
    scale = (matrices * identity).sum(2, keepdim=True).rsqrt()
    scale = scale * scale.transpose(1, 2)
    scaled = matrices * scale
    # The Frobenius norm bounds the largest eigenvalue, which guarantees convergence.
    inverse = identity * _compute_dot(scaled, scaled).rsqrt()
    twice_identity = 2 * identity
    for _ in range(iterations):
        inverse = inverse @ (twice_identity - scaled @ inverse)
    return inverse * scale


def _compute_dot(first: Tensor, second: Tensor) -> Tensor:
    return (first * second).sum(list(range(1, first.ndim)), keepdim=True)
