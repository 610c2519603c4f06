"""Writing a video file."""

import errno
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.files import incremental_path
from dsnet_tracker.core.results import Image

if TYPE_CHECKING:
    import av

# Fragments keep an MP4 playable if the process is killed; closing makes it a regular MP4.
_FRAGMENTED = {"movflags": "hybrid_fragmented+frag_keyframe", "flush_packets": "1"}
_CONTAINER_OPTIONS = {".mp4": _FRAGMENTED, ".mov": _FRAGMENTED, ".mkv": {}, ".avi": {}}
_ENCODER_OPTIONS = {"preset": "ultrafast", "crf": "23", "g": "60"}


@contextmanager
def open_video_writer(path: Path, frame_rate: float) -> Iterator[Callable[[Image], None]]:
    """Yield a function that appends a (height, width, 3) BGR image to an H.264 video.

    The first image sets the size; later ones are scaled to it. An existing file is replaced only
    if the block succeeds.

    Raises:
        InputError: `path` has no supported suffix.
        OSError: A write failed. The incomplete file is deleted.
    """
    import av

    if (options := _CONTAINER_OPTIONS.get(path.suffix.lower())) is None:
        suffixes = ", ".join(_CONTAINER_OPTIONS)
        raise InputError(f"cannot write {path}: a video's name ends in {suffixes}")
    stream: av.VideoStream | None = None
    size, frame_index = (0, 0), 0

    def write_image(image: Image) -> None:
        nonlocal stream, size, frame_index
        if stream is None:
            size = image.shape[1], image.shape[0]
            stream = stack.enter_context(_open_stream(output_path, options, frame_rate, size))
        if image.shape[1::-1] != size:
            image = np.asarray(cv2.resize(image, size), np.uint8)
        # 4:2:0 chroma needs even sides. Padding, unlike scaling, keeps pixel coordinates.
        padded = cv2.copyMakeBorder(image, 0, size[1] % 2, 0, size[0] % 2, cv2.BORDER_REPLICATE)
        frame = av.VideoFrame.from_ndarray(np.asarray(padded, np.uint8), "bgr24")
        frame.pts, frame_index = frame_index, frame_index + 1
        _encode_frame(stream, frame)

    with incremental_path(path) as output_path:
        try:
            with ExitStack() as stack:
                yield write_image
        except _WriteError as error:
            output_path.unlink(missing_ok=True)
            raise OSError(error.errno, error.strerror, str(path)) from None


class _WriteError(OSError):
    """A failure of this writer, as opposed to one in the caller's block."""


@contextmanager
def _translate_errors() -> Iterator[None]:
    import av

    try:
        yield
    except av.FFmpegError as error:
        raise _WriteError(error.errno or errno.EIO, error.strerror) from None


def _encode_frame(stream: "av.VideoStream", frame: "av.VideoFrame | None") -> None:
    with _translate_errors():
        stream.container.mux(stream.encode(frame))  # type: ignore[attr-defined]


@contextmanager
def _open_stream(
    path: Path, options: dict[str, str], frame_rate: float, size: tuple[int, int]
) -> Iterator["av.VideoStream"]:
    import av

    with _translate_errors():
        container = av.open(str(path.absolute()), "w", container_options=options)
        rate = max(Fraction(frame_rate).limit_denominator(1001), Fraction(1, 1001))
        stream = container.add_stream("h264", rate, options=_ENCODER_OPTIONS)
    encoder = stream.codec_context
    encoder.width, encoder.height = (side + side % 2 for side in size)
    encoder.pix_fmt, encoder.thread_count = "yuv420p", 1
    try:
        yield stream
    finally:
        try:
            _encode_frame(stream, None)
            with _translate_errors():
                container.close()
        finally:
            with suppress(av.FFmpegError):
                container.close()
