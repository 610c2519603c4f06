"""Decompressing image payloads. Sizes are checked first: a small file can expand to gigabytes."""

import struct
import sys
import zlib
from types import ModuleType
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.errors import InputError

MAX_SIDE, MAX_PIXELS = 8192, 8192 * 4320
"""The largest frame that is decoded: 8K, in landscape or portrait."""
PNG_SIGNATURE, JPEG_SIGNATURE = b"\x89PNG\r\n\x1a\n", b"\xff\xd8"
TIFF_SIGNATURES = b"II*\0", b"MM\0*"
IMAGE_FILE_SIGNATURES = PNG_SIGNATURE, JPEG_SIGNATURE, *TIFF_SIGNATURES
ZSTD_SIGNATURE = b"\x28\xb5\x2f\xfd"

_ZSTD_HEADER = struct.Struct("<IIBII")  # Height, width, is_bigendian, step, length of the encoding.
_MAX_ENCODING_LENGTH = 64
_MAX_PIXEL_BYTES, _MAX_ROW_PADDING = 8, 4096
_TIFF_WIDTH_TAG, _TIFF_HEIGHT_TAG, _TIFF_SHORT_TYPE = 256, 257, 3


class RawImage(NamedTuple):
    """The fields of a `sensor_msgs/Image`, without its header."""

    height: int
    width: int
    is_bigendian: int
    step: int
    encoding: str
    data: bytes


def check_image_size(width: int, height: int) -> None:
    """Raise `InputError` for an empty image or one larger than 8K. Sizes are in pixels."""
    if width == 0 or height == 0:
        raise InputError(f"the image is empty ({width}×{height})")
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise InputError(f"the {width}×{height} image is larger than 8K (8192×4320)")


def import_zstd() -> ModuleType:
    """Import the standard library's Zstandard module, or its backport."""
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd


def decode_image_file(data: bytes) -> NDArray[Any]:
    """Decode JPEG, PNG or TIFF bytes to (height, width[, 3]) pixels of their own bit depth."""
    try:
        check_image_size(*_parse_image_size(data))
    except (struct.error, KeyError):
        raise InputError("the compressed image is truncated or damaged") from None
    flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise InputError("the compressed image is truncated or damaged")
    return pixels


def parse_zstd_header(data: bytes) -> RawImage | None:
    """Split a payload of `zstd_image_transport`; None if it is none. `data` stays compressed."""
    if len(data) < _ZSTD_HEADER.size:
        return None
    height, width, is_bigendian, step, encoding_length = _ZSTD_HEADER.unpack_from(data)
    end = _ZSTD_HEADER.size + encoding_length
    encoding = data[_ZSTD_HEADER.size : end] if encoding_length <= _MAX_ENCODING_LENGTH else b""
    if is_bigendian > 1 or not encoding.replace(b"_", b"").isalnum():
        return None
    return RawImage(height, width, is_bigendian, step, encoding.decode(), data[end:])


def decompress_zstd_image(image: RawImage) -> RawImage:
    """Decompress the result of `parse_zstd_header`. Despite its name, the plugin may write gzip."""
    check_image_size(image.width, image.height)
    if not 0 < image.step <= image.width * _MAX_PIXEL_BYTES + _MAX_ROW_PADDING:
        raise InputError(f"step {image.step} does not suit an image of width {image.width}")
    max_length = 3 * image.step * image.height + 1  # nv24 has three planes.
    zstd = import_zstd()
    is_zstd = image.data.startswith(ZSTD_SIGNATURE)
    decompressor = zstd.ZstdDecompressor() if is_zstd else zlib.decompressobj(32 + zlib.MAX_WBITS)
    try:
        data = decompressor.decompress(image.data, max_length)
    except (zlib.error, zstd.ZstdError) as error:
        raise InputError(f"the zstd image is damaged: {error}") from None
    if not decompressor.eof:
        raise InputError("the zstd image is truncated, or larger than its stated size")
    return image._replace(data=data)


def _parse_image_size(data: bytes) -> tuple[int, int]:
    if data.startswith(PNG_SIGNATURE):
        width, height = struct.unpack_from(">II", data, 16)
        return width, height
    if data.startswith(JPEG_SIGNATURE):
        return _parse_jpeg_size(data)
    if data.startswith(TIFF_SIGNATURES):
        return _parse_tiff_size(data)
    raise InputError("the compressed image is not JPEG, PNG, TIFF or zstd")


def _parse_jpeg_size(data: bytes) -> tuple[int, int]:
    offset = len(JPEG_SIGNATURE)
    for _ in range(1000):
        prefix, marker, length = struct.unpack_from(">BBH", data, offset)
        if prefix != 0xFF:
            break
        if 0xC0 <= marker <= 0xCF and marker not in (0xC4, 0xC8, 0xCC):  # Start of frame.
            # Some OpenCV releases pad a truncated image with gray and report nothing.
            if data.rfind(b"\xff\xd9", offset) < 0:
                raise InputError("the JPEG image is truncated")
            height, width = struct.unpack_from(">HH", data, offset + 5)
            return width, height
        offset += 1 if marker == 0xFF else 2 + length
    raise InputError("the JPEG image's header is damaged")


def _parse_tiff_size(data: bytes) -> tuple[int, int]:
    byte_order = "<" if data.startswith(b"II") else ">"
    (directory_offset,) = struct.unpack_from(f"{byte_order}I", data, 4)
    (entry_count,) = struct.unpack_from(f"{byte_order}H", data, directory_offset)
    values: dict[int, int] = {}
    for offset in range(directory_offset + 2, directory_offset + 2 + 12 * entry_count, 12):
        tag, value_type = struct.unpack_from(f"{byte_order}HH", data, offset)
        value_format = byte_order + ("H" if value_type == _TIFF_SHORT_TYPE else "I")
        values.setdefault(tag, struct.unpack_from(value_format, data, offset + 8)[0])
    return values[_TIFF_WIDTH_TAG], values[_TIFF_HEIGHT_TAG]
