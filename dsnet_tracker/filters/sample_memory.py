"""A memory of weighted training samples with a fixed number of slots, after ECO."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

_NEGLIGIBLE_WEIGHT = 1e-3
"""A sample with a lower weight is merged before any two others."""


class SampleMemory(NamedTuple):
    """The samples of a batch of targets (Danelljan et al., 2017). An empty slot has weight 0."""

    samples: Tensor
    """(batch, slots, …)."""
    weights: Tensor
    """(batch, slots), with a sum of 1."""
    gram: Tensor
    """(batch, slots, slots): the inner products of the samples."""


def create_memory(samples: Tensor, slot_count: int) -> SampleMemory:
    """Return a memory that holds (batch, count, …) `samples` with equal weights."""
    batch, count, *shape = samples.shape
    empty_count = max(slot_count - count, 0)
    rows = samples.flatten(2)
    return SampleMemory(
        torch.cat([samples, samples.new_zeros(batch, empty_count, *shape)], 1),
        functional.pad(samples.new_full((batch, count), 1 / count), (0, empty_count)),
        functional.pad(rows @ rows.transpose(1, 2), (0, empty_count, 0, empty_count)),
    )


def add_sample(memory: SampleMemory, sample: Tensor, weight: Tensor) -> SampleMemory:
    """Return the memory with a (batch, …) `sample` of (batch, 1) `weight`; the others decay.

    Of the stored samples and the new one, the closest two are replaced by their weighted mean.
    """
    batch, slot_count = memory.weights.shape
    rows, new_row = memory.samples.flatten(2), sample.flatten(1)[:, None]
    products = new_row @ rows.transpose(1, 2)
    last_row = torch.cat([products, (new_row * new_row).sum(2, keepdim=True)], 2)
    gram = torch.cat([torch.cat([memory.gram, products.transpose(1, 2)], 2), last_row], 1)
    weights = torch.cat([memory.weights * (1 - weight), weight], 1)
    kept, freed = _find_closest_pair(gram, weights)

    # The new sample has the index `slot_count`. It takes the freed slot, unless it is merged.
    indices = torch.arange(slot_count + 1, device=rows.device)
    slots = indices[:-1, None]
    sources = torch.where(slots == freed[..., None], slot_count, slots)
    is_merged = (slots == kept[..., None]) & (indices == freed[..., None])
    member_weights = ((indices == sources) | is_merged) * weights[:, None]
    new_weights = member_weights.sum(2, keepdim=True)
    mixing = member_weights / new_weights.clamp(min=1e-30)

    # At most two slots change. If only one does, it is written twice with the same values.
    changed = torch.cat([kept, torch.where(freed == slot_count, kept, freed)], 1)
    changed_mixing = mixing.gather(1, changed[..., None].expand(-1, -1, slot_count + 1))
    stored_mixing, new_mixing = changed_mixing.split([slot_count, 1], 2)
    stored_mixing = stored_mixing.gather(2, changed[:, None].expand(-1, 2, -1))
    stored_mixing = stored_mixing * torch.where(freed == slot_count, 0.5, 1.0)[..., None]
    targets = torch.arange(batch, device=rows.device)[:, None].expand(-1, 2)
    flat_changed = (changed + slot_count * targets).flatten()
    old_rows = rows.flatten(0, 1).index_select(0, flat_changed).unflatten(0, (batch, 2))
    new_rows = torch.cat([stored_mixing, new_mixing], 2) @ torch.cat([old_rows, new_row], 1)
    return SampleMemory(
        memory.samples.index_put((targets, changed), new_rows.unflatten(2, sample.shape[1:])),
        new_weights[..., 0],
        mixing @ gram @ mixing.transpose(1, 2),
    )


def _find_closest_pair(gram: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Return the lower and the higher (batch, 1) index of the two samples to merge."""
    count = gram.shape[1]
    identity = torch.eye(count, device=gram.device)
    norms = (gram * identity).sum(2, keepdim=True)
    distances = (norms + norms.transpose(1, 2) - 2 * gram).clamp(min=0)
    distances = distances * torch.where(weights < _NEGLIGIBLE_WEIGHT, 1e-6, 1.0)[:, None]
    # Merging with an empty slot loses nothing.
    distances = torch.where(weights[:, None] > 0, distances, -1.0) + 1e30 * identity
    closest = distances.flatten(1).argmin(1)
    indices = torch.arange(count, device=gram.device)
    lower, higher = (
        torch.minimum(indices, indices[:, None]),
        torch.maximum(indices, indices[:, None]),
    )
    return lower.flatten()[closest][:, None], higher.flatten()[closest][:, None]
