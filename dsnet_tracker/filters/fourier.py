"""The two-dimensional real DFT and complex arithmetic, in real tensors that export to ONNX.

Maps are (…, side, side). A spectrum is (…, n // 2 + 1, 2, n): the non-negative vertical
frequencies, the real and the imaginary part, and the n horizontal frequencies in FFT order. In
this layout the transform is two matrix products with no transposition.
"""

import torch
from torch import Tensor, nn


def get_frequencies(count: int) -> Tensor:
    """Return the signed frequencies of a DFT of length `count`, in cycles and in FFT order."""
    return ((torch.arange(count) + count // 2) % count - count // 2).float()


def get_parseval_weights(count: int) -> Tensor:
    """Return (count // 2 + 1, 1, 1): the multiplicity of each row in the full spectrum."""
    frequencies = torch.arange(count // 2 + 1)
    return torch.where(2 * frequencies % count == 0, 1.0, 2.0)[:, None, None]


def _make_matrices(side: int, bandwidth: int, support: int) -> tuple[Tensor, Tensor]:
    """Return the matrices that transform the rows (from the left) and the columns of a map."""
    frequencies = get_frequencies(bandwidth).double()
    angles = 2 * torch.pi / side * frequencies[:, None] * torch.arange(support)
    # The Nyquist term has no sign, and therefore no counterpart at another resolution.
    kept = ((2 * frequencies.abs() < bandwidth) | (side == bandwidth))[:, None]
    cosine, sine = angles.cos() * kept, angles.sin() * kept
    rows = torch.stack([cosine, -sine], 1)[: bandwidth // 2 + 1].flatten(0, 1)
    columns = torch.cat([torch.cat([cosine, -sine]), torch.cat([sine, cosine])], 1)
    return rows, columns.T.contiguous()


class FourierTransform(nn.Module):
    """A forward and an inverse DFT of fixed sizes, scaled like `torch.fft` at `bandwidth`.

    Args:
        side: The side of the input maps.
        bandwidth: The number n of frequencies kept along each axis; at most `side`, the default.
        output_side: The side at which `invert` samples the maps; `bandwidth` by default.
        support: If given, the maps are only the top left `support` × `support` cells, and the
            remaining cells count as zero.
        dtype: The type of the maps.
    """

    rows: Tensor
    columns: Tensor
    inverse_rows: Tensor
    inverse_columns: Tensor

    def __init__(
        self,
        side: int,
        bandwidth: int | None = None,
        output_side: int | None = None,
        support: int | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        super().__init__()
        bandwidth = bandwidth or side
        output_side = output_side or bandwidth
        rows, columns = _make_matrices(side, bandwidth, support or side)
        self.register_buffer("rows", rows * (bandwidth / side) ** 2, persistent=False)
        self.register_buffer("columns", columns, persistent=False)
        rows, columns = _make_matrices(output_side, bandwidth, support or output_side)
        weights = (
            get_parseval_weights(bandwidth).flatten().repeat_interleave(2).double() / bandwidth**2
        )
        self.register_buffer("inverse_rows", (rows.T * weights).contiguous(), persistent=False)
        self.register_buffer("inverse_columns", columns.T.contiguous(), persistent=False)
        self.to(dtype)

    def forward(self, maps: Tensor) -> Tensor:
        """Return the spectra of `maps`."""
        partial = (self.rows @ maps).reshape(-1, len(self.columns))
        return (partial @ self.columns).reshape(*maps.shape[:-2], len(self.rows) // 2, 2, -1)

    def invert(self, spectra: Tensor) -> Tensor:
        """Return the maps of `spectra`."""
        partial = spectra.reshape(-1, len(self.inverse_columns)) @ self.inverse_columns
        return self.inverse_rows @ partial.reshape(*spectra.shape[:-3], len(self.rows), -1)


def conjugate(spectra: Tensor) -> Tensor:
    """Return the complex conjugate."""
    real, imaginary = spectra.split(1, -2)
    return torch.cat([real, -imaginary], -2)


def multiply(first: Tensor, second: Tensor, conjugate_first: bool = False) -> Tensor:
    """Return the elementwise complex product. The operands broadcast; `second` is the smaller."""
    return _combine_parts(first * second, first * _swap_parts(second), conjugate_first)


def sum_products(first: Tensor, second: Tensor, dim: int, conjugate_first: bool = False) -> Tensor:
    """Return `multiply(first, second, conjugate_first).sum(dim)`, with fewer large temporaries."""
    straight, crossed = first * second, first * _swap_parts(second)
    return _combine_parts(straight.sum(dim), crossed.sum(dim), conjugate_first)


def _swap_parts(spectra: Tensor) -> Tensor:
    real, imaginary = spectra.split(1, -2)
    return torch.cat([imaginary, real], -2)


def _combine_parts(straight: Tensor, crossed: Tensor, conjugate_first: bool) -> Tensor:
    """Return (a + ib)(c + id), or (a − ib)(c + id), from the pairs (ac, bd) and (ad, bc)."""
    (ac, bd), (ad, bc) = straight.split(1, -2), crossed.split(1, -2)
    return torch.cat([ac + bd, ad - bc] if conjugate_first else [ac - bd, ad + bc], -2)
