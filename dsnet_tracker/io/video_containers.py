"""Detecting a truncated video file by the size that its container declares.

FFmpeg ends such a file without an error. Durations and frame counts cannot tell either: edit
lists, codec delay and longer audio tracks make them differ in intact files.
"""

import struct
from pathlib import Path
from typing import BinaryIO

_MATROSKA_SIGNATURE = b"\x1a\x45\xdf\xa3"
_MP4_BOX_TYPES = (b"ftyp", b"moov", b"mdat", b"moof", b"free", b"wide", b"skip", b"uuid", b"sidx")


def count_missing_bytes(path: Path) -> int:
    """Return how much shorter an MP4, MOV, Matroska or AVI file is than declared; otherwise 0."""
    end = 0
    with path.open("rb") as file:
        if file.read(4) == _MATROSKA_SIGNATURE:
            file.seek(min(_read_ebml_size(file), 2**20) + 4, 1)  # The header, and the segment's id.
            end = _read_ebml_size(file) + file.tell()
        else:
            while end < path.stat().st_size and (size := _read_chunk_size(file, end)):
                end += size
    return max(end - path.stat().st_size, 0)


def _read_ebml_size(file: BinaryIO) -> int:
    """Read a variable-length size. The "unknown" of a live recording gives 0."""
    first_byte = int.from_bytes(file.read(1), "big") or 1
    length = 9 - first_byte.bit_length()
    mask = (1 << 7 * length) - 1
    size = int.from_bytes(bytes([first_byte]) + file.read(length - 1), "big") & mask
    return 0 if size == mask else size


def _read_chunk_size(file: BinaryIO, offset: int) -> int:
    """Return the whole size of the RIFF chunk or MP4 box at `offset`; 0 if it is unknown."""
    file.seek(offset)
    header = file.read(16).ljust(16, b"\0")
    if header.startswith(b"RIFF"):
        size = int.from_bytes(header[4:8], "little")
        return 0 if size == 2**32 - 1 else 8 + size
    size, box_type, large_size = struct.unpack(">I4sQ", header)
    return int(large_size if size == 1 else size) if box_type in _MP4_BOX_TYPES else 0
