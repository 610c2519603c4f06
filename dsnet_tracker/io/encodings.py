"""Decoding single ROS image messages to arrays.

A message is any object with the fields of `sensor_msgs/Image` or `CompressedImage`, from rclpy or
from a bag. Results may be views of the message's buffer: do not write to them.
"""

import re
import struct
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Image
from dsnet_tracker.io import compression
from dsnet_tracker.io.intensity import IntensityScaler
from dsnet_tracker.io.rvl import decode_rvl


class _PixelFormat(NamedTuple):
    dtype: str
    channel_count: int
    conversion: int | None
    """OpenCV's code for the conversion to BGR."""


# OpenCV names a Bayer pattern after the second row's second and third pixels.
_BAYER_CONVERSIONS = {
    "rggb": cv2.COLOR_BayerBG2BGR,
    "bggr": cv2.COLOR_BayerRG2BGR,
    "gbrg": cv2.COLOR_BayerGR2BGR,
    "grbg": cv2.COLOR_BayerGB2BGR,
}
_CHANNEL_LAYOUTS: dict[str, tuple[int, int | None]] = {
    "mono": (1, None),
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
} | {f"bayer_{pattern}": (1, code) for pattern, code in _BAYER_CONVERSIONS.items()}
_PACKED_FORMATS = {
    **{f"{name}8": _PixelFormat("u1", *layout) for name, layout in _CHANNEL_LAYOUTS.items()},
    **{f"{name}16": _PixelFormat("u2", *layout) for name, layout in _CHANNEL_LAYOUTS.items()},
    **dict.fromkeys(["yuv422", "uyvy"], _PixelFormat("u1", 2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], _PixelFormat("u1", 2, cv2.COLOR_YUV2BGR_YUY2)),
    "8uc1": _PixelFormat("u1", 1, None),
    "8uc3": _PixelFormat("u1", 3, None),
    "8uc4": _PixelFormat("u1", 4, cv2.COLOR_BGRA2BGR),
    "16uc1": _PixelFormat("u2", 1, None),
}
_PLANAR_CONVERSIONS = {
    "nv12": cv2.COLOR_YUV2BGR_NV12,
    "nv21": cv2.COLOR_YUV2BGR_NV21,
    "nv24": cv2.COLOR_YUV2BGR_YUY2,
}
_DEPTH_DTYPES = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4"}
_DEPTH_HEADER = struct.Struct("<iff")  # Format, then the scale and offset of inverse depth.
_RVL_HEADER = struct.Struct("<II")  # Width, height.
_DEPTH_TRANSPORT_HINT = "use the raw topic, or the compressedDepth or zstd transport"


def decode_image(message: Any, scaler: IntensityScaler | None = None) -> Image:
    """Decode an Image or CompressedImage, or raise `InputError`.

    Args:
        message: A raw image, or JPEG, PNG, TIFF or zstd data, which is recognized by its content.
        scaler: Converts 16-bit pixels. None: scale this frame on its own.

    Returns:
        uint8 pixels: (height, width, 3) BGR, or (height, width) gray.
    """
    message = _unwrap_zstd(message)
    if not hasattr(message, "encoding"):
        pixels = _decode_compressed(message)
    elif (encoding := get_source_encoding(message)) in _PACKED_FORMATS:
        dtype, channel_count, conversion = _PACKED_FORMATS[encoding]
        rows = _view_rows(message, dtype, channel_count, message.height, message.step)
        pixels = _convert_color(rows, conversion)
    elif encoding in _PLANAR_CONVERSIONS:
        pixels = _decode_planar(message, encoding)
    else:
        raise InputError(f"unknown image encoding {message.encoding[:40]!r}")
    return (scaler or IntensityScaler()).convert_to_uint8(pixels)


def decode_depth(message: Any, unit: float | None = None) -> NDArray[Any]:
    """Decode a depth Image or CompressedImage, or raise `InputError`.

    Args:
        message: Raw, compressedDepth (PNG or RVL), zstd, or a 16 or 32-bit PNG or TIFF.
        unit: Metres per stored value. None or 0: as REP 118 has it.

    Returns:
        (height, width) uint16 millimetres or float32 metres; always the latter with a `unit`.
    """
    message = _unwrap_zstd(message)
    if not hasattr(message, "encoding"):
        values = _decode_compressed_depth(message)
    elif dtype := _DEPTH_DTYPES.get(get_source_encoding(message)):
        values = _view_rows(message, dtype, 1, message.height, message.step)
    else:
        raise InputError(f"depth encoding {message.encoding[:40]!r} is not 16UC1 or 32FC1")
    if not unit:
        return values
    metres: NDArray[np.float32] = values * np.float32(unit)
    if values.dtype == np.uint16:
        metres[values == 65535] = 0  # Some sensors saturate where others give 0.
    return metres


def get_source_encoding(message: Any) -> str:
    """Return the lower-case encoding that an Image, or a CompressedImage's source, states."""
    if not hasattr(message, "encoding"):
        message = compression.parse_zstd_header(bytes(message.data[:128])) or message
    text = message.encoding if hasattr(message, "encoding") else message.format.partition(";")[0]
    return str(text.strip().lower())


def _unwrap_zstd(message: Any) -> Any:
    if hasattr(message, "encoding") or not compression.parse_zstd_header(bytes(message.data[:128])):
        return message
    image = compression.parse_zstd_header(bytes(message.data))
    return compression.decompress_zstd_image(image) if image else message


def _view_rows(
    message: Any, dtype: str, channel_count: int, row_count: int, step: int
) -> NDArray[Any]:
    """Return the buffer's first `row_count` rows, without padding, in native byte order."""
    compression.check_image_size(message.width, message.height)
    stored_dtype = np.dtype(dtype).newbyteorder(">" if message.is_bigendian else "<")
    row_bytes = message.width * channel_count * stored_dtype.itemsize
    if step < row_bytes:
        raise InputError(f"step {step} is shorter than a row of {row_bytes} bytes")
    data = np.frombuffer(message.data, np.uint8)
    if data.size < (byte_count := step * row_count):
        raise InputError(f"the image's data has {data.size} bytes, but its rows need {byte_count}")
    values = data[:byte_count].reshape(row_count, step)[:, :row_bytes].view(stored_dtype)
    shape = (row_count, message.width, channel_count)[: 3 if channel_count > 1 else 2]
    return np.require(values.reshape(shape), dtype, ["ALIGNED"])


def _convert_color(pixels: NDArray[Any], conversion: int | None) -> NDArray[Any]:
    if conversion is None:
        return pixels
    try:
        return cv2.cvtColor(pixels, conversion)
    except cv2.error:
        raise InputError("the image's width or height does not suit its encoding") from None


def _decode_planar(message: Any, encoding: str) -> NDArray[Any]:
    """Decode a Y plane and an interleaved UV plane: subsampled 2×2, or in nv24 at full size."""
    width, height, conversion = message.width, message.height, _PLANAR_CONVERSIONS[encoding]
    row_count = 3 * height if encoding == "nv24" else 3 * height // 2
    # Some drivers count the chroma into `step`; without padding the layout is unambiguous.
    step = width if len(message.data) == width * row_count else message.step
    planes = _view_rows(message, "u1", 1, row_count, step)
    if encoding != "nv24":
        return _convert_color(planes, conversion)
    chroma = np.frombuffer(message.data, np.uint8, 2 * height * step, height * step)
    u, v = chroma.reshape(height, step, 2)[:, :width].transpose(2, 0, 1)
    # OpenCV has video-range YUV only with shared chroma, so each pixel goes in as a YUYV pair.
    pairs = np.stack([planes[:height], u, planes[:height], v], axis=-1)
    return _convert_color(pairs.reshape(height, 2 * width, 2), conversion)[:, ::2].copy()


def _decode_compressed(message: Any) -> NDArray[Any]:
    """Decode a payload of `compressed_image_transport`.

    Its `format` is "SOURCE; CODEC compressed STORED", where STORED is empty if the source was not
    converted. A Bayer source that was stored as mono8 is already demosaiced.
    """
    data = bytes(message.data)
    pixels = compression.decode_image_file(data)
    stored_encoding = message.format.lower().partition(" compressed ")[2].strip()
    encoding = stored_encoding or get_source_encoding(message)
    if pixels.ndim == 2 and (mosaic := re.match(r"bayer_([rgb]{4})", encoding)):
        return _convert_color(pixels, _BAYER_CONVERSIONS.get(mosaic[1]))
    # The plugin writes TIFF without converting RGB to BGR first.
    is_unconverted_tiff = data.startswith(compression.TIFF_SIGNATURES) and not stored_encoding
    if pixels.ndim == 3 and is_unconverted_tiff and encoding.startswith("rgb"):
        return _convert_color(pixels, cv2.COLOR_RGB2BGR)
    return pixels


def _decode_compressed_depth(message: Any) -> NDArray[Any]:
    """Decode a bare image file, or compressedDepth: a header, then PNG or RVL data."""
    data = bytes(message.data)
    if data.startswith(compression.JPEG_SIGNATURE):
        raise InputError(f"depth was compressed as JPEG, which has 8 bits: {_DEPTH_TRANSPORT_HINT}")
    has_header = not data.startswith(compression.IMAGE_FILE_SIGNATURES)
    payload = data[_DEPTH_HEADER.size :] if has_header else data
    if payload.startswith(compression.IMAGE_FILE_SIGNATURES):
        values = compression.decode_image_file(payload)
    elif "rvl" in message.format.lower() and len(payload) >= _RVL_HEADER.size:
        width, height = _RVL_HEADER.unpack_from(payload)
        compression.check_image_size(width, height)
        values = decode_rvl(memoryview(payload)[_RVL_HEADER.size :], width, height)
    else:
        raise InputError(f"depth of format {message.format[:40]!r} is truncated or not PNG or RVL")
    if values.ndim != 2 or values.dtype not in (np.uint16, np.float32):
        raise InputError(f"depth is not one channel of 16 or 32 bits: {_DEPTH_TRANSPORT_HINT}")
    if get_source_encoding(message) != "32fc1" or values.dtype == np.float32:
        return values
    if not has_header:
        raise InputError(
            f"32FC1 depth was stored in 16 bits with no scale: {_DEPTH_TRANSPORT_HINT}"
        )
    _, scale, offset = _DEPTH_HEADER.unpack_from(data)
    with np.errstate(all="ignore"):
        metres = np.where(values > 0, scale / (values.astype(np.float32) - offset), np.nan)
    return np.asarray(metres, np.float32)
