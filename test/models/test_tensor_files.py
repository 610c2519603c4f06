import json
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file

from dsnet_tracker.core.errors import ModelError
from dsnet_tracker.models.tensor_files import read_description, read_tensors, write_tensors

TENSORS = {"a": torch.arange(6.0).reshape(2, 3)}


def write_without_checksum(path, tensors=TENSORS, format_version=1):
    description = {"kind": "model", "format_version": format_version}
    save_file(tensors, path, {"dsnet_tracker": json.dumps(description)})


def write_truncated(path):
    write_tensors(path, "model", TENSORS, {})
    path.write_bytes(path.read_bytes()[:-5])


def test_tensors_and_description_round_trip(tmp_path):
    write_tensors(tmp_path / "file", "model", {"a": TENSORS["a"].T}, {"note": "é" + "0" * 64})
    tensors, description = read_tensors(tmp_path / "file", "model")
    assert torch.equal(tensors["a"], TENSORS["a"].T)
    write_tensors(tmp_path / "copy", "model", tensors, description)
    assert read_description(tmp_path / "copy", "model") == description
    assert len(description.pop("sha256")) == 64
    assert description == {"kind": "model", "format_version": 1, "note": "é" + "0" * 64}


@given(st.integers(0, 10_000), st.integers(1, 255))
def test_changed_byte_is_refused_or_leaves_content_intact(tmp_path_factory, index, mask):
    path = tmp_path_factory.getbasetemp() / "changed.safetensors"
    write_tensors(path, "model", TENSORS, {"steps": 100})
    content = bytearray(path.read_bytes())
    content[index % len(content)] ^= mask
    path.write_bytes(content)
    try:
        tensors, description = read_tensors(path, "model")
    except ModelError:
        return
    # Only a change to the checksum's own key goes unnoticed.
    assert b"sha256" not in content
    assert torch.equal(tensors["a"], TENSORS["a"]) and description["steps"] == 100


@pytest.mark.parametrize("zeroed", [slice(200_000, None), slice(-5000, None), slice(9000, 99_000)])
@pytest.mark.parametrize("has_checksum", [True, False])
def test_zeroed_range_is_refused(tmp_path, zeroed, has_checksum):
    path, tensors = tmp_path / "file", {"a": torch.ones(100_000), "bias": torch.zeros(64)}
    if has_checksum:
        write_tensors(path, "model", tensors, {})
    else:
        write_without_checksum(path, tensors)
    assert torch.equal(read_tensors(path, "model")[0]["a"], tensors["a"])
    content = bytearray(path.read_bytes())
    content[zeroed] = bytes(len(content[zeroed]))
    path.write_bytes(content)
    with pytest.raises(ModelError, match="checksum" if has_checksum else "overwritten with zeros"):
        read_tensors(path, "model")


def test_description_is_read_without_torch(tmp_path):
    write_tensors(tmp_path / "file", "model", TENSORS, {})
    code = (
        "import pathlib, sys; from dsnet_tracker.models.tensor_files import read_description;"
        "description = read_description(pathlib.Path(sys.argv[1]), 'model');"
        "print(description['kind'], 'torch' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path / "file"], text=True)
    assert output == "model False\n"


@pytest.mark.parametrize(
    ("write_file", "reason"),
    [
        (lambda path: None, "there is no model file"),
        (lambda path: path.touch(), "damaged or not a safetensors file"),
        (write_truncated, "damaged or not a safetensors file"),
        (lambda path: torch.save(TENSORS, path), "not a safetensors file"),
        (lambda path: save_file(TENSORS, path), "not written by dsnet-tracker train"),
        (lambda path: save_file(TENSORS, path, {"dsnet_tracker": "{"}), "damaged"),
        (lambda path: write_without_checksum(path, format_version=2), "format version 2.*upgrade"),
        (lambda path: write_tensors(path, "checkpoint", TENSORS, {}), "a checkpoint, not a model"),
        (lambda path: write_tensors(path, "model", {"a": 1 / TENSORS["a"]}, {}), "not finite"),
    ],
    ids=["missing", "empty", "short", "pickle", "foreign", "header", "newer", "kind", "infinite"],
)
def test_invalid_file_is_refused_with_reason(tmp_path, write_file, reason):
    write_file(tmp_path / "file")
    with pytest.raises(ModelError, match=reason):
        read_tensors(tmp_path / "file", "model")
