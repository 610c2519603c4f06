"""The single torch definition of a frame's work on the device.

A step applies the updates that the host scheduled from the previous frame, extracts the features
of a crop, and localizes the target. A runner composes these stages.
"""

from collections import abc
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from dsnet_tracker.features.feature_maps import FeatureExtractor, Features
from dsnet_tracker.models.model import Model
from dsnet_tracker.runtime.records import map_record
from dsnet_tracker.trackers.cell_classifier import CellClassifier
from dsnet_tracker.trackers.scale.scale_estimator import ScaleEstimator
from dsnet_tracker.trackers.step.method import TrackingMethod
from dsnet_tracker.trackers.step.online_model import OnlineModel
from dsnet_tracker.trackers.step.records import Feedback, Measurement, Query


class StepExample(NamedTuple):
    """Valid values of all records, with a batch of one. They fix the shapes of the graphs."""

    features: Features
    boxes: Tensor
    query: Query
    feedback: Feedback
    state: dict[str, Any]
    measurement: Measurement
    samples: dict[str, Any]


class TrackingStep(nn.Module):
    """A tracking method with the parts that all methods share."""

    def __init__(self, method: TrackingMethod[Any], model: Model) -> None:
        super().__init__()
        self.side = method.settings.window.side
        self.feature_extractor, self.box_head = FeatureExtractor(model.dsnet), model.box_head
        features, boxes = self._make_example_target(torch.device("cpu"))
        self.appearance = method.build_appearance_model(model, features)
        self.cell_classifier = CellClassifier(features)
        self.scale_estimator = ScaleEstimator(self.box_head.embed(features.levels, boxes))
        self.eval().requires_grad_(False)

    def get_online_models(self) -> abc.Mapping[str, OnlineModel]:
        """Return the models that have updates, by the names of their states and samples."""
        shared_models = {"cells": self.cell_classifier, "scale": self.scale_estimator}
        return {**self.appearance.get_online_models(), **shared_models}

    def initialize(self, features: Features, boxes: Tensor) -> dict[str, Any]:
        """Return the state of one target, from the features and boxes of its `TrainingCrop`s."""
        first, box = map_record(lambda tensor: tensor[:1], features), boxes[:1]
        template = self.box_head.embed(first.levels, box)
        return self.appearance.initialize(features, boxes) | {
            "cells": self.cell_classifier.initialize(first, box),
            "scale": self.scale_estimator.initialize(template),
            "box_template": template,
        }

    def localize(
        self, features: Features, query: Query, state: dict[str, Any]
    ) -> tuple[Measurement, dict[str, Any]]:
        """Return the measurement in each crop, and the samples that later updates learn from."""
        cell_sample = self.cell_classifier.extract_sample(features)
        cell_scores = self.cell_classifier.compute_scores(state["cells"], cell_sample, query.size)
        location, samples = self.appearance.locate(features, query, cell_scores, state)
        embedding = self.box_head.embed(features.levels, location.box)
        edges, log_edge_errors, match_logit = self.box_head(embedding, state["box_template"])
        measurement = Measurement(
            **location._asdict(),
            cell_score=self.cell_classifier.sample_score(cell_scores, location.box),
            scale_change=self.scale_estimator.estimate_change(state["scale"], embedding),
            edges=edges,
            log_edge_errors=log_edge_errors,
            match_logit=match_logit,
        )
        return measurement, samples | {"cells": cell_sample, "scale": embedding}

    def make_example(self, device: torch.device) -> StepExample:
        """Return the records of a synthetic target. The module must be on `device`."""
        features, boxes = self._make_example_target(device)
        zeros = boxes.new_zeros(1, 1)
        query, state = Query(boxes[:, 2:], zeros, zeros), self.initialize(features, boxes)
        feedback = Feedback(boxes, boxes.new_zeros(1, 2), zeros, zeros)
        outputs = self.localize(features, query, state)
        return StepExample(features, boxes, query, feedback, state, *outputs)

    def _make_example_target(self, device: torch.device) -> tuple[Features, Tensor]:
        shape, generator = (1, self.side, self.side, 3), torch.Generator().manual_seed(0)
        crops = torch.randint(256, shape, generator=generator, dtype=torch.uint8).to(device)
        boxes = self.side * torch.tensor([[0.5, 0.5, 0.25, 0.25]], device=device)
        return self.feature_extractor(crops), boxes
