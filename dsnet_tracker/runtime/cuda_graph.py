"""Capturing a function as a CUDA graph, which launches all of its kernels in one call."""

import functools
import gc
import logging
import threading
from collections import abc
from typing import Any, Generic, TypeVar

import torch

from dsnet_tracker.runtime.torch_execution import disable_tf32

_logger = logging.getLogger(__name__)
_WARM_UP_RUNS = 2
_capture_lock = threading.Lock()
ResultT = TypeVar("ResultT")


class CapturedFunction(Generic[ResultT]):
    """A function without arguments that reads static buffers. It is not thread-safe.

    With `capture` false, or after a failed capture, it runs eagerly.
    """

    def __init__(
        self, name: str, function: abc.Callable[[], ResultT], device: torch.device, capture: bool
    ) -> None:
        self._function, self._device = function, device
        self._graph: torch.cuda.CUDAGraph | None = None
        if capture:
            try:
                with _capture_lock, disable_tf32(device):
                    self._graph, self._result = _capture_graph(function, device)
            except RuntimeError as error:
                _logger.warning(
                    "cannot capture %s as a CUDA graph; running eagerly: %s", name, error
                )

    @property
    def is_captured(self) -> bool:
        """Whether calls replay a graph, and therefore overwrite the previous result."""
        return self._graph is not None

    def __call__(self) -> ResultT:
        """Enqueue the function on the current stream, without waiting for it."""
        if self._graph is None:
            with disable_tf32(self._device):
                return self._function()
        self._graph.replay()
        return self._result


@functools.cache
def _get_stream(device: torch.device, index: int) -> torch.cuda.Stream:
    """Return a stream that all captures share, since cuBLAS keeps a workspace for each stream."""
    return torch.cuda.Stream(device)


def _capture_graph(
    function: abc.Callable[[], ResultT], device: torch.device
) -> tuple[torch.cuda.CUDAGraph, ResultT]:
    graph, stream = torch.cuda.CUDAGraph(), _get_stream(device, 0)
    stream.wait_stream(torch.cuda.current_stream(device))
    with torch.cuda.device(device), torch.cuda.stream(stream):
        for _ in range(_WARM_UP_RUNS):  # cuDNN and cuBLAS cannot initialize during a capture.
            function()
        # Collecting an unused graph during the capture would invalidate the capture.
        was_gc_enabled = gc.isenabled()
        gc.disable()
        try:
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                result = function()
        finally:
            if was_gc_enabled:
                gc.enable()
        graph.replay()  # The first replay uploads the graph.
        stream.synchronize()
    return graph, result


def run_concurrently(
    functions: abc.Sequence[abc.Callable[[], Any]], device: torch.device
) -> list[Any]:
    """Return the results of independent functions. A graph captures them as parallel branches."""
    if device.type != "cuda" or not torch.cuda.is_current_stream_capturing():
        return [function() for function in functions]
    main_stream = torch.cuda.current_stream(device)
    side_streams = [_get_stream(device, index) for index in range(1, len(functions))]
    for stream in side_streams:
        stream.wait_stream(main_stream)
    results = []
    for function, stream in zip(functions, [main_stream, *side_streams], strict=True):
        with torch.cuda.stream(stream):
            results.append(function())
    for stream in side_streams:
        main_stream.wait_stream(stream)
    return results
