"""The follower's settings. Distances are measured on the ground, from the base frame's origin."""

from pydantic import Field, model_validator

from dsnet_tracker.core.settings import Settings


class ControlSettings(Settings):
    distance: float = Field(2.0, gt=0, le=50)
    """Metres to keep from the target."""
    heading: float = Field(0.0, ge=-1, le=1)
    """Radians at which to keep the target: 0 is straight ahead, positive is left."""
    max_speed: float = Field(1.6, ge=0, le=5)
    """Metres per second. The robot never reverses."""
    max_angular_speed: float = Field(1.5, ge=0, le=10)
    """Radians per second."""
    max_acceleration: float = Field(2.0, gt=0, le=20)
    """Metres per second squared."""
    max_deceleration: float = Field(2.0, gt=0, le=20)
    """Metres per second squared, which the base must achieve. A safety stop is not ramped."""
    max_angular_acceleration: float = Field(4.0, gt=0, le=50)
    """Radians per second squared."""
    distance_gain: float = Field(1.5, gt=0, le=10)
    """Speed per metre of distance error, in 1/s."""
    heading_gain: float = Field(2.5, gt=0, le=10)
    """Angular speed per radian of heading error, in 1/s."""
    pose_timeout: float = Field(0.15, gt=0, le=1)
    """Seconds without a new pose after which the robot stops driving."""
    max_pose_age: float = Field(0.3, gt=0, le=1)
    """Seconds from an image's stamp to the arrival of its pose, above which it is not used."""
    search_timeout: float = Field(2.0, ge=0, le=30)
    """Seconds after a loss during which the robot turns toward the last bearing. 0: never."""
    stop_distance: float = Field(0.7, gt=0, le=10)
    """Metres ahead within which an obstacle stops the robot."""
    corridor_width: float = Field(0.8, gt=0, le=10)
    """Metres: the width of the strip ahead that is checked. The robot's width plus a margin."""
    min_obstacle_height: float = Field(0.12, ge=-2, le=5)
    """Metres above the base frame below which depth points are floor."""
    max_obstacle_height: float = Field(1.8, gt=0, le=10)
    """Metres above the base frame above which depth points are overhead."""
    sensor_timeout: float = Field(0.5, gt=0, le=5)
    """Seconds without data, from a depth camera or scanner that has sent some, until a stop."""

    @model_validator(mode="after")
    def _check_order(self) -> "ControlSettings":
        for lower, upper in (
            ("stop_distance", "distance"),
            ("min_obstacle_height", "max_obstacle_height"),
        ):
            if (low := getattr(self, lower)) >= (high := getattr(self, upper)):
                raise ValueError(f"{lower} ({low:g}) must be less than {upper} ({high:g})")
        return self
