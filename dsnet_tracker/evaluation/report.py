"""The report: one self-contained HTML file, with scores.json and scores.csv beside it."""

import base64
import importlib.util
import itertools
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import numpy as np

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.files import atomic_path
from dsnet_tracker.core.json_files import write_json
from dsnet_tracker.evaluation.runs import TrackerRun, group_by_sequence
from dsnet_tracker.evaluation.score_formats import CROWD_SCORE_KEYS, SCORE_FORMATS
from dsnet_tracker.evaluation.snapshots import encode_snapshot
from dsnet_tracker.evaluation.summary import Evaluation, summarize_evaluation, write_summary_csv

FAILURE_IOU = 0.1
TRACKER_COLORS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#000000", "#8c564b", "#7f3fbf", "#7f7f7f"),
)


class ReportPaths(NamedTuple):
    html: Path
    json: Path
    csv: Path

    @classmethod
    def from_directory(cls, directory: Path, variant: str = "") -> "ReportPaths":
        """The paths in `directory`, with `-variant` as the suffix of their names.

        Raises:
            InputError: One of them exists, and does not belong to an earlier report.
        """
        suffix = f"-{variant}" if variant else ""
        names = f"report{suffix}.html", f"scores{suffix}.json", f"scores{suffix}.csv"
        paths = cls(*(directory / name for name in names))
        is_report = paths.json.is_file() and b'"dsnet_tracker":' in paths.json.read_bytes()[:100]
        if not is_report and (existing := [path for path in paths if path.exists()]):
            raise InputError(
                f"{existing[0]} exists and is not a dsnet_tracker report: choose another --output"
            )
        return paths


class _Failure(NamedTuple):
    frame_number: int
    jpeg: bytes | None


def write_report(paths: ReportPaths, evaluation: Evaluation) -> dict[str, Any]:
    """Write the three files, and return the content of scores.json.

    Without matplotlib, which is an optional dependency, the HTML has no charts and says so.
    """
    summary = summarize_evaluation(evaluation)
    write_json(paths.json, summary)
    write_summary_csv(paths.csv, summary)
    html = _render_html(summary, evaluation)
    with atomic_path(paths.html) as temporary_path:
        temporary_path.write_text(html, encoding="utf-8", errors="replace")
    return summary


def copy_report(source: ReportPaths, destination: ReportPaths) -> None:
    for source_path, destination_path in zip(source, destination, strict=True):
        with atomic_path(destination_path) as temporary_path:
            shutil.copyfile(source_path, temporary_path)


def _render_html(summary: dict[str, Any], evaluation: Evaluation) -> str:
    colors = dict(zip(summary["trackers"], itertools.cycle(TRACKER_COLORS), strict=False))
    # The robustness protocols have many runs on a sequence; the report shows the first.
    runs_by_sequence: dict[str, dict[str, TrackerRun]] = {}
    for label in summary["trackers"]:
        for name, runs in group_by_sequence(evaluation.runs[label]).items():
            runs_by_sequence.setdefault(name, {})[label] = runs[0]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    charts = None
    if importlib.util.find_spec("matplotlib"):
        charts = importlib.import_module("dsnet_tracker.evaluation.report_charts")
    return environment.get_template("report.html.jinja").render(
        summary,
        formats=SCORE_FORMATS,
        crowd_keys=CROWD_SCORE_KEYS,
        colors=colors,
        attributes=evaluation.attributes,
        runs_by_sequence=runs_by_sequence,
        charts=charts,
        find_first_failure=_find_first_failure,
        failure_iou=FAILURE_IOU,
    )


def _find_first_failure(run: TrackerRun) -> _Failure | None:
    indices = np.flatnonzero(run.is_present & (run.ious < FAILURE_IOU))
    if not len(indices):
        return None
    index = int(indices[0])
    frame_number = index + (run.timeline.first_frame_number if run.timeline else 1)
    try:
        image = run.read_frame(index) if run.read_frame else None
    except InputError:  # Results can be scored without their frames.
        image = None
    if image is None:
        return _Failure(frame_number, None)
    return _Failure(
        frame_number, encode_snapshot(image, run.scored_boxes[index], run.true_boxes[index])
    )
