"""The gallery and the distractor memory."""

import numpy as np
import pytest

from dsnet_tracker.models.identity_format import EMBEDDING_SIZE
from dsnet_tracker.trackers.presence.identity_memory import (
    MAX_VIEW_COUNT,
    GalleryView,
    IdentityMemory,
)

AXES = np.eye(EMBEDDING_SIZE, dtype=np.float32)


def test_gallery_is_bounded_and_keeps_the_first_and_the_distinct_views():
    memory, random = IdentityMemory([GalleryView(None, AXES[0])]), np.random.default_rng(0)
    memory.add_view(GalleryView(None, AXES[1]))
    for _ in range(200):
        embedding = AXES[0] + random.normal(0, 0.05, EMBEDDING_SIZE).astype(np.float32)
        memory.add_view(GalleryView(None, embedding / np.linalg.norm(embedding)))
    assert len(memory.views) == MAX_VIEW_COUNT
    assert [memory.compare_embedding(axis).target for axis in AXES[:2]] == pytest.approx([1, 1])


def test_repeated_distractor_does_not_evict_the_others():
    memory = IdentityMemory([GalleryView(None, AXES[0])])
    assert memory.compare_embedding(AXES[1]).distractor == -1
    for index in [1, *[2] * 100]:
        memory.add_distractor(AXES[index])
    assert memory.compare_embedding(AXES[1]).distractor == 1
