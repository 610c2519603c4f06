"""Reading a video file, an image directory or a camera."""

import itertools
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

import cv2
import numpy as np

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Image
from dsnet_tracker.io.compression import MAX_PIXELS
from dsnet_tracker.io.images import FramePaths, read_image
from dsnet_tracker.io.intensity import IntensityScaler
from dsnet_tracker.io.video_containers import count_missing_bytes

if TYPE_CHECKING:
    import av

DEFAULT_FRAME_RATE = 30.0
"""Frames per second of a source that states none."""
_MAX_CAMERA_INDEX = 99


class VideoFrame(NamedTuple):
    """A decoded frame."""

    image: Image
    """(height, width, 3) BGR."""
    time: float
    """Seconds since the source's first frame."""


class Video(NamedTuple):
    """An opened source. Iterate once, over `frames` or `images`.

    For a truncated or corrupt file, the iterator raises `InputError` after the decodable frames.
    """

    frames: Iterator[VideoFrame]
    frame_rate: float
    """The mean number of frames per second."""
    frame_count: int | None
    """An estimate from the file's header. None for a camera, or if the header has no duration."""

    @property
    def images(self) -> Iterator[Image]:
        return (frame.image for frame in self.frames)


def open_video(source: str | Path) -> Video:
    """Open a video file, a directory of images (or its img/), or a camera: 0, /dev/video0."""
    path = Path(source)
    if path.is_dir():
        return _open_directory(path / "img" if (path / "img").is_dir() else path)
    if path.is_char_device():
        return _open_camera(str(path.resolve()))
    if path.exists():
        return _open_file(path)
    if str(source).isdecimal() and int(str(source)) <= _MAX_CAMERA_INDEX:
        return _open_camera(int(str(source)))
    raise InputError(f"{source} does not exist")


def convert_video_frame(frame: "av.VideoFrame", scaler: IntensityScaler) -> Image:
    """Convert a PyAV frame to (height, width, 3) uint8 BGR, with its display rotation applied."""
    if frame.format.name.startswith("gray") and frame.format.components[0].bits > 8:
        gray = scaler.convert_to_uint8(frame.to_ndarray(format="gray16le"))
        image = cv2.cvtColor(gray, cv2.COLOR_GRAY2BGR)
    else:
        image = frame.to_ndarray(format="bgr24")
    return np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90)), np.uint8)


def _open_directory(directory: Path) -> Video:
    paths, scaler = FramePaths.from_directory(directory), IntensityScaler()
    frames = (
        VideoFrame(read_image(path, scaler), index / DEFAULT_FRAME_RATE)
        for index, path in enumerate(paths)
    )
    return Video(frames, DEFAULT_FRAME_RATE, len(paths))


def _open_camera(device: int | str) -> Video:
    capture = cv2.VideoCapture(device)
    is_read, first_image = capture.read()
    if not is_read:
        capture.release()
        raise InputError(f"camera {device} cannot be opened")

    def read_frames(start_time: float) -> Iterator[VideoFrame]:
        try:
            yield VideoFrame(cast(Image, first_image), 0.0)
            while (image := capture.read()[1]) is not None:
                yield VideoFrame(cast(Image, image), time.monotonic() - start_time)
        finally:
            capture.release()
        raise InputError(f"camera {device} stopped delivering frames")

    stated_rate = capture.get(cv2.CAP_PROP_FPS)
    frame_rate = stated_rate if 0 < stated_rate < math.inf else DEFAULT_FRAME_RATE
    return Video(read_frames(time.monotonic()), frame_rate, None)


def _open_file(path: Path) -> Video:
    import av

    invalid_file_message = f"{path} is damaged, truncated or not a video"
    try:
        # The whitelist keeps a playlist file from opening network connections.
        container = av.open(str(path.absolute()), container_options={"protocol_whitelist": "file"})
    except av.FFmpegError as error:
        raise InputError(f"{invalid_file_message}: {error.strerror}") from None
    stream = cast("av.VideoStream | None", container.streams.best("video"))
    if stream is None or stream.codec_context is None:
        container.close()
        raise InputError(invalid_file_message)
    stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    frame_rate = float(stream.average_rate or stream.guessed_rate or DEFAULT_FRAME_RATE)
    if stream.duration and stream.time_base:
        duration = float(stream.duration * stream.time_base)
    else:
        duration = (container.duration or 0) / av.time_base
    estimates = stream.frames, round(duration * frame_rate)
    frames = _read_file(path, container, stream, frame_rate)
    if (first_frame := next(frames, None)) is None:
        raise InputError(invalid_file_message)
    frame_count = min((count for count in estimates if count > 0), default=None)
    return Video(itertools.chain([first_frame], frames), frame_rate, frame_count)


def _read_file(
    path: Path,
    container: "av.container.InputContainer",
    stream: "av.VideoStream",
    frame_rate: float,
) -> Iterator[VideoFrame]:
    import av

    scaler, frame_count, corrupt_count = IntensityScaler(), 0, 0
    first_time, frame_time = None, -1 / frame_rate
    # AVI stores only decoding times, which B-frames put out of order.
    has_times = container.format.name != "avi" or not stream.codec_context.has_b_frames
    with container:
        try:
            for packet in container.demux(stream):
                try:
                    decoded_frames = stream.decode(packet)
                except av.InvalidDataError:
                    corrupt_count += frame_count > 0  # A capture may start between key frames.
                    continue
                corrupt_count += packet.is_corrupt
                for frame in decoded_frames:
                    frame_count, frame_time = frame_count + 1, frame_time + 1 / frame_rate
                    if has_times and frame.time is not None:
                        first_time = frame.time if first_time is None else first_time
                        frame_time = frame.time - first_time
                    yield VideoFrame(convert_video_frame(frame, scaler), frame_time)
        except av.FFmpegError as error:
            raise InputError(
                f"{path} is damaged or truncated after frame {frame_count}: {error.strerror}"
            ) from None
    if path.is_file() and (missing_bytes := count_missing_bytes(path)):
        raise InputError(f"{path} is truncated: its last {missing_bytes} bytes are missing")
    if corrupt_count:
        raise InputError(f"{path} is damaged or truncated: {corrupt_count} packets are corrupt")
