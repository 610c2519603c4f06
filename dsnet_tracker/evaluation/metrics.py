"""Tracking metrics: OTB's curves, long-term precision and recall, calibration, intervals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
BoolArray = NDArray[np.bool_]

IOU_THRESHOLDS = np.linspace(0, 1, 21)
DISTANCE_THRESHOLDS = np.arange(51.0)
"""Pixels."""
MIN_CORRECT_IOU = 0.5
"""A box is correct if its IoU with the true box exceeds this."""
CONFIDENCE_BIN_COUNT = 10


def compute_center_errors(boxes: FloatArray, true_boxes: FloatArray) -> FloatArray:
    """The (N,) distances in pixels between the centres of (N, 4) boxes; NaN where either is NaN."""
    centers, true_centers = (each[:, :2] + (each[:, 2:] - 1) / 2 for each in (boxes, true_boxes))
    return np.asarray(np.sqrt(np.square(centers - true_centers).sum(axis=1)))


def compute_success_curve(ious: FloatArray) -> FloatArray:
    """The fraction of (N,) `ious` above each of `IOU_THRESHOLDS`. The curve's mean is the AUC."""
    return np.asarray((ious[:, None] > IOU_THRESHOLDS).mean(axis=0))


def compute_precision_curve(center_errors: FloatArray) -> FloatArray:
    """The fraction of (N,) `center_errors` at or below each of `DISTANCE_THRESHOLDS`."""
    return np.asarray((center_errors[:, None] <= DISTANCE_THRESHOLDS).mean(axis=0))


class LongTermScores(NamedTuple):
    precision: float
    recall: float
    f_score: float


def compute_long_term_scores(
    is_tracking: BoolArray, is_correct: BoolArray, is_present: BoolArray
) -> LongTermScores:
    """Correct TRACKING frames, relative to all TRACKING frames and to frames with the target.

    Each argument has shape (frames,).
    """
    hit_count = int((is_tracking & is_correct).sum())
    tracking_count, present_count = int(is_tracking.sum()), int(is_present.sum())
    return LongTermScores(
        hit_count / max(tracking_count, 1),
        hit_count / max(present_count, 1),
        2 * hit_count / max(tracking_count + present_count, 1),
    )


class ReliabilityDiagram(NamedTuple):
    """One value for each confidence bin that is not empty."""

    frame_counts: NDArray[np.intp]
    mean_confidence: FloatArray
    accuracy: FloatArray

    @property
    def calibration_error(self) -> float:
        """The expected calibration error: |confidence - accuracy|, weighted by frame count."""
        errors = np.abs(self.mean_confidence - self.accuracy)
        return float(np.average(errors, weights=self.frame_counts))


def compute_reliability_diagram(
    confidence: FloatArray, is_correct: BoolArray
) -> ReliabilityDiagram:
    """Bin the (frames,) `confidence`, from 0 to 1, with each bin's mean of `is_correct`."""
    bins = np.clip((confidence * CONFIDENCE_BIN_COUNT).astype(int), 0, CONFIDENCE_BIN_COUNT - 1)
    is_used = np.bincount(bins) > 0
    counts = np.bincount(bins)[is_used]
    return ReliabilityDiagram(
        counts,
        np.bincount(bins, confidence)[is_used] / counts,
        np.bincount(bins, is_correct)[is_used] / counts,
    )


def compute_bootstrap_interval(
    values: FloatArray, resample_count: int = 10_000
) -> tuple[float, float]:
    """The 95% percentile-bootstrap interval of the mean of (N,) `values`, with a fixed seed."""
    generator, batch_count = np.random.default_rng(0), 20
    batch_shape = resample_count // batch_count, len(values)
    means = [generator.choice(values, batch_shape).mean(axis=1) for _ in range(batch_count)]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


def find_intervals(mask: BoolArray) -> NDArray[np.intp]:
    """The (count, 2) start and stop indices of each stretch of True in a (frames,) mask."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
