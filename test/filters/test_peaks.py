import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dsnet_tracker.filters.peaks import PeakFinder
from dsnet_tracker.filters.windows import make_gaussian

SIZE, NO_PRIOR = torch.full((1, 2), 10.0), torch.zeros(1, 1)


@given(st.tuples(st.floats(8, 24), st.floats(8, 24)))
def test_peak_is_located_between_cells(position):
    response = make_gaussian(torch.tensor([position]), 1.6, 32)
    peaks = PeakFinder(32, 3)(response, SIZE, NO_PRIOR)
    assert peaks.position[0].tolist() == pytest.approx(position, abs=0.01)


def test_prior_selects_the_central_peak_in_its_own_row():
    central, distant = make_gaussian(torch.tensor([[14.0, 16], [27, 5]]), 1.5, 32)
    responses = (0.8 * central + distant).expand(2, -1, -1)
    peaks = PeakFinder(32, 1)(responses, SIZE, torch.tensor([[16.0], [0]]))
    expected = torch.tensor([[14, 16, 0.8, 27, 5, 1], [27, 5, 1, 14, 16, 0.8]])
    torch.testing.assert_close(torch.cat(peaks, 1), expected, atol=0.01, rtol=0)


def test_zero_response_gives_finite_peak():
    assert torch.cat(PeakFinder(32, 2)(torch.zeros(1, 32, 32), SIZE, NO_PRIOR), 1).isfinite().all()
