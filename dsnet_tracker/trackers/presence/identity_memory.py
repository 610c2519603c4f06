"""A gallery of the target's trusted views, and a memory of distractors as negatives."""

from collections import abc
from typing import NamedTuple

import numpy as np

from dsnet_tracker.core.results import Image
from dsnet_tracker.models.identity_format import EMBEDDING_SIZE
from dsnet_tracker.trackers.presence.identity_embedder import Embedding

MAX_VIEW_COUNT = 24
_MAX_DISTRACTOR_COUNT = 64
_DUPLICATE_SIMILARITY = 0.97
_LATEST_VIEW_PENALTY = 0.12
_MEAN_RATE = 0.05
_INITIAL_MEAN_SIMILARITY = 0.8


class GalleryView(NamedTuple):
    """One view of the target. The pixels let another network or lighting embed it again."""

    patch: Image
    embedding: Embedding


class IdentityScores(NamedTuple):
    """An embedding's highest similarities to what the memory holds."""

    target: float
    distractor: float
    """−1 if no distractor is known."""


class IdentityMemory:
    """The first views are permanent; of the others, the most redundant is evicted first."""

    def __init__(self, views: abc.Sequence[GalleryView]) -> None:
        self.views = list(views)
        self.mean_similarity = _INITIAL_MEAN_SIMILARITY
        """The running mean of `IdentityScores.target` over the accepted frames."""
        self.latest_embedding: Embedding | None = None
        """The last accepted view, not yet trusted. It lets the appearance change gradually."""
        self._gallery = np.stack([view.embedding for view in views])
        self._distractors = np.empty((0, EMBEDDING_SIZE), np.float32)
        self._update_count = 0

    def compare_embedding(self, embedding: Embedding) -> IdentityScores:
        """Return the similarities of `embedding` to the nearest view and distractor."""
        target = float((self._gallery @ embedding).max())
        if self.latest_embedding is not None:
            target = max(target, float(self.latest_embedding @ embedding) - _LATEST_VIEW_PENALTY)
        return IdentityScores(target, float((self._distractors @ embedding).max(initial=-1)))

    def update_mean(self, similarity: float) -> None:
        """Add the similarity of a frame that was accepted as the target."""
        self._update_count += 1
        rate = max(1 / (self._update_count + 2), _MEAN_RATE)
        self.mean_similarity += rate * (similarity - self.mean_similarity)

    def add_view(self, view: GalleryView) -> None:
        """Add a view that is known to show the target, unless the gallery has its duplicate."""
        if (self._gallery @ view.embedding).max() > _DUPLICATE_SIMILARITY:
            return
        self.views.append(view)
        self._gallery = np.vstack([self._gallery, view.embedding])
        if len(self.views) > MAX_VIEW_COUNT:
            # Each view's similarity to its nearest later one: the older of a pair is evicted.
            redundancy = np.triu(self._gallery @ self._gallery.T + 1, 1).max(1)
            index = 1 + int(redundancy[1:].argmax())
            del self.views[index]
            self._gallery = np.delete(self._gallery, index, 0)

    def add_distractor(self, embedding: Embedding) -> None:
        """Add an object that was seen elsewhere in a frame that also shows the target."""
        is_distinct = self._distractors @ embedding < _DUPLICATE_SIMILARITY - 0.07
        self._distractors = np.vstack([self._distractors[is_distinct], embedding])
        self._distractors = self._distractors[-_MAX_DISTRACTOR_COUNT:]
