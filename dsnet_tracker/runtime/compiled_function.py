"""A torch module as a function of numpy arrays, in the fastest runtime of a device."""

import threading
import weakref
from collections import abc
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from dsnet_tracker.runtime.devices import get_runtime_name
from dsnet_tracker.runtime.graph_cache import Graphs, load_graphs
from dsnet_tracker.runtime.onnx_session import OnnxFunction

if TYPE_CHECKING:
    from torch import Tensor, nn

ArrayFunction = abc.Callable[..., list[NDArray[Any]]]
_functions: "weakref.WeakValueDictionary[abc.Hashable, ArrayFunction]"
_functions = weakref.WeakValueDictionary()


def compile_function(
    name: str,
    key: str,
    build_module: abc.Callable[[], "nn.Module"],
    example_inputs: abc.Sequence[NDArray[Any]],
    device: str,
    threads: int,
) -> ArrayFunction:
    """Return a warm, thread-safe function that computes the outputs of a module.

    On a CPU it is an ONNX Runtime session, and a cached one does not import torch. On a GPU it is
    a CUDA graph. Calls with equal arguments share one function while it is referenced.

    Args:
        name: Appears in log messages and in the name of the cache file.
        key: Identifies the module's weights, such as the digest of their file.
        build_module: Returns the module, on the CPU. Its output is a tensor or a tuple of tensors.
        example_inputs: Arrays with the shapes and types of all later arguments.
        device: `cpu` or `cuda:N`.
        threads: The number of CPU threads.
    """
    key = f"{key} {[(array.shape, array.dtype.name) for array in example_inputs]}"
    eager = get_runtime_name() == "eager"
    function = _functions.get((name, key, device, threads, eager))
    if function is None:
        if device == "cpu" and not eager:
            graphs = load_graphs(name, key, lambda: _export_module(build_module(), example_inputs))
            function = _wrap_session(OnnxFunction(graphs["forward"], threads))
        else:
            function = _wrap_module(name, build_module(), example_inputs, device, threads)
        function(*example_inputs)
        _functions[name, key, device, threads, eager] = function
    return function


def _call_module(module: "nn.Module", tensors: abc.Iterable["Tensor"]) -> tuple["Tensor", ...]:
    outputs = module(*tensors)
    return outputs if isinstance(outputs, tuple) else (outputs,)


def _name_by_index(values: abc.Iterable[Any]) -> dict[str, Any]:
    return {f"tensor{index}": value for index, value in enumerate(values)}


def _export_module(module: "nn.Module", example_inputs: abc.Sequence[NDArray[Any]]) -> Graphs:
    import torch

    from dsnet_tracker.runtime.onnx_export import ExampleCall, export_functions

    def run_module(**inputs: "Tensor") -> dict[str, Any]:
        return {"result": _name_by_index(_call_module(module, inputs.values()))}

    inputs = _name_by_index(map(torch.tensor, example_inputs))
    return export_functions({"forward": ExampleCall(run_module, inputs)}, module)


def _wrap_session(session: OnnxFunction) -> ArrayFunction:
    return lambda *arrays: list(session(_name_by_index(arrays)).values())


def _wrap_module(
    name: str,
    module: "nn.Module",
    example_inputs: abc.Sequence[NDArray[Any]],
    device: str,
    threads: int,
) -> ArrayFunction:
    import torch

    from dsnet_tracker.runtime.cuda_graph import CapturedFunction
    from dsnet_tracker.runtime.torch_execution import HostBuffer, limit_threads, synchronize

    torch_device, lock = torch.device(device), threading.Lock()
    module = module.to(torch_device).eval().requires_grad_(False)
    inputs = [HostBuffer(torch.tensor(array), torch_device) for array in example_inputs]

    def compute_outputs() -> tuple["Tensor", ...]:
        return _call_module(module, (buffer.upload() for buffer in inputs))

    outputs = [HostBuffer(tensor, torch_device) for tensor in compute_outputs()]

    def fill_outputs() -> None:
        for buffer, tensor in zip(outputs, compute_outputs(), strict=True):
            buffer.download(tensor)

    capture = torch_device.type == "cuda" and get_runtime_name() != "eager"
    launch = CapturedFunction(name, fill_outputs, torch_device, capture)

    def run_function(*arrays: NDArray[Any]) -> list[NDArray[Any]]:
        with lock, limit_threads(torch_device, threads):
            for buffer, array in zip(inputs, arrays, strict=True):
                buffer.array[...] = array
            launch()
            synchronize(torch_device)
            return [buffer.array.copy() for buffer in outputs]

    return run_function
