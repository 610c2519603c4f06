"""Image files, and directories of them in frame order."""

import os
import re
from collections import abc
from pathlib import Path
from typing import overload

import cv2
import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Image
from dsnet_tracker.io.intensity import IntensityScaler

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_JPEG_SCAN_HEADERS = b"\xff\xda\x00\x0c\x03", b"\xff\xda\x00\x08\x01"  # Three components; one.


def read_image(path: Path, scaler: IntensityScaler | None = None) -> Image:
    """Read a file as (height, width, 3) uint8 BGR, or raise `InputError`.

    A 16-bit image is converted by `scaler`: pass the same one for all frames of a video.
    """
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    except cv2.error:
        image = None
    if image is None or _is_truncated_jpeg(data):
        raise InputError(f"{path} is damaged, truncated or not an image")
    try:
        return (scaler or IntensityScaler()).convert_to_uint8(image)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _is_truncated_jpeg(data: bytes) -> bool:
    """Return whether the last scan has no end marker. OpenCV 4.10 silently pads it with gray."""
    if not data.startswith(b"\xff\xd8") or data.endswith(b"\xff\xd9"):
        return False
    return data.rfind(b"\xff\xd9") < max(map(data.rfind, _JPEG_SCAN_HEADERS))


def is_image_name(name: str) -> bool:
    """Return whether a file name has an image suffix and is not hidden."""
    return name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(".")


def sort_naturally(names: abc.Iterable[str]) -> list[str]:
    """Sort names with numbers by value (2.png before 10.png), ignoring letter case."""
    import natsort

    return natsort.natsorted(names, alg=natsort.ns.IGNORECASE)


class FramePaths(abc.Sequence[Path]):
    """Paths in one directory. The names share one array, so a frame costs no Python object."""

    def __init__(self, directory: Path, names: NDArray[np.bytes_]) -> None:
        self.directory, self.names = directory, names

    @classmethod
    def from_directory(cls, directory: Path) -> "FramePaths":
        """List the images of `directory` in natural order, or raise `InputError` if it has none."""
        try:
            names = sort_naturally(filter(is_image_name, os.listdir(directory)))
        except OSError as error:
            raise InputError(f"cannot read {directory}: {error.strerror}") from None
        if not names:
            raise InputError(f"{directory} holds no images ({' '.join(IMAGE_SUFFIXES)})")
        return cls.from_names(directory, names)

    @classmethod
    def from_names(cls, directory: Path, names: abc.Iterable[str]) -> "FramePaths":
        """Create the paths of `names`, relative to `directory`, in the given order."""
        return cls(directory, np.array([os.fsencode(name) for name in names], np.bytes_))

    def get_frame_numbers(self) -> NDArray[np.int64]:
        """Return the last number in each file name, as (frames,); -1 where there is none."""
        matches = (re.search(rb"([0-9]{1,18})[^0-9]*$", name) for name in self.names)
        return np.array([int(match[1]) if match else -1 for match in matches], np.int64)

    def __len__(self) -> int:
        return len(self.names)

    @overload
    def __getitem__(self, index: int) -> Path: ...
    @overload
    def __getitem__(self, index: slice) -> "FramePaths": ...
    def __getitem__(self, index: int | slice) -> "Path | FramePaths":
        if isinstance(index, slice):
            return FramePaths(self.directory, self.names[index])
        return self.directory / os.fsdecode(self.names[index])
