"""A training step as one CUDA graph, which replaces thousands of kernel launches by one."""

import logging
from collections.abc import Callable

import torch

from dsnet_tracker.training.loader import PairBatch
from dsnet_tracker.training.losses import Metrics

_logger = logging.getLogger(__name__)
_EAGER_STEP_COUNT = 3
"""Steps before the capture, in which cuDNN selects kernels and the optimiser creates its state."""


class CapturedStep:
    """Calls `run_step` eagerly a few times, then replays its capture with each new batch."""

    def __init__(self, run_step: Callable[[PairBatch], Metrics]) -> None:
        self._run_step, self._stream = run_step, torch.cuda.Stream()
        self._step_count = 0
        self._capture: tuple[torch.cuda.CUDAGraph, PairBatch, Metrics] | None = None

    def __call__(self, batch: PairBatch) -> Metrics:
        """The step's metrics, which the next call overwrites."""
        if self._step_count == _EAGER_STEP_COUNT:
            self._capture_graph(batch)
        self._step_count += 1
        if self._capture is None:
            # Autograd binds a parameter to the stream of its first backward pass.
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                metrics = self._run_step(batch)
            self._stream.synchronize()
            return metrics
        graph, inputs, metrics = self._capture
        for buffer, tensor in zip(inputs, batch, strict=True):
            buffer.copy_(tensor)
        graph.replay()
        return metrics

    def _capture_graph(self, batch: PairBatch) -> None:
        """A capture executes no kernel, so a failed one leaves weights and optimiser unchanged."""
        graph, inputs = torch.cuda.CUDAGraph(), PairBatch(*(each.clone() for each in batch))
        generator = torch.cuda.default_generators[batch.crops.device.index]
        generator_state, previous_stream = generator.clone_state(), torch.cuda.current_stream()
        try:
            with torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"):
                metrics = self._run_step(inputs)
        except RuntimeError as error:
            # torch leaves the generator in capture mode, and the capture's stream current.
            generator.graphsafe_set_state(generator_state)
            torch.cuda.set_stream(previous_stream)
            _logger.warning("cannot capture the step as a CUDA graph; running eagerly: %s", error)
        else:
            self._capture = graph, inputs, metrics
