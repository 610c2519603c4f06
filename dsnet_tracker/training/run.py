"""A whole run: from datasets and settings to a directory with a model and its validation."""

import ctypes
import os
import platform
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import torch

import dsnet_tracker
from dsnet_tracker.core.errors import InputError, SettingsError
from dsnet_tracker.core.progress import ProgressObserver
from dsnet_tracker.core.workers import ProcessGroup, join_process_group
from dsnet_tracker.models.model import Model
from dsnet_tracker.runtime.devices import select_device
from dsnet_tracker.training.corpus import Corpus, read_corpus
from dsnet_tracker.training.loop import Trainer
from dsnet_tracker.training.run_directory import RunDirectory
from dsnet_tracker.training.settings import TrainSettings
from dsnet_tracker.training.validation import select_validation_videos, track_videos

ObserverFactory = Callable[[str], AbstractContextManager[ProgressObserver]]
"""Opens a progress observer for the stage of this title."""

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_MAX_DEFAULT_WORKER_COUNT = 32


class TrainingResult(NamedTuple):
    """The outputs of a finished run."""

    directory: RunDirectory
    frame_errors: list[str]
    """One message for each frame that could not be read."""
    scores: dict[str, Any] | None
    """The summary of tracking the validation videos, if any were tracked."""


def _open_null_observer(title: str) -> AbstractContextManager[ProgressObserver]:
    return nullcontext(ProgressObserver())


def train(
    datasets: Sequence[Path],
    output_directory: Path,
    settings: TrainSettings,
    device_name: str = "auto",
    thread_count: int = 1,
    worker_count: int | None = None,
    open_observer: ObserverFactory = _open_null_observer,
    weights: Path | None = None,
) -> TrainingResult | None:
    """Start or resume a run. Of torchrun's processes, only rank 0 returns a result.

    Args:
        datasets: Directories of annotated videos or stills.
        output_directory: A new or empty directory, or that of the run to resume.
        settings: The recipe. If `network` is at its default, `weights` determines it.
        device_name: `auto`, `cpu`, `cuda` or `cuda:N`.
        thread_count: CPU threads for the network.
        worker_count: Threads that decode frames. None: one for each remaining core.
        open_observer: Receives the progress.
        weights: A model file to start from, instead of the pretrained backbone.
    """
    directory = RunDirectory(output_directory)
    initial_model = Model.load(weights) if weights else None
    if initial_model:
        if settings.network not in (initial_model.settings, TrainSettings().network):
            raise SettingsError(
                f"{weights} has {initial_model.settings}: set 'network' to that, or omit it"
            )
        settings = settings.model_copy(update={"network": initial_model.settings})
    with join_process_group() as group:
        device = _select_rank_device(device_name, group)
        if worker_count is None:
            worker_count = get_default_worker_count(thread_count)
        skipped_videos: list[InputError] = []
        corpora = read_corpus(datasets, settings, skipped_videos.append)
        make_trainer = partial(
            Trainer,
            settings,
            corpora,
            directory.checkpoint,
            device,
            worker_count=worker_count,
            initial_model=initial_model,
        )
        if group.rank:
            with _configure_process(device, thread_count, worker_count) as executor:
                for _ in make_trainer(executor).run_steps():
                    pass
            return None
        with directory.acquire_lock():
            with (
                _configure_process(device, thread_count, worker_count) as executor,
                open_observer("Training") as observer,
            ):
                for error in skipped_videos:
                    observer.log_message(f"warning: a video is skipped: {error}")
                trainer = make_trainer(executor)
                provenance = _get_provenance(trainer, datasets)
                training_names, validation_names = map(_list_video_names, corpora)
                record = provenance | {
                    "left_out": [str(error) for error in skipped_videos],
                    "split": {"training": training_names, "validation": validation_names},
                }
                _run_with_progress(trainer, directory, record, observer)
                trainer.model.save(directory.model, provenance)
            with open_observer("Tracking") as observer:
                scores = _track_validation_split(
                    trainer, corpora[1], directory, thread_count, observer
                )
            return TrainingResult(directory, trainer.progress.damaged, scores)


def get_default_worker_count(thread_count: int) -> int:
    """This process's share of the machine's cores, minus the network's threads; at least 1."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    cores_per_rank = (cores or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return min(max(cores_per_rank - thread_count, 1), _MAX_DEFAULT_WORKER_COUNT)


def _select_rank_device(name: str, group: ProcessGroup) -> torch.device:
    if group.gpu is not None and name in ("auto", "cuda"):
        name = f"cuda:{os.environ['LOCAL_RANK']}"  # NCCL allows no two processes on one GPU.
    device = select_device(name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


@contextmanager
def _configure_process(
    device: torch.device, thread_count: int, worker_count: int
) -> Iterator[Executor]:
    """Set the process's numeric and allocator options, and yield the decoding threads."""
    torch.set_num_threads(thread_count)
    cv2.setNumThreads(1)
    if platform.libc_ver()[0] == "glibc":  # Keep freed tensors' pages for the next step.
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 256 << 20)
    torch.set_flush_denormal(True)  # Denormal gradients slow a CPU down many times over.
    matmul_precision = torch.get_float32_matmul_precision()
    if device.type == "cuda":
        torch.set_float32_matmul_precision("high")
    executor = ThreadPoolExecutor(max(worker_count, 1), "decode")
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)
        torch.set_float32_matmul_precision(matmul_precision)
        torch.set_flush_denormal(False)


def _get_provenance(trainer: Trainer, datasets: Sequence[Path]) -> dict[str, Any]:
    """How the model was trained. It is stored in the model file, and so holds no paths."""
    return {
        "dsnet_tracker": dsnet_tracker.__version__,
        "torch": str(torch.__version__),
        "device": trainer.device.type,
        "bfloat16": trainer.uses_bfloat16,
        "backbone": trainer.model.dsnet.backbone.repository,
        "datasets": [os.path.basename(os.path.abspath(path)) for path in datasets],
    } | trainer.run_identity


def _list_video_names(corpus: Corpus | None) -> list[str]:
    datasets = corpus.datasets if corpus else []
    return sorted({sequence.video for dataset in datasets for sequence in dataset})


def _run_with_progress(
    trainer: Trainer, directory: RunDirectory, record: dict[str, Any], observer: ProgressObserver
) -> None:
    """Train to the last step, and report every validation."""
    step_count, first_step = trainer.settings.steps, trainer.progress.step
    training_count, validation_count = map(len, record["split"].values())
    observer.log_message(
        f"Training on {trainer.device} with {training_count} videos and stills; "
        f"{validation_count} in the validation split"
    )
    if first_step:
        observer.log_message(f"Resuming after step {first_step} of {step_count}")
    directory.write_progress(record, trainer.progress)
    observer.start_task(step_count)
    observer.advance_task(first_step)
    for progress in trainer.run_steps():
        observer.advance_task(1)
        if progress.curves and (row := progress.curves[-1])["step"] == progress.step:
            directory.write_progress(record, progress)
            message = f"Step {progress.step} of {step_count}: loss {row['train_loss']:.3f}"
            if "validation_loss" in row:
                message += f", validation {row['validation_loss']:.3f}"
            observer.log_message(message)


def _track_validation_split(
    trainer: Trainer,
    corpus: Corpus | None,
    directory: RunDirectory,
    thread_count: int,
    observer: ProgressObserver,
) -> dict[str, Any] | None:
    videos = select_validation_videos(corpus, trainer.settings.tracked_videos)
    if not videos:
        return None
    try:
        scores = track_videos(
            videos,
            directory.model,
            str(trainer.device),
            thread_count,
            directory.validation,
            observer,
        )
    except InputError as error:
        observer.log_message(f"warning: no validation video could be tracked: {error}")
        return None
    for problem in scores["problems"]:
        observer.log_message(f"warning: not tracked: {problem}")
    return scores
