"""The localisation confidence: a logistic model of a candidate's scores."""

import math
from typing import NamedTuple

from dsnet_tracker.trackers.candidate import Candidate
from dsnet_tracker.trackers.presence.color_histogram import ColorHistogram, compute_max_similarity

_RATE, _RECENT_RATE = 0.04, 0.2
_MIN_PEAK = 0.02
_HISTOGRAM_FLOOR = 1e-9
"""Keeps decaying bins from becoming denormal numbers, which are slow."""


class ConfidenceFeatures(NamedTuple):
    """The logistic model's inputs, or its weights. `presence.weights` lists them in this order."""

    bias: float
    searching: float
    """1 while the target is LOST, else 0."""
    peak_drop: float
    """The logarithm of the peak over its running mean, at most 0."""
    second_peak_ratio: float
    match: float
    """The box head's log-odds for the first frame's target, saturated."""
    log_edge_error: float
    color_change: float
    """The excess of the colour histogram's distance over its running mean."""
    searching_color_change: float
    """`color_change` times `searching`."""
    displacement: float
    """The distance from the predicted position, in target sizes; 0 while searching."""
    cell_score: float


def compute_sigmoid(logit: float) -> float:
    """The logistic function, without overflow."""
    return 0.5 + 0.5 * math.tanh(logit / 2)


class ConfidenceEstimator:
    """Scores candidates against the running means of the target's peak and colours."""

    def __init__(self, weights: ConfidenceFeatures, first: ColorHistogram) -> None:
        self._weights = weights
        self.mean_histogram = self._recent_histogram = self._first_histogram = first
        self._mean_peak, self._mean_color_distance = 0.4, 0.2
        self._update_count = 0

    def measure_color_distance(self, histogram: ColorHistogram) -> float:
        """Return 1 minus the best similarity to the target's first, mean and recent colours."""
        known = self.mean_histogram, self._recent_histogram, self._first_histogram
        return 1 - compute_max_similarity(histogram, known)

    def extract_features(
        self, candidate: Candidate, color_distance: float, searching: bool
    ) -> ConfidenceFeatures:
        """Return the model's inputs for a candidate."""
        peak, expected = max(candidate.peak, _MIN_PEAK), candidate.region.expected
        distance = math.dist(candidate.peak_box.center, expected.center)
        color_change = 4 * max(color_distance - self._mean_color_distance, 0)
        return ConfidenceFeatures(
            bias=1.0,
            searching=float(searching),
            peak_drop=math.log(min(peak / self._mean_peak, 1)),
            second_peak_ratio=min(candidate.second_peak / peak, 1.2),
            match=4 * math.tanh(candidate.match_logit / 6),
            log_edge_error=math.log(candidate.edge_error / 0.05),
            color_change=color_change,
            searching_color_change=color_change * searching,
            displacement=0 if searching else min(distance / math.sqrt(expected.w * expected.h), 1),
            cell_score=min(candidate.cell_score, 1),
        )

    def estimate_confidence(self, features: ConfidenceFeatures) -> float:
        """Return the probability that the candidate's IoU with the target exceeds 0.5."""
        pairs = zip(self._weights, features, strict=True)
        return compute_sigmoid(sum(weight * feature for weight, feature in pairs))

    def update_means(self, peak: float, histogram: ColorHistogram, color_distance: float) -> None:
        """Add a candidate that was accepted as the target."""
        self._update_count += 1
        rate = max(1 / self._update_count, _RATE)
        self._mean_peak += rate * (max(peak, _MIN_PEAK) - self._mean_peak)
        self._mean_color_distance += rate * (color_distance - self._mean_color_distance)
        histogram = histogram + _HISTOGRAM_FLOOR
        self.mean_histogram = self.mean_histogram + _RATE * (histogram - self.mean_histogram)
        recent = self._recent_histogram
        self._recent_histogram = recent + _RECENT_RATE * (histogram - recent)
