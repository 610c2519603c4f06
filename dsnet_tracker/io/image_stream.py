"""Decoding the messages of one image topic, with the state that spans frames."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Image
from dsnet_tracker.io.encodings import decode_image
from dsnet_tracker.io.intensity import IntensityScaler
from dsnet_tracker.io.video import convert_video_frame
from dsnet_tracker.io.video_packets import PacketResult, VideoPacketDecoder, is_video_packet


class LazyImage(NamedTuple):
    """One message's image. Its pixels are converted only on demand."""

    stamp: int
    """Nanoseconds."""
    frame_id: str
    receive_time: int
    """As given to `ImageStreamDecoder.add_message`."""
    load: Callable[[], Image]
    """Returns uint8 BGR or gray pixels, or raises `InputError`."""
    byte_count: int
    """The memory that this record holds."""


def get_stamp(message: Any) -> int:
    """Return a message's stamp in nanoseconds. Foxglove's messages have one but no header."""
    stamp = message.header.stamp if hasattr(message, "header") else message.timestamp
    return int(stamp.sec * 10**9 + stamp.nanosec)


def get_frame_id(message: Any) -> str:
    """Return the coordinate frame of a message with a header, or of a Foxglove message."""
    return str(getattr(message, "header", message).frame_id)


class ImageStreamDecoder:
    """Converts Image, CompressedImage, FFMPEGPacket and CompressedVideo messages to images.

    It must be given every message in order, including those whose images will be skipped, since
    a video frame depends on its predecessors. Other messages cost nothing until they are loaded.
    """

    def __init__(self) -> None:
        self._scaler = IntensityScaler()
        self._packet_decoder = VideoPacketDecoder[tuple[int, str, int]]()
        self._has_packets = False

    def add_message(self, message: Any, receive_time: int = 0) -> list[LazyImage]:
        """Return the images that are now available, oldest first.

        Each message gives exactly one image: at once, or later for video with B-frames. A message
        that cannot be decoded gives an image whose `load` raises.
        """
        metadata = get_stamp(message), get_frame_id(message), receive_time
        if not is_video_packet(message):
            load = partial(decode_image, message, self._scaler)
            return [*self.flush(), LazyImage(*metadata, load, len(message.data))]
        self._has_packets = True
        results = self._packet_decoder.decode_packet(message, metadata)
        return [self._wrap_result(*result) for result in results]

    def flush(self) -> list[LazyImage]:
        """Return the delayed images. Call this at the stream's end, and after losing messages."""
        had_packets, self._has_packets = self._has_packets, False
        results = self._packet_decoder.flush() if had_packets else []
        return [self._wrap_result(*result) for result in results]

    def _wrap_result(self, metadata: tuple[int, str, int], result: PacketResult) -> LazyImage:
        def load() -> Image:
            if result.frame is None:
                raise InputError(result.error)
            return convert_video_frame(result.frame, self._scaler)

        byte_count = sum(plane.buffer_size for plane in result.frame.planes) if result.frame else 0
        return LazyImage(*metadata, load, byte_count)
