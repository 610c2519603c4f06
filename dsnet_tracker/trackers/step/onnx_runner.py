"""Running a tracking step in ONNX Runtime. With cached graphs this does not import torch.

A CPU is fastest with one crop at a time, so the graphs have a batch of one. States and samples
are dictionaries of the sessions' output arrays, which pass to the next session without a copy.
"""

import functools
from collections import abc
from typing import TYPE_CHECKING, Any

import numpy as np

from dsnet_tracker.runtime.graph_cache import Graphs, compute_source_digest, load_graphs
from dsnet_tracker.runtime.onnx_session import Arrays, OnnxFunction
from dsnet_tracker.runtime.records import flatten_record
from dsnet_tracker.trackers.step.method import TrackingMethod
from dsnet_tracker.trackers.step.records import (
    Feedback,
    Measurement,
    Query,
    StepRequest,
    StepResult,
    TrainingCrop,
)

if TYPE_CHECKING:
    from dsnet_tracker.trackers.step.tracking_step import TrackingStep

_FEATURE_SOURCES = ("features/feature_maps.py", "trackers/step/export.py")
_STEP_SOURCES = (
    *("features/*.py", "filters/*.py", "weights/color_names.npz"),
    *(f"trackers/{package}/*.py" for package in ("dcf", "cco", "hcf")),
    *(
        f"trackers/step/{name}.py"
        for name in ("*method", "export", "online_model", "records", "tracking_step")
    ),
    *(
        "trackers/cell_classifier.py",
        "trackers/filter_bank.py",
        "trackers/scale/scale_estimator.py",
    ),
)


class OnnxStepRunner:
    """A thread-safe `StepRunner` for a CPU.

    Args:
        method: The tracking method.
        model_digest: Identifies the weights.
        build_step: Called at most once: to export graphs, or for an eager initialization.
        threads: The number of CPU threads.
    """

    def __init__(
        self,
        method: TrackingMethod[Any],
        model_digest: str,
        build_step: abc.Callable[[], "TrackingStep"],
        threads: int,
    ) -> None:
        self._get_step, self._threads = functools.cache(build_step), threads
        side = method.settings.window.side
        feature_key = f"{model_digest} {side} {compute_source_digest(*_FEATURE_SOURCES)}"
        step_key = (
            f"{model_digest} {method.describe_graphs()} {compute_source_digest(*_STEP_SOURCES)}"
        )
        graphs = load_graphs("features", feature_key, self._export_features)
        graphs |= load_graphs("step", step_key, lambda: self._export_step(method))
        self._functions = {name: OnnxFunction(graph, threads) for name, graph in graphs.items()}

    def initialize(self, training_crops: abc.Sequence[TrainingCrop]) -> Arrays:
        features = [self._extract_features(crop.pixels) for crop in training_crops]
        inputs = {name: np.concatenate([each[name] for each in features]) for name in features[0]}
        inputs["boxes"] = np.array([crop.box for crop in training_crops], np.float32)
        return self._functions.get("initialize", self._initialize_eagerly)(inputs)

    def run_step(self, requests: abc.Sequence[StepRequest]) -> list[StepResult]:
        return [self._run_request(request) for request in requests]

    def _run_request(self, request: StepRequest) -> StepResult:
        state = request.state
        if request.update is not None:
            for name, feedback in request.update.feedback.items():
                inputs = state | request.update.samples | _convert_to_arrays(feedback, "feedback")
                state = state | self._functions[name](inputs)
        result = StepResult(state, [], [])
        for crop, query in zip(request.crops, request.queries, strict=True):
            inputs = state | self._extract_features(crop) | _convert_to_arrays(query, "query")
            outputs = self._functions["localize"](inputs)
            fields = {
                field: outputs.pop(name)[0].tolist()
                for field in Measurement._fields
                if (name := f"measurement.{field}") in outputs
            }
            result.measurements.append(Measurement(**fields))
            result.samples.append(outputs)
        return result

    def _extract_features(self, pixels: Any) -> Arrays:
        return self._functions["features"]({"crops": pixels[None]})

    def _export_features(self) -> Graphs:
        from dsnet_tracker.trackers.step.export import export_feature_graph

        with self._limit_torch_threads():
            return export_feature_graph(self._get_step())

    def _export_step(self, method: TrackingMethod[Any]) -> Graphs:
        from dsnet_tracker.trackers.step.export import export_step_graphs

        with self._limit_torch_threads():
            return export_step_graphs(self._get_step(), method.exports_initialization)

    def _initialize_eagerly(self, inputs: abc.Mapping[str, Any]) -> Arrays:
        import torch

        from dsnet_tracker.features.feature_maps import Features
        from dsnet_tracker.models.backbones import Levels

        tensors = {name.removeprefix("features."): torch.tensor(inputs[name]) for name in inputs}
        levels = Levels(*(tensors.pop(f"levels.{name}") for name in Levels._fields))
        boxes = tensors.pop("boxes")
        with self._limit_torch_threads(), torch.no_grad():
            state = self._get_step().initialize(Features(levels=levels, **tensors), boxes)
        leaves = flatten_record(state, "state")
        return {name: tensor.contiguous().numpy() for name, tensor in leaves.items()}

    def _limit_torch_threads(self) -> Any:
        import torch

        from dsnet_tracker.runtime.torch_execution import limit_threads

        return limit_threads(torch.device("cpu"), self._threads)


def _convert_to_arrays(record: Query | Feedback, name: str) -> Arrays:
    return {
        f"{name}.{field}": np.array([value], np.float32)
        for field, value in zip(record._fields, record, strict=True)
    }
