"""The common form of videos, bags and sequences: frames with their metadata and ground truth."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dsnet_tracker.core.results import Box, Image
from dsnet_tracker.geometry.camera import Camera
from dsnet_tracker.geometry.transforms import CameraPose
from dsnet_tracker.io.recording_names import get_recording_name
from dsnet_tracker.io.video import DEFAULT_FRAME_RATE, open_video
from dsnet_tracker.localization.depth_surface import Depth

ABSENT_BOX = Box(math.nan, math.nan, math.nan, math.nan)


class RecordedFrame(NamedTuple):
    """One frame. Its pixels are decoded only on demand."""

    stamp: int
    """Nanoseconds."""
    load_image: Callable[[], Image]
    camera: Camera | None = None
    load_depth: Callable[[], Depth | None] | None = None
    true_box: Box | None = None
    """In pixels: `ABSENT_BOX` if the target is not visible, None if the frame has no label."""
    true_position: tuple[float, float, float] | None = None
    """The true position in the camera's optical frame, in metres."""
    frame_id: str = "camera_optical_frame"
    receive_time: int | None = None
    """Nanoseconds on the clock of a bag's recorder, which, unlike stamps, does not jump back."""
    camera_pose: CameraPose | None = None
    """The pose of the optical frame at `stamp`, from TF."""

    @property
    def time(self) -> int:
        """The receive time if there is one, otherwise the stamp."""
        return self.stamp if self.receive_time is None else self.receive_time


class Recording(NamedTuple):
    """An opened source. Iterate over `frames` once."""

    name: str
    frames: Iterator[RecordedFrame]
    frame_rate: float
    """Frames per second."""
    frame_count: int | None
    """Exact for a bag or directory, an estimate for a video file, None for a camera."""


def index_to_stamp(index: int, frame_rate: float = DEFAULT_FRAME_RATE) -> int:
    """Return a synthetic stamp in nanoseconds. Index 0 is at 1 s, since ROS takes 0 as unset."""
    return round((1 + index / frame_rate) * 1e9)


def open_video_recording(source: str | Path) -> Recording:
    """Open a video file, an image directory or a camera. Stamps are its own times plus 1 s."""
    video = open_video(source)
    frames = (
        RecordedFrame(index_to_stamp(0) + round(time * 1e9), partial(np.asarray, image))
        for image, time in video.frames
    )
    return Recording(get_recording_name(Path(source)), frames, video.frame_rate, video.frame_count)
