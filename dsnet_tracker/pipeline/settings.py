"""The settings of the pipeline. Importing this loads no torch."""

from pydantic import Field

from dsnet_tracker.core.settings import Settings

MAX_TARGET_SIZE = 1000.0  # metres


class PipelineSettings(Settings):
    target_height: float = Field(0.0, ge=0, le=MAX_TARGET_SIZE)
    """Real height in metres of what the box encloses, for range without depth. 0: unknown."""
    target_width: float = Field(0.0, ge=0, le=MAX_TARGET_SIZE)
    """Real width in metres, if it is the same from every side. 0: unknown."""
    give_up_after: float = Field(30.0, ge=0)
    """Seconds without TRACKING after which a target is dropped. 0: never."""
    max_targets: int = Field(8, ge=1, le=32)
    """The most targets at one time."""
    history: float = Field(2.0, ge=0, le=10)
    """Seconds of images kept for boxes that come late (at most 192 MiB)."""
    max_target_speed: float = Field(4.0, ge=0, le=1000)
    """Metres per second. A re-detection that needs a higher speed is rejected. 0: none is."""
    prediction_duration: float = Field(3.0, ge=0, le=60)
    """Seconds after the last pose for which a position is predicted."""
    frozen_image_timeout: float = Field(0.15, ge=0, le=3600)
    """Seconds for which a real camera may repeat one image before poses stop. 0: no limit."""
    camera_info_any_frame: bool = False
    """Use CameraInfo even if its frame_id is not the image's."""
