import pytest
import torch

from dsnet_tracker.filters.sample_memory import add_sample, create_memory


def fill_memory(samples, slot_count):
    """Return a memory of (batch, count, …) samples, which are added with equal weights."""
    memory = create_memory(samples[:, :1], slot_count)
    for index in range(1, samples.shape[1]):
        weight = torch.full((len(samples), 1), 1 / (index + 1))
        memory = add_sample(memory, samples[:, index], weight)
    return memory


def test_full_memory_merges_the_closest_pair():
    samples = torch.tensor([[0.0, 10, 20, 21, 40, 50], [0, 10, 20, 30, 40, 11]])[..., None]
    stored = fill_memory(samples, 5).samples[..., 0].sort().values
    assert stored[0].tolist() == pytest.approx([0, 10, 20.5, 40, 50])
    assert stored[1].tolist() == pytest.approx([0, 10.5, 20, 30, 40])


@pytest.mark.parametrize("count", [3, 30])
def test_memory_keeps_the_mean_and_a_consistent_gram_matrix(count):
    samples = torch.randn(3, count, 7)
    stored, weights, gram = fill_memory(samples, 5)
    assert (weights > 0).sum(1).tolist() == [min(count, 5)] * 3
    torch.testing.assert_close((weights[..., None] * stored).sum(1), samples.mean(1))
    torch.testing.assert_close(gram, stored @ stored.mT)
