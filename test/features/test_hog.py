import itertools
import math

import numpy as np
import pytest
import torch

from dsnet_tracker.features.hog import compute_hog


def compute_reference_hog(image):
    """Felzenszwalb's features, pixel by pixel and cell by cell. The border is replicated."""
    grey = np.pad(image.sum(2, dtype=float), 1, "edge")
    rows, columns = image.shape[0] // 4, image.shape[1] // 4
    directed = np.zeros((rows, columns, 18))
    for y, x in np.ndindex(image.shape[:2]):
        dx, dy = grey[y + 1, x + 2] - grey[y + 1, x], grey[y + 2, x + 1] - grey[y, x + 1]
        direction = math.floor((math.degrees(math.atan2(dy, dx)) - 100) / 20 + 0.5) % 18
        directed[y // 4, x // 4, direction] += math.hypot(dx, dy)
    undirected = directed[..., :9] + directed[..., 9:]
    energy = np.pad(np.square(undirected).sum(2), 1, "edge")
    features = np.zeros((31, rows, columns))
    for y, x in np.ndindex(rows, columns):
        for block, (top, left) in enumerate(itertools.product((y, y + 1), (x, x + 1))):
            norm = math.sqrt(energy[top : top + 2, left : left + 2].sum() + 1)
            clipped = np.minimum(np.append(directed[y, x], undirected[y, x]) / norm, 0.2)
            features[:27, y, x] += clipped / 2
            features[27 + block, y, x] = clipped[:18].sum() / math.sqrt(18)
    return features


@pytest.mark.parametrize("shape", [(16, 24, 3), (4, 4, 3)])
def test_hog_matches_reference_loop(shape):
    # Fractions, so that no gradient lies exactly between two directions.
    image = np.random.default_rng(0).uniform(0, 255, shape).astype(np.float32)
    np.testing.assert_allclose(
        compute_hog(torch.from_numpy(image)[None])[0], compute_reference_hog(image), atol=1e-5
    )


def test_uniform_image_gives_zeros():
    assert not compute_hog(torch.full((1, 8, 8, 3), 200, dtype=torch.uint8)).any()
