import pytest

from dsnet_tracker.core.errors import ModelError
from dsnet_tracker.runtime.model_file import MAX_MODEL_BYTES, compute_model_digest


def test_missing_or_oversized_model_is_rejected(tmp_path):
    with pytest.raises(ModelError, match="cannot read the model"):
        compute_model_digest(tmp_path / "model")
    with (tmp_path / "model").open("wb") as file:
        file.truncate(MAX_MODEL_BYTES + 1)
    with pytest.raises(ModelError, match="too large"):
        compute_model_digest(tmp_path / "model")
