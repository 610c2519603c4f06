"""The matrix DFT and the complex arithmetic, against `torch.fft` and complex tensors."""

import pytest
import torch

from dsnet_tracker.filters import fourier
from dsnet_tracker.filters.windows import make_gaussian


def convert_to_complex(spectra):
    return torch.complex(*spectra.unbind(-2))


@pytest.mark.parametrize("side", [3, 8, 11, 20])
def test_transform_matches_torch_fft_and_inverts(side):
    maps, transform = torch.randn(2, 3, side, side), fourier.FourierTransform(side)
    expected = torch.fft.fft2(maps)[..., : side // 2 + 1, :]
    torch.testing.assert_close(convert_to_complex(transform(maps)), expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(transform.invert(transform(maps)), maps)


@pytest.mark.parametrize(("bandwidth", "output_side"), [(32, 64), (24, 24), (23, 48)])
def test_resampling_preserves_band_limited_maps(bandwidth, output_side):
    center, ratio = torch.tensor([14.3, 17.0]), output_side / 32
    transform = fourier.FourierTransform(32, bandwidth, output_side)
    resampled = transform.invert(transform(make_gaussian(center, 2.5, 32)))
    expected = make_gaussian(center * ratio, 2.5 * ratio, output_side)
    torch.testing.assert_close(resampled, expected, atol=1e-4, rtol=0)


def test_support_equals_zero_padding():
    maps, full = torch.randn(4, 4), fourier.FourierTransform(12)
    partial = fourier.FourierTransform(12, support=4)
    torch.testing.assert_close(partial(maps), full(torch.nn.functional.pad(maps, (0, 8, 0, 8))))
    torch.testing.assert_close(partial.invert(partial(maps)), maps)


@pytest.mark.parametrize("conjugate_first", [False, True])
def test_products_match_complex_arithmetic(conjugate_first):
    first, second = torch.randn(5, 3, 2, 4), torch.randn(1, 3, 2, 4)
    left = convert_to_complex(fourier.conjugate(first) if conjugate_first else first)
    expected = left * convert_to_complex(second)
    product = fourier.multiply(first, second, conjugate_first)
    total = fourier.sum_products(first, second, 0, conjugate_first)
    torch.testing.assert_close(convert_to_complex(product), expected)
    torch.testing.assert_close(convert_to_complex(total), expected.sum(0))
