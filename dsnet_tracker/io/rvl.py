"""A vectorized decoder for RVL (Wilson, "Fast Lossless Depth Image Compression", ISS 2017).

The stream is a series of variable-length integers: a count of zero pixels, a count of nonzero
pixels, the zigzag-coded difference of each nonzero pixel from the previous one, and so on. An
integer takes 3 bits from each nibble, least significant first; a nibble's top bit continues it.
Nibbles fill little-endian 32-bit words from the most significant end.
"""

import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.errors import InputError

_MAX_NIBBLE_COUNT = 10
"""Nibbles in one integer: 30 bits, more than any pixel count."""
_BLOCK_WORDS = 2**13
"""Words that are decoded at once, so that the intermediate arrays stay in the CPU's cache."""


def decode_rvl(data: bytes | memoryview, width: int, height: int) -> NDArray[np.uint16]:
    """Decode an RVL stream to (height, width) uint16 values, or raise `InputError`."""
    pixel_count = width * height
    # A pixel takes at most 3 bytes, so this also bounds the work on invalid data.
    word_count = min(len(data) // 4, pixel_count + 4)
    integers = _decode_integers(np.frombuffer(data, "<u4", word_count))
    run_starts, end = _find_run_starts(integers, pixel_count)
    count_indices = (run_starts[:, None] + (0, 1)).ravel()
    run_lengths = integers[count_indices]
    is_difference = np.ones(end, np.bool_)
    is_difference[count_indices] = False
    codes = integers[:end][is_difference]
    # uint16 arithmetic wraps around, as the encoder's does.
    differences = (codes >> 1).astype(np.uint16) ^ -(codes.astype(np.uint16) & 1)
    is_nonzero = np.tile((False, True), len(run_starts)).repeat(run_lengths)
    pixels = np.zeros(pixel_count, np.uint16)
    pixels[is_nonzero] = differences.cumsum(dtype=np.uint16)
    return pixels.reshape(height, width)


def _decode_integers(words: NDArray[np.uint32]) -> NDArray[np.uint32]:
    octets = words.astype(">u4").view(np.uint8)
    # The zeros in front end an integer, so that no lookup below leaves the array.
    nibbles = np.zeros(_MAX_NIBBLE_COUNT + 2 * len(octets), np.uint8)
    nibbles[_MAX_NIBBLE_COUNT:].view("<u2")[:] = (octets >> 4) | (octets & 15) * np.uint16(256)
    blocks = [np.empty(0, np.uint32)]
    for start in range(_MAX_NIBBLE_COUNT, len(nibbles), 8 * _BLOCK_WORDS):
        block = nibbles[start - _MAX_NIBBLE_COUNT : start + 8 * _BLOCK_WORDS]
        blocks.append(_decode_block(block))
    return np.concatenate(blocks)


def _decode_block(nibbles: NDArray[np.uint8]) -> NDArray[np.uint32]:
    """Decode the integers that end after the first `_MAX_NIBBLE_COUNT` nibbles."""
    last, before = nibbles[_MAX_NIBBLE_COUNT:], nibbles[_MAX_NIBBLE_COUNT - 1 : -1]
    # Most integers have one or two nibbles: evaluate those at every position, in 8 bits.
    is_continued = before >> 3
    short_values = last + is_continued * (last * np.uint8(7) + (before & 7))
    has_third = is_continued & (nibbles[_MAX_NIBBLE_COUNT - 2 : -2] >> 3)
    ends = np.flatnonzero(last < 8)
    tagged_values = (short_values | has_third * np.uint8(128)).take(ends)
    values = (tagged_values & 127).astype(np.uint32)
    indices = np.flatnonzero(tagged_values >= 128)
    positions = ends[indices] + _MAX_NIBBLE_COUNT - 2
    for _ in range(_MAX_NIBBLE_COUNT - 2):
        if not len(indices):
            break
        values[indices] = values[indices] << 3 | nibbles[positions] & 7
        remaining = np.flatnonzero(nibbles[positions - 1] >= 8)
        indices, positions = indices[remaining], positions[remaining] - 1
    if len(indices):
        raise InputError("the RVL depth image is damaged: it holds an integer of over 30 bits")
    return values


def _find_run_starts(
    integers: NDArray[np.uint32], pixel_count: int
) -> tuple[NDArray[np.intp], int]:
    """Return the index of each pair of counts, and the number of integers in the image."""
    values, starts, index, remaining_count = integers.data, [], 0, pixel_count
    try:
        while remaining_count > 0:
            starts.append(index)
            nonzero_count = values[index + 1]
            remaining_count -= values[index] + nonzero_count
            index += 2 + nonzero_count
    except IndexError:
        pass
    if remaining_count or index > len(integers):
        raise InputError("the RVL depth image is truncated, or does not match its stated size")
    return np.array(starts, np.intp), index
