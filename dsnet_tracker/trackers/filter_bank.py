"""The appearance model of MSC-DCF and MSC-CCO: correlation filters whose responses are fused."""

from abc import abstractmethod
from collections import abc
from typing import Any

import torch
from torch import Tensor, nn

from dsnet_tracker.features.channels import ChannelStack
from dsnet_tracker.features.feature_maps import Features
from dsnet_tracker.filters.fourier import FourierTransform
from dsnet_tracker.filters.peaks import PeakFinder
from dsnet_tracker.models.dsnet import CELL
from dsnet_tracker.trackers.settings import CorrelationSettings
from dsnet_tracker.trackers.step.correlation_method import group_blocks
from dsnet_tracker.trackers.step.online_model import AppearanceModel, Location, OnlineModel
from dsnet_tracker.trackers.step.records import Query


class CorrelationFilter(OnlineModel):
    """A filter on one stack of channels."""

    @abstractmethod
    def initialize(self, features: Features, boxes: Tensor) -> Any:
        """Return the state of one target, from the batch of its `TrainingCrop`s."""

    @abstractmethod
    def compute_response(self, state: Any, features: Features) -> tuple[Tensor, Tensor]:
        """Return the response, (batch, side / 4, side / 4), and the sample for `update`."""


class FilterBank(AppearanceModel):
    """One filter for all channels, or one for the fine and one for the deep channels.

    `build_filter` takes a filter's name, `fine` or `deep`, and its channels.
    """

    def __init__(
        self,
        settings: CorrelationSettings,
        example: Features,
        build_filter: abc.Callable[[str, ChannelStack], CorrelationFilter],
    ) -> None:
        super().__init__()
        self._filters = {
            name: build_filter(name, ChannelStack(blocks, settings.reliable_channels, example))
            for name, blocks in group_blocks(settings).items()
        }
        self.registered_filters = nn.ModuleDict(self._filters)
        weights = {name: getattr(settings, name).weight for name in self._filters}
        self._cell_weight = settings.parts.weight
        scale = (1 - self._cell_weight) / sum(weights.values())
        self._weights = {name: scale * weight for name, weight in weights.items()}
        side = settings.window.side // CELL
        self.cell_transform = FourierTransform(example.levels.middle.shape[-1], output_side=side)
        self.peak_finder = PeakFinder(side, settings.newton_steps)

    def get_online_models(self) -> abc.Mapping[str, OnlineModel]:
        return self._filters

    def initialize(self, features: Features, boxes: Tensor) -> dict[str, Any]:
        return {name: model.initialize(features, boxes) for name, model in self._filters.items()}

    def locate(
        self, features: Features, query: Query, cell_scores: Tensor, state: dict[str, Any]
    ) -> tuple[Location, dict[str, Any]]:
        fused = self.cell_transform.invert(self.cell_transform(self._cell_weight * cell_scores))
        samples = {}
        for name, model in self._filters.items():
            response, samples[name] = model.compute_response(state[name], features)
            fused = fused + self._weights[name] * response
        peaks = self.peak_finder(fused, query.size / CELL, query.prior_precision)
        box = torch.cat([peaks.position * CELL + 0.5, query.size], 1)
        second_center = peaks.second_position * CELL + 0.5
        return Location(box, peaks.score, second_center, peaks.second_score), samples
