"""Speed, memory and accuracy of several trackers on the same frames, in one run.

Each tracker has its own process. They run in turn on short blocks of frames that were decoded
once, so that other load on the machine slows all of them equally.
"""

import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dsnet_tracker.core.progress import ProgressObserver
from dsnet_tracker.core.results import Box
from dsnet_tracker.core.workers import open_worker_pool
from dsnet_tracker.evaluation.benchmark_probes import run_probes
from dsnet_tracker.evaluation.benchmark_worker import load_tracker, read_peak_memory, track_block
from dsnet_tracker.evaluation.runs import TrackerRun
from dsnet_tracker.evaluation.scores import compute_scores
from dsnet_tracker.evaluation.tracks import TrackRecorder
from dsnet_tracker.io.recordings import ABSENT_BOX, RecordedFrame, Recording
from dsnet_tracker.pipeline.tracker_specs import TrackerSpec
from dsnet_tracker.simulation.recording import make_scene_recording
from dsnet_tracker.trackers.registry import TRACKERS

MAX_BLOCK_FRAME_COUNT, MAX_BLOCK_BYTES = 150, 128 * 2**20


class BenchmarkResult(NamedTuple):
    """Both by tracker label."""

    scores: dict[str, dict[str, float]]
    devices: dict[str, str]


class _Block(NamedTuple):
    paths: list[Path]
    """Decoded images as .npy files, which a worker loads one at a time."""
    true_boxes: list[Box]


def make_every_frame_spec(spec: TrackerSpec) -> TrackerSpec:
    """The same tracker with the network on every frame, labelled `LABEL_every_frame`."""
    settings = {**spec.settings, "glance.frames": 0}
    return replace(spec, label=f"{spec.label}_every_frame", settings=settings)


def run_benchmark(
    recordings: Sequence[Recording],
    specs: Sequence[TrackerSpec],
    with_probes: bool = True,
    observer: ProgressObserver | None = None,
) -> BenchmarkResult:
    """Measure each tracker.

    Args:
        recordings: Labelled recordings whose first frames show the target.
        specs: The trackers. Ratios to `csrt` and `nano` are given if they are among them.
        with_probes: Also run `benchmark_probes.run_probes` for our trackers.
        observer: Receives progress, in frames.
    """
    observer = observer or ProgressObserver()
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dsnet_bench_")))
        startup_block = next(_write_blocks(make_scene_recording(2).frames, directory))
        workers, scores, devices = {}, {}, {}
        for spec in specs:
            with open_worker_pool(1, spec.threads) as worker:  # A cold start fills the caches.
                _start_tracking(worker, spec, startup_block)
            start_time = time.perf_counter()
            worker = workers[spec.label] = stack.enter_context(open_worker_pool(1, spec.threads))
            devices[spec.label] = _start_tracking(worker, spec, startup_block)
            scores[spec.label] = {"startup_s": time.perf_counter() - start_time}
        observer.start_task(sum(recording.frame_count or 0 for recording in recordings))
        all_runs = [_run_interleaved(each, workers, directory, observer) for each in recordings]
        for spec in specs:
            worker, runs = workers[spec.label], [each[spec.label] for each in all_runs]
            scores[spec.label] |= compute_scores(runs) | worker.submit(read_peak_memory).result()
            seconds = [run.track.seconds[1:] for run in runs if run.track.seconds is not None]
            scores[spec.label]["max_ms"] = 1e3 * float(np.concatenate(seconds).max())
            if with_probes and spec.tracker in TRACKERS:
                scores[spec.label] |= worker.submit(run_probes, spec).result()
    for values in scores.values():
        for baseline in sorted(scores.keys() & {"csrt", "nano"}):
            values[f"speed_to_{baseline}"] = values["fps"] / scores[baseline]["fps"]
        if "nano" in scores:
            values["p99_to_nano"] = values["p99_ms"] / scores["nano"]["mean_ms"]
    return BenchmarkResult(scores, devices)


def _start_tracking(worker: Executor, spec: TrackerSpec, block: _Block) -> str:
    device = worker.submit(load_tracker, spec).result()
    worker.submit(track_block, block.paths, block.true_boxes[0]).result()
    return device


def _write_blocks(frames: Iterable[RecordedFrame], directory: Path) -> Iterator[_Block]:
    """Each block overwrites the files of the one before."""
    block = _Block([], [])
    for frame in frames:
        image = frame.load_image()
        block.paths.append(directory / f"{len(block.paths)}.npy")
        block.true_boxes.append(frame.true_box or ABSENT_BOX)
        np.save(block.paths[-1], image)
        if len(block.paths) >= min(MAX_BLOCK_FRAME_COUNT, MAX_BLOCK_BYTES / image.nbytes):
            yield block
            block = _Block([], [])
    if block.paths:
        yield block


def _run_interleaved(
    recording: Recording,
    workers: Mapping[str, Executor],
    directory: Path,
    observer: ProgressObserver,
) -> dict[str, TrackerRun]:
    recorders = {label: TrackRecorder() for label in workers}
    true_boxes: list[Box] = []
    for block in _write_blocks(recording.frames, directory):
        initial_box = None if true_boxes else block.true_boxes[0]
        for label, worker in workers.items():
            for result, seconds in worker.submit(track_block, block.paths, initial_box).result():
                recorders[label].add_result(result, seconds)
        true_boxes += block.true_boxes
        observer.advance_task(len(block.paths))
    return {
        label: TrackerRun(recording.name, recorder.build_track(), np.array(true_boxes))
        for label, recorder in recorders.items()
    }
