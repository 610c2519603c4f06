"""HCF's cascade (Algorithm 1). Particles are boxes as in `sampling`."""

from collections import abc
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from dsnet_tracker.features.feature_maps import Features
from dsnet_tracker.models.target_map import TargetMap
from dsnet_tracker.runtime.records import map_record
from dsnet_tracker.trackers.hcf import particles
from dsnet_tracker.trackers.hcf.observation_models import (
    ColorObservationModel,
    HogObservationModel,
    MapObservationModel,
    Observation,
    ObservationModel,
)
from dsnet_tracker.trackers.hcf.sampling import normalize_box, select_boxes
from dsnet_tracker.trackers.hcf.settings import HcfSettings
from dsnet_tracker.trackers.step.online_model import AppearanceModel, Location, OnlineModel
from dsnet_tracker.trackers.step.records import Query

_REJECTED_LOG_WEIGHT = -1e4
"""Finite, so that the weights stay defined when all particles are rejected."""
_MIN_REFERENCE_SCORE = 0.2
"""A blank target scores 0 even in the first frame."""

LikelihoodFunction = abc.Callable[[str, Tensor], Tensor]
"""Maps an observation model's name and boxes to (batch, count) log-likelihoods."""


class ParticleStage(NamedTuple):
    """The particles of one stage."""

    boxes: Tensor
    log_likelihoods: Tensor
    """(batch, count): the sum over the observation models up to this stage."""
    log_weights: Tensor
    """(batch, count): what the stage ranks or resamples by."""


class Cascade(AppearanceModel):
    """Three observation models, each of which scores fewer particles than the one before."""

    def __init__(self, settings: HcfSettings, target_map: TargetMap, example: Features) -> None:
        super().__init__()
        self.settings = settings
        self.sampler = particles.ParticleSampler(settings.particles)
        self._models: dict[str, ObservationModel] = {}
        if settings.map.enabled:
            self._models["map"] = MapObservationModel(settings, target_map, example)
        if settings.color.enabled:
            self._models["color"] = ColorObservationModel(settings)
        if settings.hog.enabled:
            self._models["hog"] = HogObservationModel(settings)
        self.registered_models = nn.ModuleDict(self._models)

    def get_online_models(self) -> abc.Mapping[str, OnlineModel]:
        has_map_template = bool(self.settings.map.template_share)
        return {
            name: model for name, model in self._models.items() if name != "map" or has_map_template
        }

    def initialize(self, features: Features, boxes: Tensor) -> dict[str, Any]:
        state = {name: model.initialize(features, boxes) for name, model in self._models.items()}
        first = map_record(lambda tensor: tensor[:1], features)
        box, reference = normalize_box(boxes[:1], self.settings.window.side), boxes.new_zeros(1, 1)
        for name, observation in self._observe(state, first, box[:, 2:], None).items():
            reference = reference + self._models[name].precision * observation.score_boxes(box)
        total_precision = sum(model.precision for model in self._models.values())
        return state | {"reference": reference.clamp(min=_MIN_REFERENCE_SCORE * total_precision)}

    def locate(
        self, features: Features, query: Query, cell_scores: Tensor, state: dict[str, Any]
    ) -> tuple[Location, dict[str, Any]]:
        half_side = self.settings.window.side / 2
        size = query.size[..., None] / half_side
        observations = self._observe(state, features, size, cell_scores)

        def compute_log_likelihoods(name: str, boxes: Tensor) -> Tensor:
            if name not in observations:
                return torch.zeros_like(boxes[:, 0])
            return self._models[name].precision * observations[name].score_boxes(boxes)

        stages = self.run_stages(compute_log_likelihoods, size, query)
        boxes, log_likelihoods, log_weights = stages[-1]
        best_index = log_weights.argmax(1, keepdim=True)
        best = select_boxes(boxes, best_index)
        if self.settings.particles.estimate == "mean":
            best = particles.average_mode(boxes, log_weights, best)
        # A particle that an early stage dropped counts with the likelihood that it had there.
        centers = torch.cat([stage.boxes[:, :2] for stage in stages], 2)
        scores = torch.cat([stage.log_likelihoods for stage in stages], 1)
        is_distant = particles.compute_distances(centers, best) > 0.5
        second_score, second_index = (scores * is_distant).max(1, keepdim=True)
        location = Location(
            box=torch.cat([best[:, :2, 0] + 1, best[:, 2:, 0]], 1) * half_side,
            peak=log_likelihoods.gather(1, best_index) / state["reference"],
            second_center=(select_boxes(centers, second_index)[..., 0] + 1) * half_side,
            second_peak=second_score / state["reference"],
            particles=centers if self.settings.show_particles else None,
        )
        return location, {name: observation.sample for name, observation in observations.items()}

    def run_stages(
        self, compute_log_likelihoods: LikelihoodFunction, size: Tensor, query: Query
    ) -> list[ParticleStage]:
        """Return the three stages for a target of the (batch, 2, 1) `size`."""
        settings = self.settings.particles

        def make_stage(boxes: Tensor, earlier: Tensor | None, own: Tensor) -> ParticleStage:
            total = own if earlier is None else earlier + own
            x, y = boxes[:, 0], boxes[:, 1]
            prior = (-query.prior_precision / 8 * (x * x + y * y)).clamp(min=-40).exp()
            return ParticleStage(boxes, total, (total if settings.accumulate else own) * prior)

        boxes = self.sampler.draw_particles(size, query.noise)
        first = make_stage(boxes, None, compute_log_likelihoods("map", boxes))

        kept = _find_best(first.log_weights, settings.second)
        boxes, map_scores = select_boxes(boxes, kept), first.log_likelihoods.gather(1, kept)
        second = make_stage(boxes, map_scores, compute_log_likelihoods("color", boxes))
        log_weights = second.log_weights
        if self.settings.map.binary:
            is_rejected = map_scores < map_scores.amax(1, keepdim=True)
            log_weights = log_weights + _REJECTED_LOG_WEIGHT * is_rejected.float()

        if settings.resample:
            boxes, log_density = self.sampler.resample(boxes, log_weights, query.noise)
        else:
            boxes, log_density = select_boxes(boxes, _find_best(log_weights, settings.third)), None
        earlier = compute_log_likelihoods("map", boxes) + compute_log_likelihoods("color", boxes)
        third = make_stage(boxes, earlier, compute_log_likelihoods("hog", boxes))
        if settings.divide_by_diffusion and log_density is not None:
            third = third._replace(log_weights=third.log_weights - log_density)
        return [first, second, third]

    def _observe(
        self, state: dict[str, Any], features: Features, size: Tensor, cell_scores: Tensor | None
    ) -> dict[str, Observation]:
        return {
            name: model.observe(state[name], features, size, cell_scores)
            for name, model in self._models.items()
        }


def _find_best(log_weights: Tensor, count: int) -> Tensor:
    """Return the indices of the highest weights. The particles' random order breaks ties."""
    return log_weights.topk(count, 1).indices
