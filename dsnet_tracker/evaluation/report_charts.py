"""Which of an evaluation's data goes into which chart. Importing this loads matplotlib."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from dsnet_tracker.evaluation import metrics
from dsnet_tracker.evaluation.charts import Panel, Series, draw_curve_chart, draw_time_chart
from dsnet_tracker.evaluation.runs import TrackerRun


class SummaryChart(NamedTuple):
    title: str
    score_key: str
    """The score that the legend gives for each tracker."""
    labels: list[str]
    svg: bytes


def draw_summary_charts(
    trackers: Mapping[str, Any], colors: Mapping[str, str]
) -> list[SummaryChart]:
    """The success, precision and reliability plots, from the `trackers` of scores.json."""
    success, precision, reliability = {}, {}, {}
    for label, scores in trackers.items():
        color = colors[label]
        if "success_curve" in scores:
            success[label] = Series(
                color, metrics.IOU_THRESHOLDS, np.array(scores["success_curve"])
            )
            precision[label] = Series(
                color, metrics.DISTANCE_THRESHOLDS, np.array(scores["precision_curve"])
            )
        if bins := scores.get("reliability"):
            reliability[label] = Series(
                color, np.array(bins["confidence"]), np.array(bins["right"])
            )
    definitions = (
        ("Success", "auc", success, "IoU threshold", "Fraction of frames", 1),
        ("Precision", "precision", precision, "Centre error (px)", "Fraction of frames", 50),
        ("Reliability", "calibration_error", reliability, "Confidence", "Fraction IoU > 0.5", 1),
    )
    return [
        SummaryChart(
            title,
            score_key,
            list(series),
            draw_curve_chart(list(series.values()), x_label, y_label, x_max, series is reliability),
        )
        for title, score_key, series, x_label, y_label, x_max in definitions
        if series
    ]


def draw_sequence_chart(runs: Mapping[str, TrackerRun], colors: Mapping[str, str]) -> bytes | None:
    """IoU and confidence by frame, for one run of each tracker on the same case."""
    first_run = next(iter(runs.values()))
    frame_numbers = np.arange(1.0, len(first_run.true_boxes) + 1)
    panels = _make_panels(runs, colors, frame_numbers)
    is_absent = first_run.is_labelled & ~first_run.is_present
    return draw_time_chart(panels, frame_numbers, "Frame", is_absent) if panels else None


def draw_recording_chart(run: TrackerRun, color: str) -> bytes:
    """State, range, confidence and, where there is truth, IoU by time, for a run on a recording."""
    assert run.timeline is not None
    seconds, ranges = np.array(run.timeline.seconds), np.array(run.timeline.ranges)
    panels = _make_panels({"": run}, {"": color}, seconds)
    if np.isfinite(ranges).any():
        panels.insert(
            0, Panel("Range (m)", [Series(color, seconds, ranges)], y_max=None, relative_height=2)
        )
    is_absent = run.is_labelled & ~run.is_present
    return draw_time_chart(panels, seconds, "Time (s)", is_absent, run.track.states, width=12)


def _make_panels(
    runs: Mapping[str, TrackerRun], colors: Mapping[str, str], x_values: metrics.FloatArray
) -> list[Panel]:
    iou_series = [
        Series(colors[label], x_values, np.where(run.is_present, run.ious, np.nan))
        for label, run in runs.items()
        if run.is_present.any()
    ]
    confidence_series = [
        Series(colors[label], x_values, run.track.confidence)
        for label, run in runs.items()
        if run.track.confidence is not None
    ]
    panels = Panel("IoU", iou_series), Panel("Confidence", confidence_series)
    return [panel for panel in panels if panel.series]
