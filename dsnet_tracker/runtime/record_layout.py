"""Packing a record of batched float32 tensors into one matrix, which moves in a single copy."""

import itertools
import math
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from dsnet_tracker.runtime.records import flatten_record, map_record, replace_leaves

RecordT = TypeVar("RecordT")


class RecordLayout(Generic[RecordT]):
    """The columns of each leaf of records like `example`, for any batch size."""

    def __init__(self, example: RecordT) -> None:
        self._structure = map_record(lambda _: 0, example)
        self._shapes = {name: leaf.shape[1:] for name, leaf in flatten_record(example).items()}
        bounds = [0, *itertools.accumulate(map(math.prod, self._shapes.values()))]
        self._columns = [slice(*pair) for pair in itertools.pairwise(bounds)]
        self.column_count = bounds[-1]

    def pack(self, record: RecordT) -> Tensor:
        """Return the record as (batch, column_count)."""
        leaves = flatten_record(record)
        return torch.cat([leaves[name].flatten(1) for name in self._shapes], 1)

    def unpack(self, matrix: Any) -> RecordT:
        """Return a record of views of a (batch, column_count) tensor or numpy array."""
        leaves = {
            name: matrix[:, columns].reshape(-1, *shape)
            for (name, shape), columns in zip(self._shapes.items(), self._columns, strict=True)
        }
        return replace_leaves(self._structure, leaves)
