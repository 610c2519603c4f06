"""Fusing the GPU kernels of a function of tensor records with `torch.compile`."""

import logging
from collections import abc
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.proxy_tensor import make_fx

from dsnet_tracker.runtime.records import flatten_record, map_record, replace_leaves

_logger = logging.getLogger(__name__)


class FusedFunction:
    """A pure function for arguments of fixed shapes, compiled in its first call.

    If the compilation fails, as it does without Triton or a C compiler, the kernels stay separate.
    """

    def __init__(self, function: abc.Callable[..., Any]) -> None:
        self._function = function
        self._compiled: abc.Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        inputs = {str(index): argument for index, argument in enumerate(arguments)}
        if self._compiled is None:
            self._compiled = self._compile(inputs)
        outputs = self._compiled(*flatten_record(inputs).values())
        return replace_leaves(self._output_structure, outputs)

    def _compile(self, inputs: dict[str, Any]) -> abc.Callable[..., Any]:
        leaves, structure = flatten_record(inputs), map_record(lambda _: 0, inputs)

        def call_flat(*tensors: Tensor) -> dict[str, Tensor]:
            arguments = replace_leaves(structure, dict(zip(leaves, tensors, strict=True)))
            result = self._function(*arguments.values())
            self._output_structure = map_record(lambda _: 0, result)
            return flatten_record(result)

        try:
            # Tracing first gives each function its own code object, and so its own compiler cache.
            compiled = torch.compile(make_fx(call_flat)(*leaves.values()), dynamic=False)
            compiled(*leaves.values())
        except RuntimeError as error:
            _logger.warning("cannot fuse GPU kernels; running them separately: %s", error)
            return call_flat
        return compiled
