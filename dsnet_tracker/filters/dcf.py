"""The closed-form correlation filter (Wu et al., Eq. 10 to 12), for tracking and training.

Spectra have the layout of `fourier`: (…, channels, rows, 2, columns) for samples, and the same
without the channel axis for labels and responses.
"""

from torch import Tensor

from dsnet_tracker.filters import fourier


def compute_filter_terms(sample_spectrum: Tensor, label_spectrum: Tensor) -> tuple[Tensor, Tensor]:
    """Return the numerator (conjugated, as Eq. 12 uses it) and the real denominator of Eq. 11."""
    label_spectrum = label_spectrum.unsqueeze(-4)
    numerator = fourier.multiply(sample_spectrum, label_spectrum, conjugate_first=True)
    return numerator, (sample_spectrum * sample_spectrum).sum(-4).sum(-2, keepdim=True)


def compute_response(
    numerator: Tensor, denominator: Tensor, regularization: Tensor | float, search_spectrum: Tensor
) -> Tensor:
    """Return the spectrum of the response (Eq. 12)."""
    return fourier.sum_products(numerator, search_spectrum, -4) / (denominator + regularization)
