"""Fitting the confidence's logistic model on labelled videos, with synthetic occlusion and cuts."""

from collections import abc
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Box, Image, State
from dsnet_tracker.datasets.sequences import Sequence
from dsnet_tracker.evaluation.protocols import EvaluationCase, Protocol, make_cases
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.models.tensor_files import read_tensors, write_tensors
from dsnet_tracker.trackers.base import Tracker
from dsnet_tracker.trackers.components import CALIBRATION_KEY
from dsnet_tracker.trackers.presence.confidence import ConfidenceFeatures

_OCCLUDED_FRAMES = slice(20, 30)
_OCCLUSION_CASE_FRAMES = 40
_FAILURES_TO_RESTART = 8
_RIDGE = 3.0

Samples = tuple[NDArray[np.float64], NDArray[np.float64]]
"""The (count, features) confidence features of candidates, and their IoUs with the target."""


class _OcclusionCase(EvaluationCase):
    """In some frames, another part of the image is pasted over the target."""

    def read_frame(self, index: int) -> Image:
        image, box = super().read_frame(index), Box(*self.sequence.boxes[index])
        if _OCCLUDED_FRAMES.start <= index < _OCCLUDED_FRAMES.stop and not np.isnan(box.x):
            x, y, w, h = map(round, Box.from_center(box.center, (1.3 * box.w, 1.3 * box.h)))
            area = slice(max(y, 0), max(y + h, 0)), slice(max(x, 0), max(x + w, 0))
            image[area] = np.roll(image, (image.shape[0] // 3, image.shape[1] // 3), (0, 1))[area]
        return image


def make_calibration_cases(sequences: list[Sequence]) -> list[EvaluationCase]:
    """Return each video unchanged, occluded and with a cut-away; each forwards and backwards."""
    sequences = sequences + [
        replace(each.slice_frames(slice(None, None, -1)), name=f"{each.name} backwards")
        for each in sequences
    ]
    usable = [
        each for each in sequences if len(each.frames) > _OCCLUSION_CASE_FRAMES and each.present[0]
    ]
    if len({each.video for each in usable}) < 2:
        raise InputError(f"calibration needs two videos of over {_OCCLUSION_CASE_FRAMES} frames")
    cases = []
    for sequence in usable:
        whole = EvaluationCase.from_sequence(sequence)
        start = sequence.slice_frames(slice(_OCCLUSION_CASE_FRAMES))
        cases += [whole, _OcclusionCase(whole.name, start, whole.initial_box)]
        cases += make_cases(Protocol.CUTAWAY, sequence, usable)
    return cases


def collect_samples(tracker: Tracker, case: EvaluationCase) -> Samples:
    """Return every candidate of a case. A tracker that has failed is initialised again."""
    true_boxes = case.sequence.boxes.copy()
    if isinstance(case, _OcclusionCase):
        true_boxes[_OCCLUDED_FRAMES] = np.nan
    tracker.init(case.read_frame(0), case.initial_box)
    features, ious, failure_count = [], [], 0
    for index, true_box in enumerate(true_boxes[1:], 1):
        image = case.read_frame(index)
        result = tracker.update(image)
        for observation in tracker.long_term_tracker.observations:
            features.append(observation.features)
            ious.append(compute_iou(observation.candidate.refined_box, true_box))
        has_failed = result.state is State.LOST or compute_iou(result.box, true_box) < 0.3
        failure_count = failure_count + 1 if has_failed and not np.isnan(true_box[0]) else 0
        if failure_count >= _FAILURES_TO_RESTART:
            tracker.init(image, true_box)
            failure_count = 0
    return np.array(features), np.array(ious)


def fit_weights(samples: abc.Iterable[Samples]) -> list[float]:
    """Fit a ridge logistic regression for "the IoU exceeds 0.5", by Newton's method."""
    features, ious = map(np.concatenate, zip(*samples, strict=True))
    weights = np.zeros(features.shape[1])
    for _ in range(25):
        probabilities = 0.5 + 0.5 * np.tanh(features @ weights / 2)
        hessian = (features.T * probabilities * (1 - probabilities)) @ features
        gradient = features.T @ ((ious > 0.5) - probabilities) - _RIDGE * weights
        weights = weights + np.linalg.solve(hessian + _RIDGE * np.eye(len(weights)), gradient)
    return [round(weight, 2) for weight in weights.tolist()]


def store_calibration(model_path: Path, tracker_name: str, weights: abc.Sequence[float]) -> None:
    """Add a tracker's confidence weights to a model file, atomically. Its tensors are unchanged."""
    tensors, description = read_tensors(model_path, "model")
    named = {tracker_name: ConfidenceFeatures(*weights)._asdict()}
    description[CALIBRATION_KEY] = description.get(CALIBRATION_KEY, {}) | named
    write_tensors(model_path, "model", tensors, description)
