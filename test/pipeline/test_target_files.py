from pathlib import Path

import pytest

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.pipeline.target_files import TargetMetadata, get_target_path


@pytest.mark.parametrize(
    "name", ["", "..", "../a", "a/b", "/a", ".a", "a\0", "a\n", "a" * 101, "人" * 90]
)
def test_name_that_is_not_plain_raises(tmp_path, name):
    with pytest.raises(InputError, match="target name"):
        get_target_path(str(tmp_path), name)


def test_link_out_of_directory_raises(tmp_path):
    (tmp_path / "targets").mkdir()
    (tmp_path / "targets" / "a.safetensors").symlink_to(tmp_path / "other")
    with pytest.raises(InputError, match="outside target_directory"):
        get_target_path(str(tmp_path / "targets"), "a")


def test_default_directory_is_user_data_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert get_target_path("", "Zoë.2") == tmp_path / "dsnet_tracker/targets/Zoë.2.safetensors"


def test_metadata_round_trip():
    for metadata in TargetMetadata(), TargetMetadata(label="a", height=0.0, width=0.5):
        assert TargetMetadata.parse(metadata.to_fields() | {"other": "x"}, Path()) == metadata


@pytest.mark.parametrize("height", ["nan", "-1", "tall"])
def test_invalid_metadata_raises(height):
    with pytest.raises(InputError, match="invalid height"):
        TargetMetadata.parse({"height": height}, Path())
