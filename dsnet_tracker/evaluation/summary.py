"""All scores of an evaluation as plain data: the content of scores.json and scores.csv."""

import csv
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import dsnet_tracker
from dsnet_tracker.core.files import atomic_path
from dsnet_tracker.evaluation.metrics import compute_bootstrap_interval
from dsnet_tracker.evaluation.protocols import Protocol
from dsnet_tracker.evaluation.runs import TrackerRun, group_by_sequence, group_by_video
from dsnet_tracker.evaluation.score_formats import SCORE_FORMATS
from dsnet_tracker.evaluation.scores import compute_curves, compute_reliability, compute_scores

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Evaluation:
    """Each tracker's runs, all on the same cases."""

    title: str
    runs: dict[str, list[TrackerRun]]
    """By tracker label."""
    protocol: Protocol = Protocol.OPE
    frame_stride: int = 1
    missing: list[str] = field(default_factory=list)
    """The sequences that a partial set lacks."""
    problems: list[str] = field(default_factory=list)
    attributes: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The names of the scored sequences that have each attribute."""
    warnings: list[str] = field(default_factory=list)
    """Caveats on the scores. Unlike `problems`, they do not make the command fail."""


def summarize_evaluation(evaluation: Evaluation) -> dict[str, Any]:
    """The content of scores.json, with the trackers in descending order of AUC."""
    trackers = {
        label: _summarize_tracker(runs, evaluation) for label, runs in evaluation.runs.items()
    }
    trackers = dict(sorted(trackers.items(), key=lambda item: -item[1]["overall"].get("auc", 0)))
    return {
        "format_version": FORMAT_VERSION,
        "dsnet_tracker": dsnet_tracker.__version__,
        "title": evaluation.title,
        "protocol": evaluation.protocol.value,
        "every": evaluation.frame_stride,
        "missing": evaluation.missing,
        "problems": evaluation.problems,
        "warnings": evaluation.warnings,
        "trackers": trackers,
        "differences": _compute_differences(trackers),
    }


def _summarize_tracker(runs: list[TrackerRun], evaluation: Evaluation) -> dict[str, Any]:
    is_cutaway = evaluation.protocol is Protocol.CUTAWAY

    def score_groups(groups: Mapping[str, list[TrackerRun]]) -> dict[str, dict[str, float]]:
        return {name: compute_scores(group, is_cutaway) for name, group in groups.items() if group}

    runs_by_attribute = {
        attribute: [run for run in runs if run.sequence_name in members]
        for attribute, members in evaluation.attributes.items()
    }
    summary: dict[str, Any] = {
        "overall": compute_scores(runs, is_cutaway),
        "attributes": score_groups(runs_by_attribute),
        "sequences": score_groups(group_by_sequence(runs)),
    }
    if runs_by_video := group_by_video(runs):
        summary["videos"] = score_groups(runs_by_video)
    if curves := compute_curves(runs):
        summary["success_curve"] = curves.success.tolist()
        summary["precision_curve"] = curves.precision.tolist()
    if reliability := compute_reliability(runs):
        summary["reliability"] = {
            "frames": reliability.frame_counts.tolist(),
            "confidence": reliability.mean_confidence.tolist(),
            "right": reliability.accuracy.tolist(),
        }
    if timeline := runs[0].timeline:
        summary["withheld_poses"] = [
            {"reason": each.reason, "frames": each.frame_count, "first_frame": each.frame_number}
            for each in timeline.withheld_poses
        ]
    return summary


def _compute_differences(trackers: dict[str, Any]) -> list[dict[str, Any]]:
    """Each pair's difference in AUC and precision, with a 95% interval over sequences."""
    pairs = []
    for first, second in itertools.combinations(trackers, 2):
        first_scores, second_scores = trackers[first]["sequences"], trackers[second]["sequences"]
        pair: dict[str, Any] = {"first": first, "second": second}
        for key in ("auc", "precision"):
            names = [name for name, scores in first_scores.items() if key in scores]
            differences = np.array([first_scores[n][key] - second_scores[n][key] for n in names])
            if len(differences) > 1:
                low, high = compute_bootstrap_interval(differences)
                pair[key] = {"mean": differences.mean(), "low": low, "high": high}
        if "auc" in pair:
            pairs.append(pair)
    return pairs


def write_summary_csv(path: Path, summary: dict[str, Any]) -> None:
    """Write one row for each tracker overall, and by attribute, video and sequence."""
    rows = []
    for label, scores in summary["trackers"].items():
        scopes = {
            "overall": {summary["title"]: scores["overall"]},
            "attribute": scores["attributes"],
            "video": scores.get("videos", {}),
            "sequence": scores["sequences"],
        }
        for scope, groups in scopes.items():
            for name, values in groups.items():
                row = {"tracker": _escape_cell(label), "scope": scope, "name": _escape_cell(name)}
                rows.append(row | {key: f"{value:.8g}" for key, value in values.items()})
    columns = [key for key in SCORE_FORMATS if any(key in row for row in rows)]
    with (
        atomic_path(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", errors="replace", newline="") as file,
    ):
        writer = csv.DictWriter(file, ["tracker", "scope", "name", *columns])
        writer.writeheader()
        writer.writerows(rows)


def _escape_cell(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
