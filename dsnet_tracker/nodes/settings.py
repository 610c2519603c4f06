"""The tracker node's parameters."""

import functools
from typing import Any, Literal

from pydantic import Field, create_model, field_validator, model_validator

from dsnet_tracker.io.stamp_matching import DEFAULT_TOLERANCE
from dsnet_tracker.localization.transform_buffer import DEFAULT_FIXED_FRAME
from dsnet_tracker.pipeline.selection import SelectionPolicy
from dsnet_tracker.pipeline.settings import PipelineSettings
from dsnet_tracker.trackers.base import Tracker
from dsnet_tracker.trackers.registry import DEFAULT_TRACKER, TRACKERS, create_tracker

READ_ONLY_PARAMETERS = (
    "autostart",
    "initial_box",
    "initial_class",
    "initial_target",
    "target_directory",
    "fixed_frame",
)


class NodeSettings(PipelineSettings):
    tracker: str = DEFAULT_TRACKER
    """Which tracker runs. It can be switched without losing the targets."""
    device: str = "auto"
    """Where the network runs: auto, cpu, cuda or cuda:N."""
    threads: int = Field(1, ge=1, le=64)
    """CPU threads for the tracker."""
    weights: str = ""
    """A model file of your own. Empty: the one in the package."""
    autostart: bool = True
    """Configure and activate without a lifecycle manager."""
    initial_box: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)
    """x, y, w, h of the followed target in the first image. All zeros: none."""
    initial_class: str = Field("", coerce_numbers_to_str=True)
    """Follow a detection of this class, once. Empty: none."""
    selection_policy: SelectionPolicy = "central"
    """Which detection of a class becomes the target: central, nearest, largest or score."""
    initial_target: str = Field("", coerce_numbers_to_str=True)
    """Load and follow the saved target of this name. Empty: none."""
    target_directory: str = ""
    """Where targets are saved. Empty: dsnet_tracker/targets in the user's data directory."""
    image_geometry: Literal["auto", "raw", "rectified"] = "auto"
    """Whether the images are rectified. auto: yes if the topic's name has the word rect."""
    frame_timeout: float = Field(0.5, gt=0, le=3600)
    """Seconds without a usable image after which the targets are LOST."""
    max_frame_age: float = Field(0.5, gt=0, le=3600)
    """Seconds that an image may wait in the node before it is dropped."""
    depth_unit: float = Field(0.0, ge=0, le=10)
    """Metres per depth value. 0: as in REP 118, millimetres for 16UC1 and metres for 32FC1."""
    depth_tolerance: float = Field(DEFAULT_TOLERANCE / 1e9, ge=0, le=1)
    """Seconds by which the stamps of a colour image and its depth image may differ."""
    depth_wait: float = Field(0.03, ge=0, le=1)
    """Seconds to wait, after tracking, for a depth image that is still on its way."""
    depth_any_frame: bool = False
    """Take depth as aligned even if its frame_id is not the colour image's."""
    fixed_frame: str = Field(DEFAULT_FIXED_FRAME, pattern=r"^\S*$")
    """The TF frame that does not move with the robot. Empty: TF is not read."""
    diagnostics_period: float = Field(1.0, ge=0.1, le=60)
    """Seconds between diagnostics."""
    target_frame: str = Field("", pattern=r"^([^/\s]\S*)?$")
    """TF frame of the followed target; every target has it with _ID. Empty: NAMESPACE/target."""

    @field_validator("initial_box", mode="before")
    @classmethod
    def _split_box_text(cls, value: Any) -> Any:
        """Accept `x,y,w,h` and `[x, y, w, h]` as text: a ROS array cannot mix 280.5 with 120."""
        return value.strip("[]() ").replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("tracker")
    @classmethod
    def _validate_tracker_name(cls, name: str) -> str:
        if name not in TRACKERS:
            raise ValueError(f"the trackers are {', '.join(TRACKERS)}")
        return name

    @model_validator(mode="after")
    def _validate_initial_selection(self) -> "NodeSettings":
        if self.initial_target and (any(self.initial_box) or self.initial_class):
            raise ValueError("initial_target excludes initial_box and initial_class")
        return self

    def make_tracker_factory(self) -> "functools.partial[Tracker]":
        """Return a function that creates the selected tracker with its settings."""
        values = {entry.name: entry.value for entry in getattr(self, self.tracker).list_entries()}
        placement: dict[str, Any] = {"device": self.device, "threads": self.threads}
        return functools.partial(
            create_tracker, self.tracker, weights=self.weights or None, **placement, **values
        )

    def has_same_tracker(self, other: "NodeSettings") -> bool:
        first, second = self.make_tracker_factory(), other.make_tracker_factory()
        return (first.args, first.keywords) == (second.args, second.keywords)


_groups: dict[str, Any] = {
    name: (settings_class, settings_class()) for name, settings_class in TRACKERS.items()
}
AllSettings = create_model("AllSettings", __base__=NodeSettings, **_groups)
"""The node's own settings, and each tracker's under that tracker's name."""
