"""Loading a tracking method on a device. With cached graphs on a CPU this does not import torch."""

import logging
import weakref
from collections import abc
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dsnet_tracker.core.errors import ModelError
from dsnet_tracker.runtime.devices import RuntimeName, get_runtime_name, resolve_device_name
from dsnet_tracker.runtime.model_file import compute_model_digest
from dsnet_tracker.trackers.step.method import TrackingMethod
from dsnet_tracker.trackers.step.onnx_runner import OnnxStepRunner
from dsnet_tracker.trackers.step.records import StepRunner

if TYPE_CHECKING:
    from dsnet_tracker.trackers.step.tracking_step import TrackingStep

_logger = logging.getLogger(__name__)
_runners: "weakref.WeakValueDictionary[abc.Hashable, StepRunner]" = weakref.WeakValueDictionary()


class TrackingEngine:
    """A tracking method with its runner. It holds no state of a target.

    Engines with the same graphs, device and thread count share one runner while it is referenced.
    """

    def __init__(
        self, method: TrackingMethod[Any], weights: Path, device: str, threads: int
    ) -> None:
        self.method, self.weights, self.threads = method, weights, threads
        self.device = resolve_device_name(device)
        self.model_digest = compute_model_digest(weights)
        runtime = get_runtime_name()
        key = self.model_digest, method.describe_graphs(), self.device, threads, runtime
        runner = _runners.get(key)
        self.is_new_runner = runner is None
        """Whether this engine created the runner, which has then not run yet."""
        if runner is None:
            runner = _runners[key] = self._create_runner(runtime)
            _logger.info("running %s on %s", weights.name, self.device)
        self.runner: StepRunner = runner

    def _create_runner(self, runtime: RuntimeName) -> StepRunner:
        method, weights, digest = self.method, self.weights, self.model_digest

        def build_step() -> "TrackingStep":
            from dsnet_tracker.models.model import Model
            from dsnet_tracker.trackers.step.tracking_step import TrackingStep

            model = Model.load(weights)
            if compute_model_digest(weights) != digest:
                raise ModelError(f"{weights} changed while it was being loaded")
            return TrackingStep(method, model)

        if self.device == "cpu" and runtime != "eager":
            return OnnxStepRunner(method, digest, build_step, self.threads)
        from dsnet_tracker.trackers.step.torch_runner import TorchStepRunner

        return TorchStepRunner(build_step(), self.device, self.threads, runtime)
