"""Image messages as cameras send them, encoded here without the code under test."""

import cv2
import numpy as np

from dsnet_tracker.messages.conversion import make_header, make_message

BAYER_PATTERNS = "rggb", "bggr", "gbrg", "grbg"
COLOR_ENCODINGS = [
    *("bgr8", "rgb8", "bgra8", "rgba8", "8UC3", "bgr16", "rgb16"),
    *(f"bayer_{pattern}{bits}" for pattern in BAYER_PATTERNS for bits in (8, 16)),
    *("yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21", "nv24"),
]
GRAY_ENCODINGS = ["mono8", "8UC1", "mono16"]


def _encode_planes(image, encoding):
    """Return the message's planes as (rows, values per row) arrays."""
    height = len(image)
    blue, green, red = image.astype(float).transpose(2, 0, 1)
    channels = {"b": blue, "g": green, "r": red, "a": np.full_like(red, 255)}
    gray = 0.299 * red + 0.587 * green + 0.114 * blue
    name = encoding.removesuffix("16").removesuffix("8")
    if encoding in GRAY_ENCODINGS:
        return [gray]
    if name.startswith("bayer_"):
        mosaic = np.empty_like(red)
        for index, letter in enumerate(name[6:]):
            mosaic[index // 2 :: 2, index % 2 :: 2] = channels[letter][
                index // 2 :: 2, index % 2 :: 2
            ]
        return [mosaic]
    if set(order := name.replace("8UC3", "bgr")) <= set("bgra"):
        return [np.dstack([channels[letter] for letter in order]).reshape(height, -1)]
    y = 16 + gray * 219 / 255  # BT.601, video range
    u, v = 128 + (blue - gray) / 1.772 * 224 / 255, 128 + (red - gray) / 1.402 * 224 / 255
    if encoding == "nv24":
        return [y, np.dstack([u, v]).reshape(height, -1)]
    if encoding.startswith("nv"):
        chroma = np.dstack([v, u] if encoding == "nv21" else [u, v])[::2, ::2]
        return [y, chroma.reshape(height // 2, -1)]
    parts = y[:, ::2], u[:, ::2], y[:, 1::2], v[:, ::2]
    order = (0, 1, 2, 3) if encoding in ("yuv422_yuy2", "yuyv") else (1, 0, 3, 2)
    return [np.dstack([parts[index] for index in order]).reshape(height, -1)]


def make_raw_message(image, encoding, stamp=0, padding=0, big_endian=False, bits=16):
    is_16_bit = encoding.endswith("16")
    dtype, gain = (f"{'<>'[big_endian]}u2", (2**bits - 1) / 255) if is_16_bit else ("u1", 1)
    planes = [
        (gain * plane).round().astype(dtype).view("u1") for plane in _encode_planes(image, encoding)
    ]
    row = planes[0].shape[1]
    padded = [
        np.pad(p, ((0, 0), (0, padding * p.shape[1] // row)), "constant", constant_values=99)
        for p in planes
    ]
    data = np.concatenate([plane.ravel() for plane in padded])
    fields = *image.shape[:2], encoding, int(big_endian), row + padding, data
    return make_message(
        "sensor_msgs/msg/Image", make_header(stamp, "camera_optical_frame"), *fields
    )


def make_compressed_message(image, suffix=".jpg", format_name="jpeg", stamp=0):
    data = cv2.imencode(suffix, image)[1].ravel()
    header = make_header(stamp, "camera_optical_frame")
    return make_message("sensor_msgs/msg/CompressedImage", header, format_name, data)
