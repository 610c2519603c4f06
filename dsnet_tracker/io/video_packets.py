"""Decoding H.264 and H.265 streams that arrive as one Annex B packet per message."""

import re
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.io.compression import MAX_PIXELS, parse_zstd_header
from dsnet_tracker.io.h264_headers import FrameGapDetector

if TYPE_CHECKING:
    import av

TagT = TypeVar("TagT")

_START_CODES = b"\0\0\1", b"\0\0\0\1"
# A start code and the header of an IDR or IRAP slice, or of a sequence parameter set.
_KEY_FRAME_PATTERNS = {
    "h264": re.compile(rb"\0\0\x01[\x25\x45\x65\x27\x47\x67]"),
    "hevc": re.compile(rb"\0\0\x01[\x20\x22\x24\x26\x28\x2a\x42]"),
}
_MAX_REORDER_DELAY = 16
"""The most packets by which either standard lets a decoder delay a frame."""


class PacketResult(NamedTuple):
    """The outcome of one packet: a frame, or the reason why there is none."""

    frame: "av.VideoFrame | None"
    error: str = ""


def is_video_packet(message: Any) -> bool:
    """Return whether a message is an FFMPEGPacket, CompressedVideo or H.26x CompressedImage."""
    if hasattr(message, "pts") or hasattr(message, "timestamp"):
        return True
    if hasattr(message, "encoding"):
        return False
    prefix = bytes(message.data[:128])
    is_named = re.search(r"26[45]|hevc", message.format.lower()) is not None
    return is_named and prefix.startswith(_START_CODES) and not parse_zstd_header(prefix)


def is_key_packet(message: Any) -> bool:
    """Return whether decoding can start at this packet."""
    return _KEY_FRAME_PATTERNS[_get_codec_name(message)].search(bytes(message.data)) is not None


def _get_codec_name(message: Any) -> str:
    # An FFMPEGPacket names its encoder (libx264, hevc_nvenc) or "codec;pixel format;…".
    stated_name = message.encoding if hasattr(message, "encoding") else message.format
    if re.search(r"265|hevc", stated_name.lower()):
        return "hevc"
    if re.search(r"264|avc", stated_name.lower()):
        return "h264"
    raise InputError(f"video codec {stated_name[:40]!r} is not H.264 or H.265")


class VideoPacketDecoder(Generic[TagT]):
    """Decodes one stream on the calling thread. After lost or corrupt data it awaits a key frame.

    Every packet gets exactly one result, with the tag that it was given. Results are in display
    order, so in a stream with B-frames they come from a later call.
    """

    def __init__(self) -> None:
        self._context: av.VideoCodecContext | None = None
        self._pending_tags: dict[int, TagT] = {}
        self._packet_index = 0
        self._gap_detector = FrameGapDetector()

    def decode_packet(self, message: Any, tag: TagT) -> list[tuple[TagT, PacketResult]]:
        """Decode the stream's next message, and return the results that are now available."""
        import av

        try:
            codec_name = _get_codec_name(message)
        except InputError as error:
            return [(tag, PacketResult(None, str(error)))]
        data = bytes(message.data)
        # The H.265 decoder reports a missing reference frame by itself.
        is_discontinuous = codec_name == "h264" and self._gap_detector.detect_gap(data)
        results = []
        if self._context and (is_discontinuous or self._context.name != codec_name):
            results = self.flush()
        if self._context is None:
            if not is_key_packet(message):
                return [*results, (tag, PacketResult(None, "waiting for a video key frame"))]
            self._context = _create_context(codec_name)
        self._packet_index += 1
        self._pending_tags[self._packet_index] = tag
        try:
            if not data:  # An empty packet would end the stream.
                raise InputError("it is empty")
            packet = av.Packet(data)
            packet.pts = self._packet_index
            results += self._collect_frames(self._context.decode(packet))
        except (av.FFmpegError, InputError) as error:
            self._context = None
            reason = error.strerror if isinstance(error, av.FFmpegError) else error
            return results + self._fail_pending(f"the video packet cannot be decoded: {reason}")
        delay = _MAX_REORDER_DELAY if self._context.has_b_frames else 0
        return results + self._fail_pending("the video packet holds no frame", delay)

    def flush(self) -> list[tuple[TagT, PacketResult]]:
        """End the stream and return the delayed results. Decoding resumes at a key frame."""
        import av

        context, self._context = self._context, None
        try:
            results = self._collect_frames(context.decode(None)) if context else []
        except (av.FFmpegError, InputError):
            results = []
        return results + self._fail_pending("the video packet holds no frame")

    def _collect_frames(self, frames: "list[av.VideoFrame]") -> list[tuple[TagT, PacketResult]]:
        if any(frame.is_corrupt for frame in frames):
            raise InputError("a reference frame is missing or corrupt")
        return [
            (self._pending_tags.pop(frame.pts), PacketResult(frame))
            for frame in frames
            if frame.pts is not None and frame.pts in self._pending_tags
        ]

    def _fail_pending(self, error: str, min_age: int = 0) -> list[tuple[TagT, PacketResult]]:
        indices = [index for index in self._pending_tags if self._packet_index - index >= min_age]
        return [(self._pending_tags.pop(index), PacketResult(None, error)) for index in indices]


def _create_context(codec_name: str) -> "av.VideoCodecContext":
    import av

    context = av.CodecContext.create(codec_name, "r")
    assert isinstance(context, av.VideoCodecContext)
    context.thread_count = 1  # Frame threads would delay every frame.
    # `explode` reports corrupt data instead of concealing it.
    context.options = {"err_detect": "explode", "max_pixels": str(MAX_PIXELS)}
    return context
