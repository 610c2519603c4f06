"""Exporting the stages of a tracking step. A CPU skips the updates that are not scheduled."""

import functools
from typing import Any

import torch

from dsnet_tracker.runtime.graph_cache import Graphs
from dsnet_tracker.runtime.onnx_export import ExampleCall, export_functions
from dsnet_tracker.trackers.step.records import Feedback
from dsnet_tracker.trackers.step.tracking_step import TrackingStep


def export_feature_graph(step: TrackingStep) -> Graphs:
    """Return the graph `features`, from `crops` to `features.*`."""
    extractor, crops = step.feature_extractor, torch.zeros(1, step.side, step.side, 3).byte()
    call = ExampleCall(lambda crops: {"features": extractor(crops)}, {"crops": crops})
    return export_functions({"features": call}, extractor)


def export_step_graphs(step: TrackingStep, with_initialization: bool) -> Graphs:
    """Return the graph `localize`, one graph for each update, and optionally `initialize`."""
    example = step.make_example(torch.device("cpu"))

    def initialize(**inputs: Any) -> dict[str, Any]:
        return {"state": step.initialize(**inputs)}

    def localize(**inputs: Any) -> dict[str, Any]:
        measurement, samples = step.localize(**inputs)
        return {"measurement": measurement, "samples": samples}

    def update(
        name: str, function: Any, state: dict[str, Any], samples: dict[str, Any], feedback: Feedback
    ) -> dict[str, Any]:
        return {"state": {name: function(state[name], samples[name], feedback)}}

    inputs = {"features": example.features, "query": example.query, "state": example.state}
    calls = {"localize": ExampleCall(localize, inputs)}
    if with_initialization:
        inputs = {"features": example.features, "boxes": example.boxes}
        calls["initialize"] = ExampleCall(initialize, inputs)
    for name, model in step.get_online_models().items():
        inputs = {
            "state": {name: example.state[name]},
            "samples": {name: example.samples[name]},
            "feedback": example.feedback,
        }
        for method_name in model.update_methods:
            function = functools.partial(update, name, getattr(model, method_name))
            calls[f"{name}.{method_name}"] = ExampleCall(function, inputs)
    return export_functions(calls, step)
