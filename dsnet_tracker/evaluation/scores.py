"""Aggregating a tracker's runs into scores."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.results import State
from dsnet_tracker.evaluation import metrics
from dsnet_tracker.evaluation.crowd import aggregate_crowd_scores
from dsnet_tracker.evaluation.metrics import FloatArray
from dsnet_tracker.evaluation.protocols import CUT_CHECK_INDEX, CUT_END_INDEX, CUT_START_INDEX
from dsnet_tracker.evaluation.runs import TrackerRun, group_by_sequence
from dsnet_tracker.evaluation.score_formats import SCORE_FORMATS

CUT_GRACE_FRAME_COUNT = 2
"""Frames after the cut in which TRACKING is not counted against the tracker."""
MIN_REDETECTION_IOU = 0.4


class OtbCurves(NamedTuple):
    success: FloatArray
    """One value for each of `metrics.IOU_THRESHOLDS`."""
    precision: FloatArray
    """One value for each of `metrics.DISTANCE_THRESHOLDS`."""


def compute_curves(runs: list[TrackerRun]) -> OtbCurves | None:
    """The curves over frames with the target, averaged over sequences; None if there are none."""
    success, precision = [], []
    for group in group_by_sequence(run for run in runs if run.is_present.any()).values():
        errors = [
            metrics.compute_center_errors(run.scored_boxes, run.true_boxes)[run.is_present]
            for run in group
        ]
        ious = [run.ious[run.is_present] for run in group]
        success.append(metrics.compute_success_curve(np.concatenate(ious)))
        precision.append(metrics.compute_precision_curve(np.concatenate(errors)))
    return OtbCurves(np.mean(success, axis=0), np.mean(precision, axis=0)) if success else None


def compute_reliability(runs: list[TrackerRun]) -> metrics.ReliabilityDiagram | None:
    """The diagram over all labelled frames; None without labels or without confidence."""
    confidence = _pool_frames(runs, lambda run: run.track.confidence, labelled_only=True)
    if not len(confidence):
        return None
    is_correct = _pool_frames(runs, lambda run: run.is_correct, labelled_only=True)
    return metrics.compute_reliability_diagram(confidence, is_correct)


def compute_scores(runs: list[TrackerRun], is_cutaway: bool = False) -> dict[str, float]:
    """Every score of `SCORE_FORMATS` that the runs have the data for, in that order."""
    scores = {"frames": float(sum(len(run.true_boxes) for run in runs))}
    if curves := compute_curves(runs):
        scores["auc"] = curves.success.mean()
        scores["precision"], scores["success"] = curves.precision[20], curves.success[10]
    if all(run.track.states is not None for run in runs):
        scores |= _compute_state_scores(runs)
        if is_cutaway:
            scores |= _compute_cutaway_scores(runs)
    if crowd_scores := [run.crowd_score for run in runs if run.crowd_score]:
        scores |= aggregate_crowd_scores(crowd_scores)
    scores |= _compute_timing_scores(runs) | _compute_position_scores(runs)
    return {key: float(scores[key]) for key in SCORE_FORMATS if key in scores}


def _compute_state_scores(runs: list[TrackerRun]) -> dict[str, float]:
    states = _pool_frames(runs, lambda run: run.track.states)
    if not len(states):
        return {}
    scores = {state.value.lower(): np.mean(states == state.value) for state in State}
    scores["confidence"] = _pool_frames(runs, lambda run: run.track.confidence).mean()
    if reliability := compute_reliability(runs):
        is_tracking, is_correct, is_present = _pool_frames(
            runs,
            lambda run: np.column_stack([run.is_tracking, run.is_correct, run.is_present]),
            labelled_only=True,
        ).T
        long_term = metrics.compute_long_term_scores(is_tracking, is_correct, is_present)
        scores["long_term_precision"], scores["long_term_recall"], scores["f_score"] = long_term
        scores["calibration_error"] = reliability.calibration_error
        if not is_present.all():
            scores["claimed_hidden"] = is_tracking[~is_present].mean()
    return scores


def _compute_cutaway_scores(runs: list[TrackerRun]) -> dict[str, float]:
    is_tracking = np.array([run.is_tracking for run in runs])
    is_on_target = np.array([run.ious[CUT_CHECK_INDEX] > MIN_REDETECTION_IOU for run in runs])
    cut_frames = slice(CUT_START_INDEX + CUT_GRACE_FRAME_COUNT, CUT_END_INDEX)
    return {
        "claimed_before": is_tracking[:, :CUT_START_INDEX].mean(),
        "claimed_away": is_tracking[:, cut_frames].mean(),
        "found_again": np.mean(is_tracking[:, CUT_CHECK_INDEX] & is_on_target),
    }


def _compute_timing_scores(runs: list[TrackerRun]) -> dict[str, float]:
    all_seconds = _pool_frames(runs, lambda run: run.track.seconds)
    seconds = all_seconds[all_seconds > 0]
    if not len(seconds):
        return {}
    init_seconds = [run.track.seconds[0] for run in runs if run.track.seconds is not None]
    scores = {
        "fps": 1 / seconds.mean(),
        "mean_ms": 1e3 * seconds.mean(),
        "p99_ms": 1e3 * np.percentile(seconds, 99),
        "init_ms": 1e3 * np.mean(init_seconds),
    }
    skipped_count = float(np.isnan(all_seconds).sum())
    return scores | ({"skipped": skipped_count} if skipped_count else {})


def _compute_position_scores(runs: list[TrackerRun]) -> dict[str, float]:
    run_errors = [run.position_errors for run in runs if run.position_errors is not None]
    all_errors = np.concatenate([np.empty(0), *run_errors])
    errors = all_errors[~np.isnan(all_errors)]
    scores = {"with_pose": len(errors) / len(all_errors)} if len(all_errors) else {}
    if len(errors):
        scores["position_error_mean"] = errors.mean()
        scores["position_error_median"] = float(np.median(errors))
        scores["position_error_p95"] = float(np.percentile(errors, 95))
    return scores


def _pool_frames(
    runs: list[TrackerRun], get_values: Callable[[TrackerRun], Any], labelled_only: bool = False
) -> NDArray[Any]:
    """Concatenate per-frame values without each run's first frame; empty if a run has None."""
    parts = [
        values[1:][run.is_labelled[1:]] if labelled_only else values[1:]
        for run in runs
        if (values := get_values(run)) is not None
    ]
    return np.concatenate(parts) if len(parts) == len(runs) else np.empty(0)
