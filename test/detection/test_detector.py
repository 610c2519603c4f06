"""The detector's errors. test/nodes/test_follower_node.py runs a pretrained model."""

import sys

import pytest

from dsnet_tracker.core.errors import ModelError
from dsnet_tracker.detection.detector import DetectorSettings, ObjectDetector


def test_pickled_weights_are_refused(tmp_path):
    pytest.importorskip("transformers").YolosConfig().save_pretrained(tmp_path)
    (tmp_path / "pytorch_model.bin").write_bytes(b"pickle")
    with pytest.raises(ModelError, match=r"cannot load detector model.*model\.safetensors"):
        ObjectDetector(DetectorSettings(model=str(tmp_path)))


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ModelError, match=r"\[detect\]"):
        ObjectDetector()
