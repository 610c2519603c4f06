"""Running a tracking step in torch: as CUDA graphs on a GPU, or eagerly as the reference."""

import threading
from collections import abc

import numpy as np
import torch
from torch import Tensor

from dsnet_tracker.runtime.devices import RuntimeName
from dsnet_tracker.runtime.record_layout import RecordLayout
from dsnet_tracker.runtime.torch_execution import disable_tf32, limit_threads
from dsnet_tracker.trackers.step.batched_step import BatchedStep, RowResult, StepRow
from dsnet_tracker.trackers.step.records import StepRequest, StepResult, TrainingCrop
from dsnet_tracker.trackers.step.tracking_step import TrackingStep

BATCH_SIZES = (1, 2, 4, 8)
"""Each has a graph. A frame uses the smallest that holds its crops, or several launches."""


class TorchStepRunner:
    """A thread-safe `StepRunner`. States and samples are packed vectors on the device.

    Args:
        step: The module, which is moved to `device`.
        device: `cpu` or `cuda:N`.
        threads: The number of CPU threads.
        runtime: Unless it is `eager`, CUDA graphs. All are captured here, none while tracking.
    """

    @torch.no_grad()
    def __init__(self, step: TrackingStep, device: str, threads: int, runtime: RuntimeName) -> None:
        self._device, self._threads, self._lock = torch.device(device), threads, threading.Lock()
        self._step = step.to(self._device)
        with limit_threads(self._device, threads), torch.inference_mode(False):
            example = step.make_example(self._device)
            self._state_layout = RecordLayout(example.state)
            self.batched_steps = {
                size: BatchedStep(
                    step, example, size, runtime != "eager", runtime == "fused" and size == 1
                )
                for size in BATCH_SIZES
            }

    @torch.no_grad()
    def initialize(self, training_crops: abc.Sequence[TrainingCrop]) -> Tensor:
        crops = torch.from_numpy(np.stack([crop.pixels for crop in training_crops]))
        boxes = torch.tensor([crop.box for crop in training_crops], dtype=torch.float32)
        with self._lock, limit_threads(self._device, self._threads), disable_tf32(self._device):
            features = self._step.feature_extractor(crops.to(self._device))
            state = self._step.initialize(features, boxes.to(self._device))
            return self._state_layout.pack(state)[0]

    def run_step(self, requests: abc.Sequence[StepRequest]) -> list[StepResult]:
        # Each crop of a target is a row, and each of these rows applies the target's update.
        rows = []
        for state, update, crops, queries in requests:
            own_rows = [StepRow(state, update, *pair) for pair in zip(crops, queries, strict=True)]
            rows += own_rows or [StepRow(state, update)]
        row_results, results = iter(self._run_rows(rows)), []
        for request in requests:
            own = [next(row_results) for _ in range(max(len(request.crops), 1))]
            measured = own[: len(request.crops)]
            measurements = [row.measurement for row in measured]
            results.append(
                StepResult(own[0].state, measurements, [row.samples for row in measured])
            )
        return results

    def _run_rows(self, rows: list[StepRow]) -> list[RowResult]:
        results = []
        with self._lock, limit_threads(self._device, self._threads):
            for start in range(0, len(rows), BATCH_SIZES[-1]):
                batch = rows[start : start + BATCH_SIZES[-1]]
                size = next(size for size in BATCH_SIZES if size >= len(batch))
                results += self.batched_steps[size].run_rows(batch)
        return results
