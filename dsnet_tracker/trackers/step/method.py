"""The host side of a tracking method. This module does not import torch."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.results import Box, Image
from dsnet_tracker.trackers.settings import TrackerSettings
from dsnet_tracker.trackers.step.records import TrainingCrop

if TYPE_CHECKING:
    from dsnet_tracker.features.feature_maps import Features
    from dsnet_tracker.models.model import Model
    from dsnet_tracker.trackers.step.online_model import AppearanceModel

SettingsT = TypeVar("SettingsT", bound=TrackerSettings)
CELL_UPDATE_INTERVAL, SCALE_UPDATE_INTERVAL = 2, 3
"""In frames."""


def compound_rate(rate: float, frame_count: int) -> float:
    """Return the learning rate of one update that replaces `frame_count` updates at `rate`."""
    return 1 - (1 - rate) ** frame_count


class TrackingMethod(ABC, Generic[SettingsT]):
    """Builds a method's appearance model, and decides which updates run in which frame."""

    exports_initialization: ClassVar[bool] = False
    """Whether the first frame's training exports to ONNX. Otherwise it runs in eager torch."""
    host_settings: ClassVar[dict[str, Any]] = {}
    """The method's own settings that the graphs do not depend on, as a pydantic `exclude`."""

    def __init__(self, settings: SettingsT) -> None:
        self.settings = settings

    @property
    def seed(self) -> int:
        """The seed of `Query.noise`."""
        return 0

    @abstractmethod
    def build_appearance_model(self, model: "Model", example: "Features") -> "AppearanceModel":
        """Return the appearance model for features with the shapes of `example`."""

    @abstractmethod
    def schedule_appearance_updates(self, frame_count: int) -> dict[str, float]:
        """Return the appearance model's part of `schedule_updates`."""

    def schedule_updates(self, frame_count: int) -> dict[str, float]:
        """Return the learning rates, by update name, for learned frame `frame_count`."""
        rates = self.schedule_appearance_updates(frame_count)
        if frame_count % CELL_UPDATE_INTERVAL == 0:
            # The first updates form a plain mean, so that the first frame does not dominate.
            rates["cells.update"] = max(
                compound_rate(self.settings.parts.rate, CELL_UPDATE_INTERVAL),
                1 / (frame_count // CELL_UPDATE_INTERVAL + 2),
            )
        if frame_count % SCALE_UPDATE_INTERVAL == 0:
            rates["scale.update"] = compound_rate(self.settings.size.memory, SCALE_UPDATE_INTERVAL)
        return rates

    def make_training_crops(self, pixels: Image, box: Box) -> list[TrainingCrop]:
        """Return the first crop, followed by its augmentations. `box` is in crop pixels."""
        return [TrainingCrop(pixels, (*box.center, *box.size))]

    def split_particles(self, particles: NDArray[Any]) -> list[NDArray[np.float64]]:
        """Return (count, 2) particles in the groups that are drawn in different colors."""
        return [particles]

    def describe_graphs(self) -> str:
        """Return a text that differs whenever the settings lead to different graphs."""
        shared_settings = dict.fromkeys(TrackerSettings.model_fields, True)
        own_settings = self.settings.model_dump_json(exclude=shared_settings | self.host_settings)
        window, parts = self.settings.window, self.settings.parts
        return f"{type(self).__name__} {window.side} {parts.weight} {own_settings}"
