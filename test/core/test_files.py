import errno

import pytest

from dsnet_tracker.core.files import atomic_path, incremental_path


def read_directory(directory):
    return {file.name: file.read_text() for file in directory.iterdir()}


def test_atomic_path_keeps_previous_content_on_failure(tmp_path):
    path = tmp_path / "new/a.txt"
    with atomic_path(path) as temporary_path:
        temporary_path.write_text("first")
        assert not path.exists()
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as temporary_path:
        temporary_path.write_text("sec")
        raise KeyboardInterrupt
    assert read_directory(path.parent) == {"a.txt": "first"}


def test_write_error_names_destination(tmp_path):
    with pytest.raises(OSError, match=r"No space.*a\.txt"), atomic_path(tmp_path / "a.txt"):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_incremental_path_keeps_previous_and_partial_content_on_failure(tmp_path):
    for text in "first", "second", "third":
        with pytest.raises(KeyboardInterrupt), incremental_path(tmp_path / "a.csv") as output_path:
            output_path.write_text(text)
            raise KeyboardInterrupt
    partial_files = {"a.partial.csv": "second", "a.partial2.csv": "third"}
    assert read_directory(tmp_path) == {"a.csv": "first", **partial_files}
    with incremental_path(tmp_path / "a.csv") as output_path:
        output_path.write_text("complete")
    assert read_directory(tmp_path) == {"a.csv": "complete", **partial_files}
