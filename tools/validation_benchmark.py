"""Score a tracker on the validation split, and compare it with earlier scores by paired bootstrap.

    python -m tools.validation_benchmark train old.json
    python -m tools.validation_benchmark train new.json --weights MODEL --baseline old.json

Each target is tracked four times: forward from its first and its middle frame, and backward from
its last and its middle frame. A video's score is the mean success AUC of its targets' runs.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from dsnet_tracker import create_tracker
from dsnet_tracker.cli.train import read_recipe
from dsnet_tracker.core.results import Image
from dsnet_tracker.core.settings import read_setting_values
from dsnet_tracker.core.workers import get_default_job_count, open_worker_pool
from dsnet_tracker.datasets.sequences import Sequence
from dsnet_tracker.evaluation.metrics import compute_bootstrap_interval, compute_success_curve
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.io.images import read_image
from dsnet_tracker.training.corpus import find_usable_frames, read_corpus

RECIPE = Path(__file__).parents[1] / "config/train.yaml"


def read_validation_sequences(dataset: Path, recipe: Path = RECIPE) -> list[Sequence]:
    """The sequences of `dataset` that `recipe` excludes from training."""
    _, corpus = read_corpus([dataset], read_recipe(recipe, ["mix=[]"])[0])
    return corpus.list_videos() if corpus else []


def list_runs(sequence: Sequence) -> list[range]:
    """The frame indices of each run. Every run starts on a usable box."""
    usable = find_usable_frames(sequence).tolist()
    first, middle, last = usable[0], usable[len(usable) // 2], usable[-1]
    runs = [range(start, last + 1) for start in (first, middle)]
    runs += [range(start, first - 1, -1) for start in (last, middle)]
    return [run for run in runs if len(run) > 1]


def score_sequence(
    tracker_arguments: dict[str, Any],
    sequence: Sequence,
    read_frame: Callable[[Path], Image] | None = None,
) -> list[float]:
    """The success AUC of each run, over its later frames in which the target is visible."""
    tracker, read_frame = create_tracker(**tracker_arguments), read_frame or cache(read_image)
    scores = []
    for first, *indices in list_runs(sequence):
        tracker.init(read_frame(sequence.frames[first]), sequence.boxes[first])
        boxes = np.array([tracker.update(read_frame(sequence.frames[i])).box for i in indices])
        is_visible = sequence.present[indices]
        ious = compute_iou(boxes[is_visible], sequence.boxes[indices][is_visible])
        scores.append(float(compute_success_curve(ious).mean()))
    return scores


def average_by_video(
    sequences: Iterable[Sequence], run_scores: Iterable[list[float]]
) -> dict[str, float]:
    """The mean score of each video. Videos are the independent units of the bootstrap."""
    scores: dict[str, list[float]] = defaultdict(list)
    for sequence, values in zip(sequences, run_scores, strict=True):
        scores[sequence.video] += values
    return {video: float(np.mean(values)) for video, values in scores.items() if values}


def format_comparison(scores: dict[str, float], baseline: dict[str, float]) -> str:
    """The mean difference from `baseline`, with its 95% paired bootstrap interval."""
    if unpaired := sorted(scores.keys() ^ baseline.keys()):
        raise ValueError(f"only one side has a score for {', '.join(unpaired)}")
    differences = np.array([scores[video] - baseline[video] for video in sorted(scores)])
    low, high = compute_bootstrap_interval(differences)
    return f"{differences.mean():+.3f} [{low:+.3f}, {high:+.3f}]"


def run_benchmark(
    dataset: Path,
    output: Annotated[Path, typer.Argument(help="A JSON file for each video's AUC.")],
    tracker: str = "msc_dcf",
    weights: Path | None = None,
    overrides: Annotated[list[str] | None, typer.Option("--set", metavar="NAME=VALUE")] = None,
    baseline: Annotated[Path | None, typer.Option(help="An earlier OUTPUT.")] = None,
    recipe: Path = RECIPE,
    jobs: int | None = None,
) -> None:
    """Print the mean success AUC over the validation videos of DATASET."""
    baseline_scores = json.loads(baseline.read_text()) if baseline else None
    sequences = read_validation_sequences(dataset, recipe)
    arguments = {"name": tracker, "device": "cpu", "weights": weights}
    arguments |= read_setting_values(None, overrides or ())
    with open_worker_pool(jobs or get_default_job_count(1), 1) as pool:
        scores = average_by_video(
            sequences, pool.map(partial(score_sequence, arguments), sequences)
        )
    output.write_text(json.dumps(scores, indent=1))
    print(f"AUC over {len(scores)} videos: {np.mean(list(scores.values())):.3f}")
    if baseline_scores:
        print(f"Difference from {baseline}: {format_comparison(scores, baseline_scores)}")


if __name__ == "__main__":
    typer.run(run_benchmark)
