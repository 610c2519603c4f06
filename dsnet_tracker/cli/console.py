"""Progress bars, tables and error lists on the terminal."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import typer
from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TaskID
from rich.table import Table

from dsnet_tracker.core.progress import ProgressObserver
from dsnet_tracker.evaluation.score_formats import CROWD_SCORE_KEYS, SCORE_FORMATS, ScoreFormat

MAX_LISTED_SEQUENCES = 8


class _ProgressBar(ProgressObserver):
    def __init__(self, progress: Progress, title: str) -> None:
        self._progress, self._title, self._task_id = progress, title, TaskID(0)

    def start_task(self, total: int | None) -> None:
        self._task_id = self._progress.add_task(self._title, total=total)

    def advance_task(self, count: int) -> None:
        self._progress.advance(self._task_id, count)

    def log_message(self, text: str) -> None:
        self._progress.console.print(text, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def open_progress_bar(title: str, is_visible: bool = True) -> Iterator[ProgressObserver]:
    """Yield an observer that prints to stderr, with a bar if that is a terminal."""
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    is_disabled = not (is_visible and console.is_terminal)
    # A low refresh rate, because drawing takes the GIL from a tracker that is being timed.
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=2, disable=is_disabled
    ) as progress:
        yield _ProgressBar(progress, title)


def print_table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> None:
    table = Table(*headings, box=box.SIMPLE_HEAD, pad_edge=False)
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*row)
    # Fitting the table to the terminal's width would truncate its numbers.
    Console(markup=False, highlight=False, width=1000).print(table)


def print_scores(
    columns: Mapping[str, Mapping[str, float]], formats: Mapping[str, ScoreFormat] = SCORE_FORMATS
) -> None:
    """Print a column for each named set of scores, and a row for each key that any of them has."""
    rows = (
        [heading, *(pattern.format(each[key]) if key in each else "-" for each in columns.values())]
        for key, (heading, pattern) in formats.items()
        if any(key in each for each in columns.values())
    )
    print_table(["", *columns], rows)


def print_summary(summary: Mapping[str, Any]) -> None:
    """Print the main scores from the content of scores.json."""
    print(summary["title"])
    if missing := summary["missing"]:
        unlisted_count = len(missing) - MAX_LISTED_SEQUENCES
        suffix = f" and {unlisted_count} more, which the report lists" * (unlisted_count > 0)
        print(f"Missing: {', '.join(missing[:MAX_LISTED_SEQUENCES])}{suffix}")
    print_scores({name: scores["overall"] for name, scores in summary["trackers"].items()})
    for name, scores in summary["trackers"].items():
        if "videos" in scores:
            print(f"{name}, by video")
            print_scores(scores["videos"], {key: SCORE_FORMATS[key] for key in CROWD_SCORE_KEYS})
    for warning in summary["warnings"]:
        print(f"warning: {warning}", file=sys.stderr)


def exit_on_problems(problems: list[str]) -> None:
    """Print each problem as an error and exit with code 1; do nothing if there is none."""
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    if problems:
        raise typer.Exit(1)
