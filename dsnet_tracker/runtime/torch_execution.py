"""Transfers, synchronization, precision and thread limits for code that runs in torch."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import torch
from torch import Tensor


class HostBuffer:
    """Host memory for transfers to or from `device`; pinned, so that a CUDA graph can use it."""

    def __init__(self, initial: Tensor, device: torch.device) -> None:
        self._device = device
        with torch.inference_mode(False):
            pinned = device.type == "cuda"
            self._tensor = torch.empty(initial.shape, dtype=initial.dtype, pin_memory=pinned)
            self.array = self._tensor.copy_(initial).numpy()

    def upload(self) -> Tensor:
        """Enqueue a copy of `array` to the device, and return that copy."""
        return self._tensor.to(self._device, non_blocking=True, copy=True)

    def download(self, tensor: Tensor) -> None:
        """Enqueue a copy of `tensor` into `array`, which is valid after `synchronize`."""
        self._tensor.copy_(tensor, non_blocking=True)


def synchronize(device: torch.device) -> None:
    """Wait for the work on the current stream of `device`."""
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()


@contextmanager
def disable_tf32(device: torch.device) -> Iterator[None]:
    """Make cuDNN convolve in float32. Its default, TF32, has the mantissa of half precision."""
    with ExitStack() as stack:
        if device.type == "cuda":
            # This raises if the process has set `fp32_precision`, which then applies.
            with suppress(RuntimeError):
                stack.enter_context(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
        yield


@contextmanager
def limit_threads(device: torch.device, threads: int) -> Iterator[None]:
    """Set torch's thread count for a block that runs on a CPU, and restore it afterwards."""
    previous = torch.get_num_threads()
    if device.type != "cpu" or previous == threads:
        yield
        return
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(previous)
