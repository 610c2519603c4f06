"""A target as image crops, and its file. Any tracker and any model can load it."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.files import atomic_path
from dsnet_tracker.core.results import Box, Image
from dsnet_tracker.geometry.boxes import validate_box
from dsnet_tracker.geometry.crops import MAX_IMAGE_SIDE

FORMAT_VERSION = 1
MAX_FILE_BYTES = 16 << 20
MAX_PATCH_COUNT = 64
_HEADER_KEY, _KIND = "dsnet_tracker", "target"


class SavedTarget(NamedTuple):
    """What a tracker needs to find a target again."""

    context: Image
    """(rows, columns, 3), BGR: the target with its surroundings, undistorted."""
    context_box: Box
    """The target in `context`."""
    patches: Image
    """(views, rows, columns, 3), BGR: the target's box in each trusted view, resampled."""
    last_box: Box
    """Where the target was last seen, which is searched first."""
    image_size: tuple[int, int]
    """Width and height of the image that `last_box` refers to."""
    metadata: Mapping[str, str] = MappingProxyType({})
    """The caller's own text, such as a label."""


def write_target(path: Path, target: SavedTarget) -> None:
    """Write the file atomically. It may show a person, so only its owner can read it."""
    header = {
        "kind": _KIND,
        "format_version": FORMAT_VERSION,
        "context_box": list(target.context_box),
        "last_box": list(target.last_box),
        "image_size": target.image_size,
        "metadata": dict(target.metadata),
    }
    arrays = {"context": target.context, "patches": target.patches}
    content = safetensors.numpy.save(arrays, {_HEADER_KEY: json.dumps(header)})
    try:
        with atomic_path(path) as temporary_path:
            descriptor = os.open(temporary_path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            with open(descriptor, "wb") as file:
                file.write(content)
    except OSError as error:
        raise InputError(f"cannot write the target file {path}: {error.strerror}") from None


def read_target(path: Path) -> SavedTarget:
    """Read a file of `write_target`, or raise an `InputError` that names the cause."""
    if not path.is_file():
        raise InputError(f"there is no target file at {path}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than a target file's {MAX_FILE_BYTES >> 20} MiB")
    try:
        with safetensors.safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {})[_HEADER_KEY])
            if header["kind"] != _KIND:
                raise InputError(f"it is a {header['kind']} file")
            if header["format_version"] != FORMAT_VERSION:
                raise InputError(
                    f"it has format version {header['format_version']}, and this release reads "
                    f"version {FORMAT_VERSION}"
                )
            context, patches = file.get_tensor("context"), file.get_tensor("patches")
        for array, rank in (context, 3), (patches, 4):
            if array.dtype != np.uint8 or array.shape[rank - 1 :] != (3,) or not array.size:
                raise InputError(f"it holds {array.dtype} crops of shape {array.shape}")
        width, height = map(int, header["image_size"])
        if len(patches) > MAX_PATCH_COUNT or max(width, height, *context.shape) > MAX_IMAGE_SIDE:
            raise InputError(f"it has over {MAX_PATCH_COUNT} views or {MAX_IMAGE_SIDE} px a side")
        return SavedTarget(
            context,
            validate_box(header["context_box"], context.shape[1], context.shape[0]),
            patches,
            validate_box(header["last_box"], width, height),
            (width, height),
            {str(key): str(value) for key, value in dict(header["metadata"]).items()},
        )
    except (
        safetensors.SafetensorError,
        OSError,
        ValueError,
        LookupError,
        TypeError,
        OverflowError,
    ) as error:
        raise InputError(f"{path} is not a usable target file: {error}") from None
