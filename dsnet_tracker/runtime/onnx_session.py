"""Running an exported function in ONNX Runtime. This module does not import torch."""

import os
from collections import abc
from typing import Any

from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
"""The leaves of a record by dotted name."""
NAME_SEPARATOR = ":"
"""Separates a prefix that makes a name unique in the exported model from the name itself."""


class OnnxFunction:
    """A function from named arrays to newly allocated named arrays. It is thread-safe."""

    def __init__(self, graph: bytes, threads: int) -> None:
        # Otherwise ONNX Runtime stores a device identifier in the home directory and sends reports.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # Each session has its own thread pool; an idle one must not spin while another runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs, self._outputs = (
            {value.name: value.name.rpartition(NAME_SEPARATOR)[2] for value in values}
            for values in (self._session.get_inputs(), self._session.get_outputs())
        )

    def __call__(self, arrays: abc.Mapping[str, NDArray[Any]]) -> Arrays:
        """Run the graph on the entries of `arrays` that it has inputs for."""
        inputs = {graph_name: arrays[name] for graph_name, name in self._inputs.items()}
        outputs = self._session.run(list(self._outputs), inputs)
        return dict(zip(self._outputs.values(), outputs, strict=True))
