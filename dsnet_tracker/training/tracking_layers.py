"""The trackers' online learners as differentiable layers, fitted to a template crop."""

import functools

import torch
from torch import Tensor

from dsnet_tracker.filters import dcf
from dsnet_tracker.filters.fourier import FourierTransform

CELL_LABEL_SIGMA, CELL_POOL_SIGMA = 0.25, 0.2
"""In target sizes: the width of the cell classifier's label, and of the pooling of its scores."""
_CELL_RIDGE = 0.1


def compute_filter_response(
    template: Tensor, label: Tensor, search: Tensor, regularization: float, output_side: int
) -> Tensor:
    """The response to `search` of the correlation filter that maps `template` to `label` (Eq. 2).

    Args:
        template: (batch, channels, side, side).
        label: (batch, side, side).
        search: (batch, channels, side, side).
        regularization: λ, for a template of unit energy.
        output_side: The side to which the response is interpolated.

    Returns:
        (batch, output_side, output_side).
    """
    scale = template.square().sum((1, 2, 3), keepdim=True).add(1e-6).rsqrt()
    transform = _get_transform(template.shape[-1], output_side, template.device, template.dtype)
    terms = dcf.compute_filter_terms(transform(template * scale), transform(label))
    response = dcf.compute_response(*terms, regularization, transform(search))
    return transform.invert(response * scale)


@functools.cache
@torch.inference_mode(False)
def _get_transform(
    side: int, output_side: int, device: torch.device, dtype: torch.dtype
) -> FourierTransform:
    return FourierTransform(side, output_side=output_side, dtype=dtype).to(device)


def compute_cell_scores(template: Tensor, label: Tensor, search: Tensor) -> Tensor:
    """The scores on `search` of a ridge regression from the cells of `template` to `label`.

    The features are (batch, channels, side, side); label and result are (batch, side, side).
    """
    samples, search_samples = (
        torch.cat([maps, torch.ones_like(maps[:, :1])], 1).flatten(2) for maps in (template, search)
    )
    targets, cell_count = label.flatten(1)[..., None], samples.shape[2]
    with torch.no_grad():
        system = samples @ samples.mT / cell_count
        system.diagonal(dim1=1, dim2=2).add_(_CELL_RIDGE)
        factor = torch.linalg.cholesky_ex(system).L

    def solve_system(right_side: Tensor) -> Tensor:
        lower = torch.linalg.solve_triangular(factor, right_side, upper=False)
        solution: Tensor = torch.linalg.solve_triangular(factor.mT, lower, upper=True)
        return solution

    # One Newton step from the solution has its gradient, without that of the factorisation.
    weights = solve_system(samples.detach() @ targets / cell_count).detach()
    residual = samples @ (targets - samples.mT @ weights) / cell_count - _CELL_RIDGE * weights
    return ((weights + solve_system(residual)).mT @ search_samples).view_as(label)


def pool_cell_scores(scores: Tensor, sizes: Tensor, output_side: int) -> Tensor:
    """Gaussian means of (batch, side, side) `scores` over targets of `sizes`, (batch, 2) cells."""
    side = scores.shape[-1]
    centers = torch.arange(output_side, device=scores.device) * (side / output_side)
    distances = centers[:, None] - torch.arange(side, device=scores.device)
    exponents = -0.5 * (distances / (CELL_POOL_SIGMA * sizes[..., None, None])).square()
    kernels = exponents.clamp(min=-30).softmax(-1)
    return kernels[:, 1] @ scores @ kernels[:, 0].mT
