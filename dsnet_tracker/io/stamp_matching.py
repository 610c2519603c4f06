"""Matching the messages of a secondary topic to images by stamp, live and in bags."""

from collections import deque
from typing import Generic, NamedTuple, TypeVar

MessageT = TypeVar("MessageT")

DEFAULT_TOLERANCE = 50_000_000
"""Nanoseconds by which the stamp of a depth image may differ from its color image's."""


class _Entry(NamedTuple):
    stamp: int
    receive_time: int


class StampMatcher(Generic[MessageT]):
    """Buffers the recent messages of one topic. It is not thread-safe.

    All times are in nanoseconds. Receive times come from any one monotonic clock. Where image
    stamps are zero or repeat, and so identify nothing, the receive times must match as well.
    """

    def __init__(self, max_count: int | None = None) -> None:
        """Keep at most `max_count` messages; with None, bound them by `discard_before`."""
        self._messages: deque[tuple[_Entry, MessageT]] = deque(maxlen=max_count)
        self._previous_image: _Entry | None = None

    def __len__(self) -> int:
        return len(self._messages)

    def add_message(self, message: MessageT, stamp: int, receive_time: int) -> None:
        """Append the topic's newest message."""
        self._messages.append((_Entry(stamp, receive_time), message))

    def get_lag(self, stamp: int, receive_time: int) -> int | None:
        """Return by how much the newest message precedes an image; None if there is no message.

        While this is positive, a better match may still arrive.
        """
        if not self._messages:
            return None
        newest, image = self._messages[-1][0], _Entry(stamp, receive_time)
        if self._has_valid_stamp(image):
            return stamp - newest.stamp
        return receive_time - newest.receive_time

    def find_nearest(self, stamp: int, receive_time: int) -> tuple[MessageT, int] | None:
        """Return the message nearest to an image and its absolute offset; None if there is none.

        Call this once per image, in order, and compare the offset with a tolerance.
        """
        image = _Entry(stamp, receive_time)
        has_valid_stamp = self._has_valid_stamp(image)
        self._previous_image = image

        def compute_offsets(entry: _Entry) -> tuple[int, int]:
            offset, receive_offset = (
                abs(entry.stamp - stamp),
                abs(entry.receive_time - receive_time),
            )
            return offset if has_valid_stamp else max(offset, receive_offset), receive_offset

        if not self._messages:
            return None
        entry, message = min(reversed(self._messages), key=lambda item: compute_offsets(item[0]))
        return message, compute_offsets(entry)[0]

    def list_near(self, stamp: int, tolerance: float) -> list[MessageT]:
        """Return the messages within `tolerance` nanoseconds of `stamp`, without changing state."""
        return [item for entry, item in self._messages if abs(entry.stamp - stamp) <= tolerance]

    def discard_before(self, receive_time: int) -> None:
        """Drop the messages received before `receive_time`, except the last of them."""
        while len(self._messages) > 1 and self._messages[1][0].receive_time < receive_time:
            self._messages.popleft()

    def _has_valid_stamp(self, image: _Entry) -> bool:
        previous = self._previous_image
        is_repeated = previous is not None and previous.stamp == image.stamp and previous != image
        return image.stamp != 0 and not is_repeated
