import contextlib
import struct
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.io.encodings import decode_depth
from dsnet_tracker.io.rvl import decode_rvl
from tools.decoder_benchmark import encode_rvl


def test_known_word_decodes():
    # 1 zero, 2 values: +5 (code 10: nibbles a, 1) and -1 (code 1); then 1 zero, 0 values.
    assert decode_rvl(struct.pack("<I", 0x12A11100), 4, 1).tolist() == [[0, 5, 4, 0]]


@given(arrays(np.uint16, array_shapes(min_dims=2, max_dims=2, max_side=40), fill=st.just(0)))
def test_sparse_image_round_trips(depth):
    np.testing.assert_array_equal(decode_rvl(encode_rvl(depth), *depth.shape[::-1]), depth)


@pytest.mark.parametrize("max_value", [1, 2, 40, 65536])
def test_image_of_several_blocks_round_trips(max_value):
    depth = np.random.default_rng(0).integers(0, max_value, (200, 300), np.uint16)
    np.testing.assert_array_equal(decode_rvl(encode_rvl(depth), 300, 200), depth)


@given(st.binary(max_size=60), st.integers(1, 12))
def test_arbitrary_bytes_decode_or_raise_input_error(data, width):
    with contextlib.suppress(InputError):
        assert decode_rvl(data, width, 2).shape == (2, width)


def test_compressed_depth_message_decodes_and_truncation_raises():
    depth = np.arange(48, dtype=np.uint16).reshape(6, 8) * 300
    data = struct.pack("<iffII", 0, 10100.0, -1009.0, 8, 6) + encode_rvl(depth)
    message = SimpleNamespace(format="16UC1; compressedDepth rvl", data=data)
    np.testing.assert_array_equal(decode_depth(message), depth)
    message.format = "32FC1; compressedDepth rvl"
    expected = np.where(depth > 0, 10100 / (depth + 1009.0), np.nan)
    np.testing.assert_allclose(decode_depth(message), expected, 1e-6)
    for length in range(0, len(data), 7):
        with pytest.raises(InputError, match="truncated"):
            decode_depth(SimpleNamespace(format=message.format, data=data[:length]))
