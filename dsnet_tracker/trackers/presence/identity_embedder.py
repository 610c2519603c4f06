"""Running the identity network on the pixels of a box."""

from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.results import Box, Image
from dsnet_tracker.geometry.crops import Crop
from dsnet_tracker.models.identity_format import PATCH_HEIGHT, PATCH_WIDTH
from dsnet_tracker.runtime.compiled_function import compile_function
from dsnet_tracker.runtime.model_file import compute_model_digest

if TYPE_CHECKING:
    from torch import nn

Embedding = NDArray[np.float32]
"""A unit vector. The dot product of two is their similarity, from −1 to 1."""


def extract_patch(image: Image, box: Box) -> Image:
    """Return the pixels of `box`, resampled to (PATCH_HEIGHT, PATCH_HEIGHT, 3) BGR."""
    return Crop(box, PATCH_HEIGHT).extract(image)


class IdentityEmbedder:
    """The identity network, compiled for a device. It holds no state of a target."""

    def __init__(self, weights: Path, device: str, threads: int) -> None:
        def build_network() -> "nn.Module":
            from dsnet_tracker.models.identity import IdentityNetwork

            return IdentityNetwork.load(weights)

        self.digest = compute_model_digest(weights)
        example = np.zeros((1, PATCH_HEIGHT, PATCH_WIDTH, 3), np.uint8)
        self._run_network = compile_function(
            "identity", self.digest, build_network, [example], device, threads
        )

    def embed_patch(self, patch: Image) -> Embedding:
        """Return the embedding of a box's BGR pixels, of any size."""
        resized = cv2.resize(patch, (PATCH_WIDTH, PATCH_HEIGHT))
        embedding: Embedding = self._run_network(resized[None])[0][0]
        return embedding
