"""The final check of a model: tracking whole videos of the validation split."""

from pathlib import Path
from typing import Any

from dsnet_tracker.core.progress import ProgressObserver
from dsnet_tracker.datasets.sequences import Sequence
from dsnet_tracker.evaluation.dataset_runner import DatasetPlan, evaluate_dataset
from dsnet_tracker.evaluation.report import ReportPaths, write_report
from dsnet_tracker.evaluation.selection import SequenceSelection
from dsnet_tracker.pipeline.tracker_specs import TrackerSpec
from dsnet_tracker.training.corpus import Corpus, find_usable_frames

TRACKER = "msc_dcf"


def select_validation_videos(corpus: Corpus | None, max_count: int) -> list[Sequence]:
    """Up to `max_count` evenly spaced videos, each from its first usable box on."""
    videos_by_name = {video.name.lower(): video for video in corpus.list_videos()} if corpus else {}
    videos = [
        video.slice_frames(slice(find_usable_frames(video)[0], None))
        for video in videos_by_name.values()
    ]
    videos = [video for video in videos if len(video.frames) > 1]
    count = min(max_count, len(videos))
    return [videos[index * len(videos) // count] for index in range(count)]


def track_videos(
    videos: list[Sequence],
    model: Path,
    device: str,
    threads: int,
    output_directory: Path,
    observer: ProgressObserver,
) -> dict[str, Any]:
    """Evaluate the model in one pass, write the report, and return its summary."""
    tracker_spec = TrackerSpec(TRACKER, TRACKER, weights=model, device=device, threads=threads)
    plan = DatasetPlan(SequenceSelection(videos, videos, "the validation split"))
    evaluation = evaluate_dataset(plan, [tracker_spec], output_directory, observer=observer)
    assert evaluation is not None
    return write_report(ReportPaths.from_directory(output_directory), evaluation)
