"""Fixtures for the research data, which lies outside the repository."""

import contextlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture
def eager_runtime(monkeypatch):
    """Run trackers in eager torch: exporting graphs for other settings or weights takes seconds."""
    monkeypatch.setenv("DSNET_TRACKER_RUNTIME", "eager")


@pytest.fixture(scope="session")
def shared_data():
    """The directory of videos, bags and RGB-D frames: $DSNET_TEST_DATA, or ../shared/data."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    directory = Path(os.environ.get("DSNET_TEST_DATA", default))
    if not directory.is_dir():
        pytest.skip(f"needs the research data in {directory}")
    return directory


@pytest.fixture(scope="session")
def unpacked(shared_data, tmp_path_factory):
    """`unpacked("Bolt", …)` returns a directory with otb/Bolt, train/… and published/.

    The directory is shared by the whole session, so it may hold other tests' sequences too.
    """
    directory = tmp_path_factory.mktemp("data")

    def unpack(*names):
        # Given no name, the script would unpack everything; one short video is enough.
        command = [sys.executable, shared_data / "unpack", directory, *(names or ["Deer"])]
        subprocess.run(command, check=True)
        return directory

    return unpack


@pytest.fixture(scope="session")
def detector_model():
    """The directory of a pretrained detector, downloaded once into the Hugging Face cache."""
    pytest.importorskip("transformers", reason="needs the detect extra")
    from huggingface_hub import snapshot_download

    options = {"repo_id": "facebook/detr-resnet-50", "allow_patterns": ["*.json", "*.safetensors"]}
    for local_files_only in True, False:
        with contextlib.suppress(OSError):
            return snapshot_download(**options, local_files_only=local_files_only)
    return pytest.skip(f"cannot download {options['repo_id']}")
