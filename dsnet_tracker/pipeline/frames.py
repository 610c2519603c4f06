"""The input of the pipeline."""

from collections.abc import Callable
from typing import NamedTuple

from dsnet_tracker.core.results import Image
from dsnet_tracker.geometry.camera import Camera
from dsnet_tracker.geometry.transforms import CameraPose
from dsnet_tracker.localization.depth_surface import Depth


class Frame(NamedTuple):
    """One image and its sensor data. The pipeline buffers `image` without copying it."""

    image: Image
    stamp: int = 0
    """Nanoseconds."""
    camera: Camera | None = None
    depth: Depth | Callable[[], Depth | None] | None = None
    """Aligned depth, or a function that returns it and is called after tracking, if needed."""
    camera_pose: CameraPose | None = None
    """The pose of the optical frame at `stamp`, from TF."""
    frame_id: str = ""
    """The image's TF frame, which must be that of `camera`. Empty: not checked."""
