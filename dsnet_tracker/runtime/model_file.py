"""Identifying a model file by its content. This module does not import torch."""

import hashlib
from pathlib import Path

from dsnet_tracker.core.errors import ModelError

MAX_MODEL_BYTES = 64 << 20


def compute_model_digest(path: Path) -> str:
    """Return the SHA-256 digest of a model file, or raise `ModelError`."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_MODEL_BYTES + 1)
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from None
    if len(content) > MAX_MODEL_BYTES:
        raise ModelError(f"{path} is over {MAX_MODEL_BYTES >> 20} MiB, too large for a model")
    return hashlib.sha256(content).hexdigest()
