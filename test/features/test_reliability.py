import pytest
import torch

from dsnet_tracker.features.reliability import compute_channel_reliability, rank_channels


def test_reliability_matches_equations_6_to_9():
    # The box covers 6 cells, so an active channel has at least 3 non-zero cells in it.
    maps, box = torch.zeros(6, 6, 6), torch.tensor([[3.5, 2, 3, 2]])
    maps[0] = 1  # Uniform.
    maps[1, 1, 2:5] = 2  # Only inside.
    maps[2, 1, 2:4] = 9  # On too few cells.
    maps[3, 1:3, 2:5], maps[3, 5, 5] = -1, 2  # A magnitude of 6 inside and 2 outside.
    maps[4, 4:] = 1  # Only outside. The last channel is zero.
    reliability = compute_channel_reliability(maps[None], box)[0]
    assert reliability.tolist() == pytest.approx([6 / 36, 1, 0, 6 / 8, 0, 0], abs=1e-5)
    assert rank_channels(maps[None], box).tolist() == [[2, 0, 3, 1, 4, 5]]


def test_box_is_clipped_to_the_map():
    reliability = compute_channel_reliability(
        torch.ones(1, 1, 4, 4), torch.tensor([[0.0, 5, 3, 5]])
    )
    assert reliability.item() == pytest.approx(4 / 16, abs=1e-5)
