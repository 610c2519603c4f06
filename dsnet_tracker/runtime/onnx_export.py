"""Exporting pure functions of tensor records to ONNX, through `torch.export`."""

import math
import threading
from collections import abc
from typing import Any, NamedTuple

import onnx.utils
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from dsnet_tracker.runtime.graph_cache import Graphs
from dsnet_tracker.runtime.onnx_session import NAME_SEPARATOR
from dsnet_tracker.runtime.records import flatten_record, map_record, replace_leaves

_OPSET_VERSION = 18
_export_lock = threading.Lock()
"""The exporter changes global state of torch."""


class ExampleCall(NamedTuple):
    """A function that neither branches on the values of its inputs nor modifies them."""

    function: abc.Callable[..., dict[str, Any]]
    """Takes records of tensors as keyword arguments, and returns records by name."""
    inputs: dict[str, Any]
    """Keyword arguments that fix the shapes of the graph."""


def export_functions(calls: abc.Mapping[str, ExampleCall], owner: nn.Module) -> Graphs:
    """Return one ONNX graph for each of `calls`, for `OnnxFunction`.

    A graph's inputs and outputs have the dotted names of the records' leaves. Unused inputs are
    omitted, as are outputs that equal the input of the same name. `owner` holds the parameters and
    buffers that the functions use.
    """
    # Each call of the exporter has a fixed cost of a second, so all functions share one.
    with _export_lock, torch.inference_mode(False), torch.no_grad():
        module = _CombinedFunctions(calls, owner).eval()
        inputs = _name_inputs({name: call.inputs for name, call in calls.items()})
        # The exporter would merge two inputs that are the same tensor.
        tensors = tuple(
            each.clone(memory_format=torch.contiguous_format) for each in inputs.values()
        )
        output_names = list(module.compute_outputs(*tensors))
        program = torch.onnx.export(
            torch.export.export(module, tensors, strict=False),
            input_names=list(inputs),
            output_names=output_names,
            opset_version=_OPSET_VERSION,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # Stack traces, with the paths of the installation.
    input_names = [str(value.name) for value in program.model.graph.inputs if value.uses()]
    extractor = onnx.utils.Extractor(program.model_proto)

    def select_names(names: list[str], graph_name: str) -> list[str]:
        return [name for name in names if name.startswith(graph_name + NAME_SEPARATOR)]

    return {
        name: extractor.extract_model(
            select_names(input_names, name), select_names(output_names, name)
        ).SerializeToString()
        for name in calls
    }


def _name_inputs(inputs_by_graph: abc.Mapping[str, Any]) -> dict[str, Any]:
    return {
        NAME_SEPARATOR.join([graph_name, "input", name]): leaf
        for graph_name, inputs in inputs_by_graph.items()
        for name, leaf in flatten_record(inputs).items()
    }


class _CombinedFunctions(nn.Module):
    """Independent functions as one module with positional inputs and outputs."""

    def __init__(self, calls: abc.Mapping[str, ExampleCall], owner: nn.Module) -> None:
        super().__init__()
        self.owner = owner
        self.calls = {
            name: call._replace(inputs=map_record(lambda _: 0, call.inputs))
            for name, call in calls.items()
        }

    def compute_outputs(self, *tensors: Tensor) -> dict[str, Tensor]:
        remaining, outputs = iter(tensors), {}
        for graph_name, (function, structure) in self.calls.items():
            inputs = {name: next(remaining) for name in flatten_record(structure)}
            with _FasterOperators():
                results = function(**replace_leaves(structure, inputs))
            for name, tensor in flatten_record(results).items():
                if tensor is not inputs.get(name):
                    outputs[NAME_SEPARATOR.join([graph_name, "output", name])] = tensor
        return outputs

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.compute_outputs(*tensors).values())


class _FasterOperators(TorchFunctionMode):
    """Replaces operators that are slow in ONNX Runtime by equivalent ones."""

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is torch.lerp and not kwargs:  # The exporter's version has two more passes.
            start, end, weight = args
            return start + weight * (end - start)
        is_reduction = function in (Tensor.sum, Tensor.mean) and kwargs.keys() <= {"keepdim"}
        if is_reduction and len(args) == 2 and isinstance(args[1], int):
            tensor, dim = args[0], args[1] % args[0].ndim
            count, trailing = tensor.shape[dim], tensor.shape[dim + 1 :]
            # A reduction over the outermost axis is not vectorized; a matrix product is.
            if tensor.is_floating_point() and trailing and math.prod(tensor.shape[:dim]) == 1:
                shape = (1,) * (dim + kwargs.get("keepdim", False)) + trailing
                if count > 1:
                    weights = tensor.new_full(
                        (1, count), 1 if function is Tensor.sum else 1 / count
                    )
                    tensor = weights @ tensor.reshape(count, -1)
                return tensor.reshape(shape)
        return function(*args, **kwargs)
