"""Running trackers on the cases of a dataset, in parallel and resumably."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.progress import ProgressObserver
from dsnet_tracker.core.workers import ProcessGroup, open_worker_pool
from dsnet_tracker.datasets.mot import CrowdSequence
from dsnet_tracker.evaluation.otb import GOT10K_NAMES, OTB_ATTRIBUTES
from dsnet_tracker.evaluation.protocols import EvaluationCase, Protocol, make_cases
from dsnet_tracker.evaluation.result_directories import (
    prepare_result_directory,
    read_result_directory,
    read_result_file,
)
from dsnet_tracker.evaluation.runs import TrackerRun
from dsnet_tracker.evaluation.selection import SequenceSelection
from dsnet_tracker.evaluation.summary import Evaluation
from dsnet_tracker.evaluation.tracks import Track, TrackRecorder, is_run_complete, save_track
from dsnet_tracker.pipeline.replay import replay_frames
from dsnet_tracker.pipeline.tracker_runner import TrackerRunner
from dsnet_tracker.pipeline.tracker_specs import TrackerSpec, validate_labels

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class DatasetPlan:
    """The cases to run, which are the same for every tracker."""

    selection: SequenceSelection
    protocol: Protocol = Protocol.OPE

    @functools.cached_property
    def cases(self) -> list[EvaluationCase]:
        cases = [
            case
            for sequence in self.selection.sequences
            for case in make_cases(self.protocol, sequence, self.selection.available)
        ]
        if not cases:
            raise InputError(f"no sequence meets the conditions of protocol {self.protocol.value}")
        return cases

    @property
    def variant(self) -> str:
        """The subdirectory and report suffix, such as `sre-every3`; empty for a plain run."""
        stride = self.selection.frame_stride
        parts = [self.protocol.value] if self.protocol is not Protocol.OPE else []
        return "-".join(parts + [f"every{stride}"] * (stride > 1))

    def get_result_path(self, tracker_directory: Path, case: EvaluationCase) -> Path:
        name = GOT10K_NAMES.get(case.name, case.name) if self.selection.got10k else case.name
        return tracker_directory / self.variant / f"{name}.txt"


class _Job(NamedTuple):
    spec: TrackerSpec
    case: EvaluationCase
    result_path: Path
    input_digest: str


def evaluate_dataset(
    plan: DatasetPlan,
    specs: Sequence[TrackerSpec],
    output_directory: Path,
    compared_directories: Sequence[Path] = (),
    job_count: int = 1,
    process_group: ProcessGroup | None = None,
    observer: ProgressObserver | None = None,
) -> Evaluation | None:
    """Run the cases that have no results yet, and collect all runs.

    A sequence on which any run fails is left out for all trackers, and named in the problems.

    Args:
        plan: The cases.
        specs: The trackers to run; may be empty.
        output_directory: Receives a result directory for each spec. The caller holds its lock.
        compared_directories: Existing result directories, each scored as one more tracker.
        job_count: Worker processes for each rank; 1 runs in this process.
        process_group: The ranks that share the cases.
        observer: Receives progress, in frames.

    Returns:
        The evaluation on rank 0, and None on the other ranks.
    """
    process_group, observer = process_group or ProcessGroup(), observer or ProgressObserver()
    compared_labels = [directory.resolve().name for directory in compared_directories]
    validate_labels([spec.label for spec in specs] + compared_labels)
    tracks: dict[str, dict[str, Track]] = {spec.label: {} for spec in specs}
    # Read first, so that an error in them is raised before the long run.
    for label, directory in zip(compared_labels, compared_directories, strict=True):
        has_variant = (directory / plan.variant).is_dir()
        tracks[label] = read_result_directory(
            directory / plan.variant if has_variant else directory, plan.cases
        )
    digests = [case.compute_input_digest() for case in plan.cases] if specs else []
    jobs = [
        _Job(
            _assign_gpu(spec, process_group),
            case,
            plan.get_result_path(output_directory / spec.label, case),
            digest,
        )
        for spec in specs
        for case, digest in zip(plan.cases, digests, strict=True)
    ]
    failures = _run_jobs(jobs, output_directory, job_count, process_group, observer) if jobs else {}
    if process_group.rank:
        for failure in dict.fromkeys(failures.values()):
            observer.log_message(failure)
        return None
    for spec, case, path, digest in jobs:
        if path not in failures and is_run_complete(path, digest):
            tracks[spec.label][case.name] = read_result_file(path, case)
        else:
            failures.setdefault(path, f"{path} was not finished by its process")
    failed_names = {job.case.sequence.name for job in jobs if job.result_path in failures}
    return _build_evaluation(plan, tracks, failed_names, list(dict.fromkeys(failures.values())))


def _assign_gpu(spec: TrackerSpec, process_group: ProcessGroup) -> TrackerSpec:
    if process_group.gpu is None or spec.device not in ("auto", "cuda"):
        return spec
    return replace(spec, device=f"cuda:{process_group.gpu}")


def _build_evaluation(
    plan: DatasetPlan,
    tracks: Mapping[str, Mapping[str, Track]],
    failed_names: set[str],
    failures: list[str],
) -> Evaluation:
    cases = [case for case in plan.cases if case.sequence.name not in failed_names]
    if not cases:
        raise InputError(failures[0])
    selection, is_crowd = plan.selection, plan.protocol is Protocol.CROWD

    def make_run(case: EvaluationCase, track: Track) -> TrackerRun:
        sequence = case.sequence
        return TrackerRun(
            sequence.name,
            track,
            sequence.boxes,
            case.read_frame if sequence.frames else None,
            crowd_sequence=sequence if is_crowd and isinstance(sequence, CrowdSequence) else None,
        )

    runs = {
        label: [make_run(case, tracks_by_case[case.name]) for case in cases]
        for label, tracks_by_case in tracks.items()
    }
    scored_names = {case.sequence.name for case in cases}
    title, missing = selection.describe_coverage(scored_names)
    problems = selection.problems + failures
    if is_crowd:  # Most people never meet the start condition, which is no gap in the results.
        videos = ", ".join(dict.fromkeys(case.sequence.video for case in cases))
        people = "1 person" if len(cases) == 1 else f"{len(cases)} people"
        title, missing = f"{'Partial: ' * bool(problems)}{people} in {videos}", sorted(failed_names)
    attributes = {
        name: members & selection.otb_names & scored_names
        for name, members in OTB_ATTRIBUTES.items()
    }
    return Evaluation(
        title, runs, plan.protocol, selection.frame_stride, missing, problems, attributes
    )


def _run_jobs(
    jobs: list[_Job],
    output_directory: Path,
    job_count: int,
    process_group: ProcessGroup,
    observer: ProgressObserver,
) -> dict[Path, str]:
    """Run this rank's unfinished jobs, and return an error message by result path."""
    specs = list(dict.fromkeys(job.spec for job in jobs))
    longest_first = sorted(jobs, key=lambda job: -len(job.case.sequence.boxes))
    rank_jobs = longest_first[process_group.rank :: process_group.size]
    job_count = min(job_count, len(rank_jobs))
    _get_runner.cache_clear()  # A weights file may have changed since an earlier call.
    failures = {}
    with open_worker_pool(job_count, specs[0].threads) if job_count > 1 else nullcontext() as pool:
        configurations = list(_map_unordered(pool, _describe_configuration, specs))
        for spec, configuration in configurations if process_group.rank == 0 else ():
            observer.log_message(f"{spec.label} runs on {configuration['device']}")
            prepare_result_directory(
                output_directory / spec.label, configuration, observer.log_message
            )
        process_group.barrier()
        pending = [j for j in rank_jobs if not is_run_complete(j.result_path, j.input_digest)]
        if reused_count := len(rank_jobs) - len(pending):
            observer.log_message(f"Reusing {reused_count} of {len(rank_jobs)} runs")
        observer.start_task(sum(len(job.case.sequence.boxes) for job in pending))
        for job, failure in _map_unordered(pool, _run_job, pending):
            observer.advance_task(len(job.case.sequence.boxes))
            if failure:
                failures[job.result_path] = failure
    process_group.barrier()
    return failures


def _map_unordered(
    pool: Executor | None, function: Callable[[_Item], _Result], items: Sequence[_Item]
) -> Iterator[tuple[_Item, _Result]]:
    if pool is None:
        return ((item, function(item)) for item in items)
    futures = {pool.submit(function, item): item for item in items}
    return ((futures[future], future.result()) for future in as_completed(futures))


_get_runner = functools.cache(TrackerRunner)


def _describe_configuration(spec: TrackerSpec) -> dict[str, Any]:
    return _get_runner(spec).describe_configuration()


def _run_job(job: _Job) -> str | None:
    """Run one case and save its track. Returns an error message if its input is unusable."""
    recorder, frames = TrackRecorder(), job.case.make_recording().frames
    try:
        for step in replay_frames(frames, _get_runner(job.spec), job.case.initial_box):
            recorder.add_result(step.result, step.seconds)
    except InputError as error:
        return f"{job.case.sequence.name}: {error}"
    save_track(job.result_path, recorder.build_track(), job.case.sequence.origin, job.input_digest)
    return None
