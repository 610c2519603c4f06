"""Selecting the compute device and the runtime. Torch is imported only to query a GPU."""

import ctypes
import os
import re
from typing import TYPE_CHECKING, Literal, cast, get_args

from dsnet_tracker.core.errors import DeviceError, SettingsError

if TYPE_CHECKING:
    import torch

RUNTIME_VARIABLE = "DSNET_TRACKER_RUNTIME"
RuntimeName = Literal["compiled", "fused", "eager"]
"""ONNX Runtime or CUDA graphs; the same with fused GPU kernels; or the reference in eager torch."""


def resolve_device_name(name: str) -> str:
    """Return `cpu` or `cuda:N` for `auto`, `cpu`, `cuda` or `cuda:N`, or raise `DeviceError`."""
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,2})?", str(name)):
        raise DeviceError(f"unknown device '{name}': choose auto, cpu, cuda or cuda:N")
    if name == "cpu" or (name == "auto" and not _has_cuda_driver()):
        return "cpu"
    import torch

    if not torch.cuda.is_available():
        if name == "auto":
            return "cpu"
        reason = "finds no CUDA GPU" if torch.version.cuda else "was built without CUDA"
        raise DeviceError(f"device '{name}' was requested, but torch {torch.__version__} {reason}")
    index = int(name.partition(":")[2] or 0)
    if index >= torch.cuda.device_count():
        raise DeviceError(f"there is no '{name}': torch finds {torch.cuda.device_count()} GPUs")
    return f"cuda:{index}"


def select_device(name: str) -> "torch.device":
    """Return `resolve_device_name(name)` as a torch device."""
    import torch

    return torch.device(resolve_device_name(name))


def get_runtime_name() -> RuntimeName:
    """Return the runtime that the environment selects, or raise `SettingsError`."""
    value = os.environ.get(RUNTIME_VARIABLE) or "compiled"
    if value not in get_args(RuntimeName):
        raise SettingsError(f"{RUNTIME_VARIABLE} is '{value}'; expected compiled, fused or eager")
    return cast(RuntimeName, value)


def _has_cuda_driver() -> bool:
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True
