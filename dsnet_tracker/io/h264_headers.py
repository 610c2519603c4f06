"""Detecting lost H.264 frames by `frame_num` (ITU-T H.264, 7.3.2.1.1 and 7.3.3).

FFmpeg conceals such a gap without any flag, and the following images are then silently wrong.
"""

import re

_UNIT_PATTERN = re.compile(rb"\0\0\x01")
_HEADER_BYTES = 48
_SLICE, _IDR_SLICE, _SEQUENCE_PARAMETER_SET = 1, 5, 7
_PROFILES_WITHOUT_CHROMA_FORMAT = (66, 77, 88)


class _BitReader:
    """Reads the start of a NAL unit's payload. Reading past its end raises `ValueError`."""

    def __init__(self, data: bytes) -> None:
        unescaped = data.replace(b"\0\0\3", b"\0\0")
        self._bits, self._offset = "".join(f"{byte:08b}" for byte in unescaped), 0

    def read_bits(self, count: int) -> int:
        self._offset += count
        return int(self._bits[self._offset - count : self._offset], 2)

    def read_exp_golomb(self) -> int:
        zero_count = self._bits.index("1", self._offset) - self._offset
        return self.read_bits(2 * zero_count + 1) - 1


class FrameGapDetector:
    """Follows the `frame_num` of one stream, which counts its reference frames."""

    def __init__(self) -> None:
        self._bit_count: int | None = None
        self._reference_number: int | None = None

    def detect_gap(self, packet: bytes) -> bool:
        """Return whether a reference frame is missing before this Annex B packet.

        False also where the headers cannot tell; the decoder reports those that are corrupt.
        """
        try:
            for match in _UNIT_PATTERN.finditer(packet, 0, len(packet) - 1):
                header, start = packet[match.end()], match.end() + 1
                reader = _BitReader(packet[start : start + _HEADER_BYTES])
                if header & 31 == _SEQUENCE_PARAMETER_SET:
                    self._bit_count = _parse_frame_number_bit_count(reader)
                elif header & 31 in (_SLICE, _IDR_SLICE):
                    return self._check_slice(reader, header & 31 == _IDR_SLICE, header >> 5 != 0)
        except ValueError:
            self._reference_number = None
        return False

    def _check_slice(self, reader: _BitReader, is_idr: bool, is_reference: bool) -> bool:
        if self._bit_count is None:
            return False
        for _ in range(3):  # first_mb_in_slice, slice_type, pic_parameter_set_id.
            reader.read_exp_golomb()
        number, previous = reader.read_bits(self._bit_count), self._reference_number
        if is_reference:
            self._reference_number = number
        return not is_idr and previous is not None and (number - previous) % 2**self._bit_count > 1


def _parse_frame_number_bit_count(reader: _BitReader) -> int | None:
    """Return the width of `frame_num`; None for a stream that allows gaps or uses rare features."""
    profile = reader.read_bits(24) >> 16
    reader.read_exp_golomb()  # seq_parameter_set_id.
    if profile not in _PROFILES_WITHOUT_CHROMA_FORMAT:
        has_separate_planes = reader.read_exp_golomb() == 3 and reader.read_bits(1)
        for _ in range(2):  # The bit depths of luma and chroma.
            reader.read_exp_golomb()
        has_scaling_matrix = reader.read_bits(2) & 1
        if has_separate_planes or has_scaling_matrix:
            return None
    bit_count, picture_order_type = reader.read_exp_golomb() + 4, reader.read_exp_golomb()
    if picture_order_type == 0:
        reader.read_exp_golomb()  # log2_max_pic_order_cnt_lsb_minus4.
    reader.read_exp_golomb()  # max_num_ref_frames.
    allows_gaps = reader.read_bits(1)
    return None if allows_gaps or picture_order_type == 1 or bit_count > 16 else bit_count
