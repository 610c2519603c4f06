#!/usr/bin/env python3
"""Derive the Color Names table: `scripts/run python scripts/make_color_names.py`.

The XKCD colour survey (CC0), which matplotlib ships, names 949 colours. Those whose name ends in
one of the eleven basic terms are the examples for a logistic model that is quadratic in Lab.
"""

import re

import cv2
import numpy as np
import torch
from matplotlib import colors
from numpy.typing import NDArray
from torch import Tensor

from dsnet_tracker.features.color_names import LEVELS, NAMES, TABLE_PATH

L2_PENALTY = 1e-5


def compute_monomials(rgb: NDArray[np.float64]) -> Tensor:
    """Return the ten monomials of Lab up to the second degree, for (colours, 3) from 0 to 1."""
    lab = (cv2.cvtColor(rgb[None].astype(np.float32), cv2.COLOR_RGB2Lab)[0] - (50, 0, 0)) / 50
    linear = torch.from_numpy(np.insert(lab, 0, 1, axis=1))
    first, second = torch.triu_indices(4, 4)
    return linear[:, first] * linear[:, second]


def derive_table() -> NDArray[np.uint8]:
    """Return each name's probability times 255, indexed by (blue, green, red, name)."""
    last_words = {name: re.split("[:/ ]", name)[-1] for name in colors.XKCD_COLORS}
    labels = {name: NAMES.index(word) for name, word in last_words.items() if word in NAMES}
    examples = compute_monomials(np.array([colors.to_rgb(name) for name in labels]))
    targets = torch.tensor(list(labels.values()))
    # The survey has 100 greens per black, which is not their prior, so classes are reweighted.
    class_weights = targets.bincount().double().rsqrt()
    weights = torch.zeros(examples.shape[1], len(NAMES), dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=2000, line_search_fn="strong_wolfe")

    def compute_loss() -> Tensor:
        optimizer.zero_grad()
        value = torch.nn.functional.cross_entropy(examples @ weights, targets, class_weights)
        value = value + L2_PENALTY * weights.square().sum()
        value.backward()
        return value

    optimizer.step(compute_loss)
    bgr = (np.indices((LEVELS,) * 3).reshape(3, -1).T + 0.5) / LEVELS
    table = (compute_monomials(bgr[:, ::-1]) @ weights.detach()).softmax(1).numpy()
    return np.rint(255 * table).astype(np.uint8).reshape(LEVELS, LEVELS, LEVELS, -1)


if __name__ == "__main__":
    np.savez_compressed(TABLE_PATH, table=derive_table())
    print(f"wrote {TABLE_PATH}")
