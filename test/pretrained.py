"""Pretrained weights from huggingface.co, for the tests that require them."""

import functools

import pytest
from huggingface_hub import hf_hub_download

from dsnet_tracker.models.backbones import BACKBONES


@functools.cache
def _download_model_file(repository):
    try:
        return hf_hub_download(repository, "model.safetensors")
    except OSError as error:
        return error


def fetch_model_file(repository):
    """The file's path. Skips the test if it is neither cached nor downloadable."""
    if isinstance(path := _download_model_file(repository), OSError):
        pytest.skip(f"needs {repository} from huggingface.co: {path}")
    return path


def fetch_backbone_file(name="mobilenetv3"):
    return fetch_model_file(BACKBONES[name].repository)
