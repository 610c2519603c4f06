"""The projection of many feature channels to few, learned eagerly on the first frame."""

from collections import abc
from typing import NamedTuple

import torch
from torch import Tensor

from dsnet_tracker.filters import fourier
from dsnet_tracker.filters.continuous import ContinuousOperator, convolve
from dsnet_tracker.filters.solvers import run_conjugate_gradient

_PROJECTION_REGULARIZATION = 2e-7
"""ECO's weight on the norm of the projection."""


class FactorizedFilter(NamedTuple):
    """A filter of one target, and the projection of the channels that it applies to."""

    values: Tensor
    """(1, projected channels, side, side)."""
    projection: Tensor
    """(projected channels, channels)."""


def compute_principal_axes(blocks: abc.Sequence[Tensor], axis_counts: abc.Sequence[int]) -> Tensor:
    """Return a block-diagonal projection on the leading principal axes of (channels, …) blocks."""
    axes = []
    for block, count in zip(blocks, axis_counts, strict=True):
        values = block.flatten(1)
        axes.append(torch.linalg.eigh(values @ values.T).eigenvectors.T.flip(0)[:count])
    projection: Tensor = torch.block_diag(*axes)
    return projection


def project_spectra(projection: Tensor, spectra: Tensor) -> Tensor:
    """Return (…, channels, rows, 2, columns) spectra with `projection` applied to the channels."""
    projected: Tensor = (projection @ spectra.flatten(-3)).unflatten(-1, spectra.shape[-3:])
    return projected


def run_gauss_newton_step(
    operator: ContinuousOperator,
    samples: Tensor,
    label: Tensor,
    penalty: Tensor,
    estimate: FactorizedFilter,
    iterations: int,
) -> FactorizedFilter:
    """Improve the filter and the projection jointly, by `iterations` conjugate-gradient steps.

    `samples` are (1, count, channels, …), unprojected and of equal weight; `label` and `penalty`
    are those of a `FilterProblem`.
    """
    if not iterations:
        return estimate
    values, projection = estimate
    side = operator.side
    regularization = _PROJECTION_REGULARIZATION * side**2
    projected, spectrum = project_spectra(projection, samples), operator.transform(values)
    parseval_weights = fourier.get_parseval_weights(side).to(values.device) / side**2

    def pack(filter_part: Tensor, projection_part: Tensor) -> Tensor:
        return torch.cat([filter_part.flatten(), projection_part.flatten()])[None]

    def unpack(packed: Tensor) -> FactorizedFilter:
        filter_part, projection_part = packed[0].split([values.numel(), projection.numel()])
        return FactorizedFilter(filter_part.view_as(values), projection_part.view_as(projection))

    def apply_adjoint(errors: Tensor, penalized: FactorizedFilter) -> Tensor:
        errors = errors / samples.shape[1]
        gradient = fourier.sum_products(samples, errors[:, :, None], 1, conjugate_first=True)
        gradient = spectrum[0].flatten(1) @ (gradient * parseval_weights)[0].flatten(1).T
        return pack(
            operator.back_project(projected, errors) + penalty * penalized.values,
            gradient + regularization * penalized.projection,
        )

    sample_energy = (samples[0].square().mean(0) * parseval_weights).sum(-2).flatten(1)
    filter_energy = spectrum[0].square().sum(-2).flatten(1)
    projection_diagonal = filter_energy @ sample_energy.T + regularization
    filter_diagonal = (2 * projected.square().mean() + penalty).expand_as(values)
    diagonal = pack(filter_diagonal, projection_diagonal)
    # The linearization holds only for small changes of the projection, so these are damped.
    damping = pack(torch.zeros_like(values), projection_diagonal)

    def apply_normal_matrix(packed: Tensor) -> Tensor:
        change = unpack(packed)
        responses = convolve(projected, operator.transform(change.values))
        responses = responses + convolve(samples, project_spectra(change.projection.T, spectrum))
        return apply_adjoint(responses, change) + damping * packed

    errors = label[:, None] - convolve(projected, spectrum)
    residual = apply_adjoint(errors, FactorizedFilter(-values, -projection))
    result = run_conjugate_gradient(
        apply_normal_matrix, pack(*estimate), residual, iterations, lambda part: part / diagonal
    )
    return unpack(result.solution)
