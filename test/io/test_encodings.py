import contextlib
import dataclasses
import gzip
import struct
import subprocess

import cv2
import numpy as np
import pytest
from camera_messages import (
    COLOR_ENCODINGS,
    GRAY_ENCODINGS,
    make_compressed_message,
    make_raw_message,
)
from hypothesis import given
from hypothesis import strategies as st

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.io.compression import import_zstd
from dsnet_tracker.io.encodings import decode_depth, decode_image
from dsnet_tracker.messages.conversion import make_header, make_image_message

COLORS = np.array([[(230, 30, 20), (30, 220, 40)], [(20, 40, 230), (250, 250, 250)]], np.uint8)
IMAGE = COLORS.repeat(16, axis=0).repeat(24, axis=1)
GRAY_LEVELS = cv2.cvtColor(COLORS, cv2.COLOR_BGR2GRAY)
DEPTH = np.arange(1, 49, dtype=np.uint16).reshape(6, 8) * 300

# ROS 1's and ROS 2's cv_bridge share this call; each runs under the system's Python.
CV_BRIDGE = """
import sys, numpy as np, cv_bridge
from sensor_msgs.msg import Image
height, width, results = 32, 48, {}
for name, data in np.load(sys.argv[1]).items():
    image = Image(height=height, width=width, encoding=name, step=data.size // height)
    image.data = data.tobytes()
    results[name] = cv_bridge.CvBridge().imgmsg_to_cv2(image, "bgr8")
np.savez(sys.argv[1], **results)
"""


def sample_patch_centers(image):
    return image[8::16, 12::24].astype(int)


@pytest.mark.parametrize("layout", [{}, {"padding": 5}, {"padding": 6, "big_endian": True}])
@pytest.mark.parametrize("encoding", COLOR_ENCODINGS + GRAY_ENCODINGS)
def test_encoding_and_layout_decode_to_expected_colors(encoding, layout):
    image = decode_image(make_raw_message(IMAGE, encoding, **layout))
    assert image.dtype == np.uint8 and image.shape[:2] == IMAGE.shape[:2]
    assert (
        np.abs(
            sample_patch_centers(image) - (GRAY_LEVELS if encoding in GRAY_ENCODINGS else COLORS)
        ).max()
        <= 2
    )


def test_conversions_agree_with_cv_bridge(tmp_path):
    python = ["/usr/bin/python3", "-c"]
    if subprocess.run([*python, "import cv_bridge"], capture_output=True).returncode:
        pytest.skip("needs the system package python3-cv-bridge")
    texture = cv2.blur(np.random.default_rng(0).integers(0, 256, IMAGE.shape, np.uint8), (3, 3))
    texture[:8, :8], texture[-8:, -8:] = (
        0,
        255,
    )  # Full range, so that 16-bit input is not stretched.
    encodings = [
        name
        for name in COLOR_ENCODINGS + GRAY_ENCODINGS
        if name.startswith(("bgr", "rgb", "mono", "bayer"))
    ]
    messages = {name: make_raw_message(texture, name) for name in [*encodings, "yuv422"]}
    path = tmp_path / "images.npz"
    np.savez(path, **{name: message.data for name, message in messages.items()})
    subprocess.run([*python, CV_BRIDGE, path], check=True)
    for name, expected in np.load(path).items():
        actual = decode_image(messages[name]).reshape(32, 48, -1)
        assert np.abs(actual.astype(int) - expected).max() <= 1, name


@pytest.mark.parametrize("bits", [8, 10, 12, 14])
def test_low_bit_depth_sensor_keeps_contrast(bits):
    assert (
        np.abs(
            sample_patch_centers(decode_image(make_raw_message(IMAGE, "mono16", bits=bits)))
            - GRAY_LEVELS
        ).max()
        <= 1
    )


@pytest.mark.parametrize(("encoding", "step"), [("nv21", 72), ("nv24", 144)])
def test_planar_step_may_include_chroma(encoding, step):
    message = dataclasses.replace(make_raw_message(IMAGE, encoding), step=step)
    assert np.abs(sample_patch_centers(decode_image(message)) - COLORS).max() <= 2


def test_bgr_is_not_copied():
    message = make_raw_message(IMAGE, "bgr8")
    assert np.shares_memory(decode_image(message), message.data)


@pytest.mark.parametrize("format_name", ["jpeg", "", "png", "rgb8; jpeg compressed bgr8", "h264"])
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff"])
def test_compressed_images_are_decoded_by_content(suffix, format_name):
    image = decode_image(make_compressed_message(IMAGE, suffix, format_name))
    assert np.abs(sample_patch_centers(image) - COLORS).max() <= 6


def test_compressed_bayer_mosaic_is_demosaiced():
    mosaic = make_raw_message(IMAGE, "bayer_grbg8").data.reshape(32, 48)
    image = decode_image(make_compressed_message(mosaic, ".png", "bayer_grbg8; png compressed"))
    assert (sample_patch_centers(image) == COLORS).all()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"data": np.zeros(100, np.uint8)}, "has 100 bytes, but its rows need 4608"),
        ({"encoding": "h265"}, "unknown image encoding 'h265'"),
        ({"encoding": "32FC1"}, "unknown image encoding '32FC1'"),
        ({"step": 10}, "step 10 is shorter"),
        ({"width": 0}, "empty"),
        ({"width": 9000, "step": 27000}, "larger than 8K"),
        ({"width": 8000, "height": 8000}, "larger than 8K"),
    ],
)
def test_invalid_frame_error_names_cause(fields, cause):
    with pytest.raises(InputError, match=cause):
        decode_image(dataclasses.replace(make_raw_message(IMAGE, "bgr8"), **fields))


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff"])
@pytest.mark.parametrize("fraction", [0.03, 0.5, 0.95])
def test_truncated_payload_raises(suffix, fraction):
    message = make_compressed_message(IMAGE, suffix)
    message.data = message.data[: max(int(fraction * message.data.size), 9)]
    with pytest.raises(InputError, match="truncated"):
        decode_image(message)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff"])
def test_payload_over_8k_raises_before_decoding(suffix, monkeypatch):
    message = make_compressed_message(np.zeros((8, 8200), np.uint8), suffix)
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(InputError, match="8200×8 image is larger than 8K"):
        decode_image(message)


@given(
    st.sampled_from(COLOR_ENCODINGS + GRAY_ENCODINGS),
    *[st.integers(0, 9)] * 2,
    st.integers(0, 60),
    st.integers(0, 700),
)
def test_arbitrary_raw_frame_decodes_to_stated_size_or_raises(
    encoding, width, height, step, length
):
    fields = {"width": width, "height": height, "step": step, "data": np.ones(length, np.uint8)}
    with contextlib.suppress(InputError):
        image = decode_image(dataclasses.replace(make_raw_message(IMAGE, encoding), **fields))
        assert image.shape[:2] == (height, width)


@given(st.sampled_from([".jpg", ".png", ".tiff"]), st.integers(0, 200), st.integers(0, 255))
def test_corrupt_payload_decodes_or_raises_input_error(suffix, index, value):
    message = make_compressed_message(IMAGE, suffix)
    message.data[index % message.data.size] = value
    with contextlib.suppress(InputError):
        assert decode_image(message).dtype == np.uint8


@pytest.mark.parametrize("depth", [DEPTH, DEPTH / np.float32(1000)])
def test_depth_decodes_in_either_byte_order(depth):
    message = make_image_message(depth, make_header(0, ""))
    assert (decode_depth(message) == depth).all()
    message.data, message.is_bigendian = depth.byteswap().view(np.uint8).ravel(), 1
    assert (decode_depth(message) == depth).all()


def test_compressed_depth_png_decodes():
    message = make_compressed_message(DEPTH, ".png", "16UC1; compressedDepth png")
    message.data = struct.pack("<iff", 0, 10100.0, -1009.0) + message.data.tobytes()
    assert (decode_depth(message) == DEPTH).all()
    message.format = "32FC1; compressedDepth png"
    assert decode_depth(message) == pytest.approx(10100 / (DEPTH + 1009.0))


def test_8_bit_image_is_rejected_as_depth():
    for message in make_raw_message(IMAGE, "mono8"), make_compressed_message(IMAGE, ".png"):
        with pytest.raises(InputError, match="16"):
            decode_depth(message)


@pytest.mark.parametrize("stored_encoding", ["", "bayer_grbg8"])
def test_jpeg_of_unconverted_bayer_mosaic_is_demosaiced(stored_encoding):
    mosaic = make_raw_message(IMAGE, "bayer_grbg8").data.reshape(32, 48)
    message = make_compressed_message(
        mosaic, ".jpg", f"bayer_grbg8; jpeg compressed {stored_encoding}"
    )
    assert np.abs(sample_patch_centers(decode_image(message)) - COLORS).max() <= 8


def test_jpeg_of_bayer_source_stored_as_mono8_stays_gray():
    gray = cv2.cvtColor(IMAGE, cv2.COLOR_BGR2GRAY)
    image = decode_image(
        make_compressed_message(gray, ".jpg", "bayer_grbg8; jpeg compressed mono8")
    )
    assert image.ndim == 2 and np.abs(sample_patch_centers(image) - GRAY_LEVELS).max() <= 2


@pytest.mark.parametrize("encoding", ["bgr8", "rgb8", "rgba8", "rgb16"])
def test_tiff_keeps_channel_order_of_source(encoding):
    pixels = make_raw_message(IMAGE, encoding).data.view("u2" if "16" in encoding else "u1")
    message = make_compressed_message(
        pixels.reshape(32, 48, -1), ".tiff", f"{encoding}; tiff compressed "
    )
    assert np.abs(sample_patch_centers(decode_image(message)) - COLORS).max() <= 1


@pytest.mark.parametrize(
    ("depth", "suffix", "format_name"),
    [
        (DEPTH, ".png", "16UC1; png compressed "),
        (DEPTH, ".tiff", "16UC1; tiff compressed "),
        (DEPTH / np.float32(1000), ".tiff", "32FC1; tiff compressed "),
    ],
)
def test_lossless_compressed_transport_keeps_depth(depth, suffix, format_name):
    np.testing.assert_array_equal(
        decode_depth(make_compressed_message(depth, suffix, format_name)), depth
    )


def test_jpeg_depth_error_names_lossless_transport():
    message = make_compressed_message(IMAGE[..., 0], ".jpg", "16UC1; jpeg compressed mono8")
    with pytest.raises(InputError, match=r"JPEG, which has 8 bits.*compressedDepth"):
        decode_depth(message)


def test_depth_unit_converts_to_metres():
    message = make_image_message(np.array([[0, 16000, 65535]], np.uint16), make_header(0, ""))
    assert decode_depth(message, 0.00025).tolist() == [[0, pytest.approx(4), 0]]
    message = make_image_message(np.array([[4000]], np.float32), make_header(0, ""))
    assert decode_depth(message, 0.001)[0, 0] == pytest.approx(4)


def make_zstd_message(image, compress=gzip.compress):
    fields = image.height, image.width, image.is_bigendian, image.step, len(image.encoding)
    data = struct.pack("<IIBII", *fields) + image.encoding.encode() + compress(image.data.tobytes())
    return dataclasses.replace(
        make_compressed_message(IMAGE), format="zstd", data=np.frombuffer(data, "u1")
    )


@pytest.mark.parametrize("compress", [gzip.compress, import_zstd().compress], ids=["gzip", "zstd"])
def test_zstd_transport_decodes_color_and_depth(compress):
    for encoding in "rgb8", "nv24", "bayer_rggb16":
        image = make_raw_message(IMAGE, encoding, padding=6, big_endian=True)
        decoded = decode_image(make_zstd_message(image, compress))
        np.testing.assert_array_equal(decoded, decode_image(image))
    depth_message = make_zstd_message(make_image_message(DEPTH, make_header(0, "")), compress)
    np.testing.assert_array_equal(decode_depth(depth_message), DEPTH)
    depth_message.data = depth_message.data[:-9]
    with pytest.raises(InputError, match="truncated"):
        decode_depth(depth_message)


def test_zstd_payload_larger_than_stated_size_raises():
    image = dataclasses.replace(make_raw_message(IMAGE, "mono8"), data=np.zeros(10**6, np.uint8))
    with pytest.raises(InputError, match="larger than its stated size"):
        decode_image(make_zstd_message(image))


@given(st.integers(0, 80), st.integers(0, 255))
def test_corrupt_zstd_payload_decodes_or_raises_input_error(index, value):
    message = make_zstd_message(make_raw_message(IMAGE, "bgr8"))
    message.data = message.data.copy()
    message.data[index] = value
    with contextlib.suppress(InputError):
        assert decode_image(message).dtype == np.uint8
