"""HCF's three observation models (section II-B). Boxes are as in `sampling`."""

from abc import abstractmethod
from collections import abc
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dsnet_tracker.features.color_names import ColorNames
from dsnet_tracker.features.feature_maps import Features
from dsnet_tracker.features.hog import compute_hog
from dsnet_tracker.models.backbones import Levels
from dsnet_tracker.models.target_map import TargetMap
from dsnet_tracker.runtime.records import map_record
from dsnet_tracker.trackers.hcf import sampling
from dsnet_tracker.trackers.hcf.fine_tuning import fine_tune_target_map
from dsnet_tracker.trackers.hcf.settings import HcfSettings, TemplateSettings
from dsnet_tracker.trackers.hcf.templates import HistogramTemplate, LearnedTemplate, Template
from dsnet_tracker.trackers.step.online_model import OnlineModel
from dsnet_tracker.trackers.step.records import Feedback


class Observation(NamedTuple):
    """An observation model's view of a batch of crops."""

    score_boxes: abc.Callable[[Tensor], Tensor]
    """Maps boxes to (batch, count) scores."""
    sample: Tensor | None
    """The feature maps, for the update."""


class ObservationModel(OnlineModel):
    """Eq. 4 with d² = 1 − score, so that a log-likelihood is `precision` × score + constant."""

    def __init__(self, sigma: float, crop_side: int) -> None:
        super().__init__()
        self.precision, self.crop_side = 0.5 / sigma**2, crop_side

    @abstractmethod
    def initialize(self, features: Features, boxes: Tensor) -> Any:
        """Return the state of one target, from the batch of its `TrainingCrop`s."""

    @abstractmethod
    def observe(
        self, state: Any, features: Features, size: Tensor, cell_scores: Tensor | None
    ) -> Observation:
        """Compute the crops' feature maps once, for boxes of about the (batch, 2, 1) `size`."""


class MapState(NamedTuple):
    """The state of `MapObservationModel`."""

    parameters: dict[str, Tensor]
    """Those of the fine-tuned target map, each with a batch axis."""
    template: Any


class MapObservationModel(ObservationModel):
    """Observation model 1: the target map at the center of a box."""

    cell_centers: Tensor

    def __init__(self, settings: HcfSettings, target_map: TargetMap, example: Features) -> None:
        super().__init__(settings.map.sigma, settings.window.side)
        self.target_map, self.settings = target_map, settings.map
        self._cell_weight = settings.parts.weight
        self.template = LearnedTemplate(settings.map, settings.learning)
        # A convolution's cell is centered on the first of its pixels, not on their center.
        side = example.levels.middle.shape[-1]
        self._offset = 1 / side - 1 / self.crop_side
        centers = (
            sampling.make_lattice(2 * sampling.make_offsets(side, side))[:, 1:].T - self._offset
        )
        self.register_buffer("cell_centers", centers, persistent=False)

    def initialize(self, features: Features, boxes: Tensor) -> MapState:
        parameters = fine_tune_target_map(self.target_map, features.levels, boxes, self.settings)
        template = None
        if self.settings.template_share:
            box = sampling.normalize_box(boxes[:1], self.crop_side)
            template = self.template.initialize(features.deep[:1], box)
        return MapState({name: value[None] for name, value in parameters.items()}, template)

    def observe(
        self, state: MapState, features: Features, size: Tensor, cell_scores: Tensor | None
    ) -> Observation:
        target_map = self._compute_logits(state.parameters, features.levels).sigmoid()
        if state.template is not None:
            centers = self.cell_centers.expand(len(size), -1, -1)
            boxes = torch.cat([centers, size.expand_as(centers)], 1)
            prepared = self.template.prepare_maps(state.template, features.deep)
            scores = self.template.score_boxes(state.template, prepared, boxes).view_as(target_map)
            target_map = torch.lerp(target_map, scores, self.settings.template_share)
        if cell_scores is not None and self._cell_weight:
            target_map = torch.lerp(target_map, cell_scores, self._cell_weight)

        def score_boxes(boxes: Tensor) -> Tensor:
            points = (boxes[:, None, :2] + self._offset).mT
            scores = sampling.sample_points(target_map[:, None], points, "bicubic")[:, 0]
            return (scores > 0.5).float() if self.settings.binary else scores

        return Observation(score_boxes, None if state.template is None else features.deep)

    def update(self, state: MapState, sample: Tensor, feedback: Feedback) -> MapState:
        box = sampling.normalize_box(feedback.box, self.crop_side)
        return state._replace(
            template=self.template.update(state.template, sample, box, feedback.rate)
        )

    def _compute_logits(self, parameters: dict[str, Tensor], levels: Levels) -> Tensor:
        """Return the target map's logits, with each row's own parameters."""

        def compute_row(parameters: dict[str, Tensor], levels: Levels) -> Tensor:
            logits: Tensor = torch.func.functional_call(self.target_map, parameters, (levels,))
            return logits

        if len(levels.middle) == 1:
            return compute_row(map_record(lambda value: value[0], parameters), levels)
        rows = map_record(lambda level: level[:, None], levels)
        logits: Tensor = torch.vmap(compute_row)(parameters, rows)
        return logits[:, 0]


class TemplateObservationModel(ObservationModel):
    """A template on a handcrafted feature."""

    def __init__(self, own_settings: TemplateSettings, settings: HcfSettings) -> None:
        super().__init__(own_settings.sigma, settings.window.side)
        self.template: Template = (
            LearnedTemplate(own_settings, settings.learning)
            if own_settings.learned
            else HistogramTemplate(own_settings.cells)
        )

    @abstractmethod
    def extract_maps(self, crops: Tensor) -> Tensor:
        """Return the feature maps of (batch, side, side, 3) crops."""

    def initialize(self, features: Features, boxes: Tensor) -> Any:
        box = sampling.normalize_box(boxes[:1], self.crop_side)
        return self.template.initialize(self.extract_maps(features.crops[:1]), box)

    def observe(
        self, state: Any, features: Features, size: Tensor, cell_scores: Tensor | None
    ) -> Observation:
        maps = self.extract_maps(features.crops)
        prepared = self.template.prepare_maps(state, maps)
        return Observation(lambda boxes: self.template.score_boxes(state, prepared, boxes), maps)

    def update(self, state: Any, sample: Tensor, feedback: Feedback) -> Any:
        box = sampling.normalize_box(feedback.box, self.crop_side)
        return self.template.update(state, sample, box, feedback.rate)


class ColorObservationModel(TemplateObservationModel):
    """Observation model 2: Color Names in cells of 8 pixels."""

    def __init__(self, settings: HcfSettings) -> None:
        super().__init__(settings.color, settings)
        self.color_names, self._is_learned = ColorNames(cell=2), settings.color.learned

    def extract_maps(self, crops: Tensor) -> Tensor:
        # Four pixels of each cell are as informative as all, and the table lookup is slow.
        probabilities: Tensor = self.color_names(crops[:, 1::4, 1::4])
        # A linear template on square roots compares like the Bhattacharyya coefficient.
        return probabilities.sqrt() if self._is_learned else probabilities


class HogObservationModel(TemplateObservationModel):
    """Observation model 3: HOG."""

    def __init__(self, settings: HcfSettings) -> None:
        super().__init__(settings.hog, settings)

    def extract_maps(self, crops: Tensor) -> Tensor:
        return compute_hog(crops)
