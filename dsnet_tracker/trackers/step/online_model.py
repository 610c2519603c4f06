"""The interfaces of the models that are learned while tracking.

The modules hold constants only. What is learned is a state: a record of float32 tensors with a
leading batch axis, which the methods take and return without modifying it. No method reads a
tensor on the host or branches on its values.
"""

from abc import ABC, abstractmethod
from collections import abc
from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from dsnet_tracker.features.feature_maps import Features
from dsnet_tracker.trackers.step.records import Feedback, Query


class OnlineModel(nn.Module, ABC):
    """A model with its own state and its own update schedule."""

    update_methods: ClassVar[tuple[str, ...]] = ("update",)
    """The methods with the signature of `update`, in the order in which they apply."""

    @abstractmethod
    def update(self, state: Any, sample: Any, feedback: Feedback) -> Any:
        """Return the state after learning from `sample`, which the localization produced."""


class Location(NamedTuple):
    """The result of an appearance model, with the fields of `Measurement` of the same names."""

    box: Tensor
    peak: Tensor
    second_center: Tensor
    second_peak: Tensor
    particles: Tensor | None = None


class AppearanceModel(nn.Module, ABC):
    """The part in which the tracking methods differ."""

    @abstractmethod
    def get_online_models(self) -> abc.Mapping[str, OnlineModel]:
        """Return the models by the names of their states and samples."""

    @abstractmethod
    def initialize(self, features: Features, boxes: Tensor) -> dict[str, Any]:
        """Return the states of one target, from the batch of its `TrainingCrop`s."""

    @abstractmethod
    def locate(
        self, features: Features, query: Query, cell_scores: Tensor, state: dict[str, Any]
    ) -> tuple[Location, dict[str, Any]]:
        """Return the target's location in each crop, and the samples for the updates.

        `cell_scores` are the cell classifier's, (batch, side / 8, side / 8).
        """
