"""The identity network's input and output shapes, and its shipped weights. Imports no torch."""

from pathlib import Path

PATCH_HEIGHT, PATCH_WIDTH = 96, 48
"""Pixels to which a box of any shape is resampled."""
EMBEDDING_SIZE = 128
DEFAULT_IDENTITY_WEIGHTS = Path(__file__).parent.parent / "weights" / "identity.safetensors"
