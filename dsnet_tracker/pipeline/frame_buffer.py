"""The last few seconds of images, so that a delayed box can be applied to its own frame."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Image

MAX_FRAMES, MAX_BYTES = 256, 192 * 2**20
MAX_CATCH_UP_UPDATES = 30
"""The most tracker updates that bring a new target up to the newest frame."""
STAMP_TOLERANCE = 50_000_000  # nanoseconds


class BufferedFrame(NamedTuple):
    """A frame that the tracker skipped is decoded only if `load_image` is called."""

    stamp: int
    """Nanoseconds."""
    load_image: Callable[[], Image]
    byte_count: int


class FrameBuffer:
    """Frames in stamp order. The newest is always kept."""

    def __init__(self) -> None:
        self._frames: deque[BufferedFrame] = deque()
        self._byte_count = 0

    def add_frame(self, frame: BufferedFrame, duration: float) -> None:
        """Append `frame`, and evict the frames that are over `duration` seconds older."""
        frames = self._frames
        while frames and (
            frame.stamp <= frames[-1].stamp
            or frame.stamp - frames[0].stamp > duration * 1e9
            or self._byte_count + frame.byte_count > MAX_BYTES
            or len(frames) >= MAX_FRAMES
        ):
            self._byte_count -= frames.popleft().byte_count
        frames.append(frame)
        self._byte_count += frame.byte_count

    def get_frames_since(self, stamp: int) -> list[BufferedFrame]:
        """Return the frame at `stamp` (0: the newest), then a subsample up to the newest.

        Raises:
            InputError: No buffered frame is within STAMP_TOLERANCE of `stamp`.
        """
        frames = list(self._frames)
        if not frames:
            raise InputError("no image has arrived yet")
        stamp = stamp or frames[-1].stamp
        first = min(range(len(frames)), key=lambda index: abs(frames[index].stamp - stamp))
        if abs(frames[first].stamp - stamp) > STAMP_TOLERANCE:
            span = f"{frames[0].stamp / 1e9:.3f} to {frames[-1].stamp / 1e9:.3f}"
            raise InputError(f"no image is stamped {stamp / 1e9:.3f}: the buffer spans {span}")
        later = frames[first + 1 :]
        stride = max(-(-len(later) // MAX_CATCH_UP_UPDATES), 1)
        return [frames[first], *later[::-stride][::-1]]
