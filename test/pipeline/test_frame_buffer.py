import pytest

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.pipeline.frame_buffer import (
    MAX_BYTES,
    MAX_CATCH_UP_UPDATES,
    BufferedFrame,
    FrameBuffer,
)

MILLISECOND = 10**6


def make_buffer(milliseconds, byte_count=1):
    buffer = FrameBuffer()
    for stamp in milliseconds:
        buffer.add_frame(BufferedFrame(stamp * MILLISECOND, None, byte_count), duration=2)
    return buffer


def test_frames_since_stamp_are_bounded_and_end_at_newest():
    frames = make_buffer(range(10, 2000, 10)).get_frames_since(102 * MILLISECOND)
    stamps = [frame.stamp // MILLISECOND for frame in frames]
    assert (stamps[0], stamps[-1]) == (100, 1990)
    assert stamps == sorted(set(stamps)) and len(stamps) <= MAX_CATCH_UP_UPDATES + 1


@pytest.mark.parametrize(
    "buffer",
    [
        make_buffer(range(100, 4000, 100)),
        make_buffer(range(100, 900, 100), MAX_BYTES // 2),
        make_buffer([100, 200, 300, 200]),
    ],
    ids=["too old", "too large", "before a backward jump"],
)
def test_evicted_frame_raises(buffer):
    with pytest.raises(InputError, match=r"no image is stamped 0\.100"):
        buffer.get_frames_since(100 * MILLISECOND)
