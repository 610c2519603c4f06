"""The training loop, in a single process or in one of torchrun's."""

import json
import math
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed, nn

from dsnet_tracker.core.errors import ModelError
from dsnet_tracker.models.model import Model
from dsnet_tracker.runtime.devices import get_runtime_name
from dsnet_tracker.training.augment import augment_batch
from dsnet_tracker.training.checkpoints import TrainingProgress, load_checkpoint, save_checkpoint
from dsnet_tracker.training.corpus import Corpus
from dsnet_tracker.training.cuda_graph import CapturedStep
from dsnet_tracker.training.distillation import Teacher
from dsnet_tracker.training.frame_cache import FrameCache, estimate_cache_bytes
from dsnet_tracker.training.initialization import initialize_model
from dsnet_tracker.training.loader import BatchLoader, PairBatch
from dsnet_tracker.training.losses import Metrics, Objective
from dsnet_tracker.training.optimizers import make_optimizer, set_learning_rate
from dsnet_tracker.training.samples import PairSampler
from dsnet_tracker.training.settings import TrainSettings

_INITIALIZATION_STREAM, _VALIDATION_STREAM, _FIRST_RANK_STREAM = range(3)
_INITIALIZATION_BATCH_COUNT, _INITIALIZATION_PAIR_COUNT = 8, 64
"""The initial model is fitted to this many batches or this many pairs, whichever is less."""
_MAX_CACHE_FRACTION = 0.35
"""Of the GPU's free memory. Building the frame cache takes twice its size."""
_MAX_GRADIENT_NORM = 5.0


class Trainer:
    """A run's model and optimiser, newly initialised or restored from its checkpoint.

    Rank 0 starts a run by writing its checkpoint. The other ranks load that, which verifies that
    they have the same settings and data.
    """

    def __init__(
        self,
        settings: TrainSettings,
        corpora: tuple[Corpus, Corpus | None],
        checkpoint_path: Path,
        device: torch.device,
        executor: Executor,
        worker_count: int,
        initial_model: Model | None = None,
    ) -> None:
        """`executor` decodes frames; `initial_model` replaces the pretrained initialisation."""
        self.settings, self.checkpoint_path, self.device = settings, checkpoint_path, device
        self._executor = executor
        training, validation = corpora
        make_loader = partial(
            BatchLoader, device=device, executor=executor, prefetch_count=worker_count
        )
        self._loader = make_loader(PairSampler(training, settings))
        self._validation_loader = validation and make_loader(PairSampler(validation, settings))
        self.is_distributed = distributed.is_initialized()
        self.rank = distributed.get_rank() if self.is_distributed else 0
        self.run_identity = {
            "settings": settings.model_dump(mode="json"),
            "data": training.compute_digest(),
            "start": initial_model.compute_digest() if initial_model else None,
            "processes": distributed.get_world_size() if self.is_distributed else 1,
        }
        precision = settings.mixed_precision
        self.uses_bfloat16 = precision == "on" or (precision == "auto" and _has_bfloat16(device))
        has_teacher = settings.loss.distillation and not settings.loss.box_head_only
        self._teacher = Teacher().to(device) if has_teacher and settings.steps else None
        torch.manual_seed(settings.seed)
        self.model = Model(settings.network)
        self.objective = Objective(self.model, settings.loss, settings.samples.symmetric).to(device)
        is_new_run = self.rank == 0 and not checkpoint_path.exists()
        if initial_model:
            self.model.load_state_dict(initial_model.state_dict())
        elif is_new_run:
            batch_count = math.ceil(_INITIALIZATION_PAIR_COUNT / settings.batch)
            batches = make_loader(self._loader.sampler).iterate_batches(
                _INITIALIZATION_STREAM, range(min(batch_count, _INITIALIZATION_BATCH_COUNT))
            )
            crops = torch.cat([batch.crops for batch in batches])
            initialize_model(self.model, crops.permute(0, 3, 1, 2))
        self.objective.to(memory_format=torch.channels_last)
        self.optimizer = make_optimizer(self.objective, settings.optimizer)
        self.progress = TrainingProgress()
        if is_new_run:
            self._save_checkpoint()
        if self.is_distributed:
            distributed.barrier()
        if not is_new_run:
            self.progress = load_checkpoint(
                checkpoint_path, self.run_identity, self.objective, self.optimizer
            )

    def run_steps(self) -> Iterator[TrainingProgress]:
        """Train to the last step, and yield after each."""
        settings, progress = self.settings, self.progress
        module: nn.Module = self.objective
        is_cuda = self.device.type == "cuda"
        if self.is_distributed:
            group = distributed.new_group(backend="nccl") if is_cuda else None
            module = nn.parallel.DistributedDataParallel(module, process_group=group)
        run_step: Callable[[PairBatch], Metrics] = partial(self._run_step, module)
        if is_cuda and progress.step < settings.steps:
            self._cache_frames()
            if not self.is_distributed and get_runtime_name() != "eager":
                run_step = CapturedStep(run_step)
        stream = _FIRST_RANK_STREAM + self.rank
        recent_values: list[Tensor] = []
        for batch in self._loader.iterate_batches(stream, range(progress.step, settings.steps)):
            self._seed_augmentation(stream, progress.step)
            set_learning_rate(self.optimizer, progress.step, settings.steps)
            metrics = run_step(batch)
            recent_values.append(torch.stack(list(metrics.values())))
            progress.step += 1
            if progress.step % settings.checkpoint_every == 0 or progress.step == settings.steps:
                self._record_progress(list(metrics), recent_values)
                recent_values = []
            yield progress

    def _cache_frames(self) -> None:
        """Keep the training frames on the GPU, if they fit."""
        sampler, free_bytes = self._loader.sampler, torch.cuda.mem_get_info(self.device)[0]
        if estimate_cache_bytes(sampler, self._executor) < _MAX_CACHE_FRACTION * free_bytes:
            self._loader.cache = FrameCache(sampler, self.device, self._executor)
            torch.cuda.empty_cache()

    def _seed_augmentation(self, stream: int, index: int) -> None:
        entropy = np.random.SeedSequence([self.settings.seed, stream, index])
        seed_generator = torch.default_generator.manual_seed
        if self.device.type == "cuda":
            seed_generator = torch.cuda.default_generators[self.device.index].manual_seed
        seed_generator(int(entropy.generate_state(1)[0]))

    def _compute_metrics(self, module: nn.Module, pairs: PairBatch) -> Metrics:
        batch = augment_batch(pairs, self.settings.augment)
        # A CUDA graph cannot use autocast's cache of weights.
        with torch.autocast(self.device.type, torch.bfloat16, self.uses_bfloat16, False):
            teacher_maps = self._teacher and self._teacher(batch.crops, self.settings.batch)
            metrics: Metrics = module(batch, teacher_maps)
        return metrics

    def _run_step(self, module: nn.Module, batch: PairBatch) -> Metrics:
        self.optimizer.zero_grad()
        metrics = self._compute_metrics(module, batch)
        metrics["loss"].backward()
        nn.utils.clip_grad_norm_(self.objective.parameters(), _MAX_GRADIENT_NORM, foreach=True)
        self.optimizer.step()
        return {name: value.detach() for name, value in metrics.items()}

    @torch.no_grad()
    def _record_progress(self, names: list[str], recent_values: list[Tensor]) -> None:
        """Validate, append a row to the curves and save the checkpoint."""
        row = {"step": self.progress.step} | _average_metrics("train", names, recent_values)
        if not math.isfinite(row["train_loss"]):
            raise ModelError(
                f"training diverged by step {row['step']}: restart with a lower 'optimizer.rate'"
            )
        frame_errors = self._loader.frame_errors.union(self.progress.damaged)
        if self._validation_loader and self.rank == 0:
            indices, values = range(self.settings.validation_batches), []
            batches = self._validation_loader.iterate_batches(_VALIDATION_STREAM, indices)
            for index, batch in enumerate(batches):
                self._seed_augmentation(_VALIDATION_STREAM, index)
                metrics = self._compute_metrics(self.objective, batch)
                values.append(torch.stack(list(metrics.values())))
            row |= _average_metrics("validation", names, values)
            frame_errors |= self._validation_loader.frame_errors
        if self.is_distributed:
            frame_errors.update(_gather_strings(sorted(frame_errors)))
        self.progress.curves.append(row)
        self.progress.damaged = sorted(frame_errors)
        if self.rank == 0:
            self._save_checkpoint()

    def _save_checkpoint(self) -> None:
        save_checkpoint(
            self.checkpoint_path, self.run_identity, self.progress, self.objective, self.optimizer
        )


def _gather_strings(strings: list[str]) -> list[str]:
    """Every rank's strings. They are sent as JSON, because `all_gather_object` unpickles."""
    text = json.dumps(strings).encode()
    length = torch.tensor(len(text))
    distributed.all_reduce(length, distributed.ReduceOp.MAX)
    local = torch.frombuffer(bytearray(text.ljust(int(length))), dtype=torch.uint8)
    texts = [torch.empty_like(local) for _ in range(distributed.get_world_size())]
    distributed.all_gather(texts, local)
    return [string for each in texts for string in json.loads(each.numpy().tobytes())]


def _average_metrics(prefix: str, names: list[str], values: list[Tensor]) -> dict[str, float]:
    means = torch.stack(values).mean(0).tolist()
    return {f"{prefix}_{name}": mean for name, mean in zip(names, means, strict=True)}


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    # torch has no public name for this, and older releases none at all.
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)())
