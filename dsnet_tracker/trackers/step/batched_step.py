"""A whole tracking step on static buffers of one batch size, as one CUDA graph."""

import functools
from collections import abc
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dsnet_tracker.core.results import Image
from dsnet_tracker.runtime.cuda_graph import CapturedFunction, run_concurrently
from dsnet_tracker.runtime.kernel_fusion import FusedFunction
from dsnet_tracker.runtime.record_layout import RecordLayout
from dsnet_tracker.runtime.records import flatten_record, replace_leaves
from dsnet_tracker.runtime.torch_execution import HostBuffer, synchronize
from dsnet_tracker.trackers.step.records import Feedback, Measurement, PendingUpdate, Query
from dsnet_tracker.trackers.step.tracking_step import StepExample, TrackingStep


class StepRow(NamedTuple):
    """The inputs of one row of the batch. Without a crop, only the resulting state is valid."""

    state: Tensor
    update: PendingUpdate | None
    crop: Image | None = None
    query: Query | None = None


class RowResult(NamedTuple):
    """The outputs of one row. `state` and `samples` are packed vectors on the device."""

    state: Tensor
    measurement: Measurement
    samples: Tensor


class _Controls(NamedTuple):
    query: Query
    feedback: dict[str, Feedback]
    is_scheduled: dict[str, Any]
    """(batch, 1) masks by update name."""


class BatchedStep:
    """Runs up to `batch_size` rows with one launch and one synchronization. Not thread-safe.

    `capture` requests a CUDA graph, and `fuse` requests `torch.compile` for its kernels.
    """

    def __init__(
        self,
        step: TrackingStep,
        example: StepExample,
        batch_size: int,
        capture: bool,
        fuse: bool,
    ) -> None:
        self._step, self._device, self._capture = step, example.boxes.device, capture
        self._models = step.get_online_models()
        update_names = [
            f"{name}.{method_name}"
            for name, model in self._models.items()
            for method_name in model.update_methods
        ]
        controls = _Controls(
            example.query,
            dict.fromkeys(update_names, example.feedback),
            dict.fromkeys(update_names, example.feedback.rate),
        )
        self._state_layout = RecordLayout(example.state)
        self._sample_layout = RecordLayout(example.samples)
        self._control_layout = RecordLayout(controls)
        self._measurement_layout = RecordLayout(example.measurement)

        def repeat_row(tensor: Tensor) -> Tensor:
            return tensor.repeat_interleave(batch_size, 0)

        # Unused rows keep valid values: those of the example, or of an earlier call.
        self._states = repeat_row(self._state_layout.pack(example.state))
        self._samples = repeat_row(self._sample_layout.pack(example.samples))
        self._crops, self._controls, self._measurements = (
            HostBuffer(repeat_row(tensor), self._device)
            for tensor in (
                example.features.crops,
                self._control_layout.pack(controls),
                self._measurement_layout.pack(example.measurement),
            )
        )
        self._host_controls = self._control_layout.unpack(self._controls.array)
        self._host_measurements = self._measurement_layout.unpack(self._measurements.array)
        wrap: abc.Callable[[Any], Any] = FusedFunction if fuse else lambda function: function
        self._extract_features = wrap(step.feature_extractor)
        self._updates = {
            name: wrap(functools.partial(self._update_model, name)) for name in self._models
        }
        self._localize = wrap(self._localize_and_pack)
        self.launch = CapturedFunction("the tracking step", self._compute, self._device, capture)

    def run_rows(self, rows: abc.Sequence[StepRow]) -> list[RowResult]:
        """Return the result of each row."""
        count = len(rows)
        torch.stack([row.state for row in rows], out=self._states[:count])
        if any(row.update for row in rows):
            fallback = next(row.update for row in rows if row.update)
            samples = [(row.update or fallback).samples for row in rows]
            torch.stack(samples, out=self._samples[:count])
        for index, row in enumerate(rows):
            self._write_row(index, row)
        # The next launch overwrites the graph's output.
        outputs = self.launch()[:count].clone()
        boundary = self._state_layout.column_count
        vectors = [(outputs[index, :boundary], outputs[index, boundary:]) for index in range(count)]
        synchronize(self._device)
        fields = [field[:count].tolist() for field in self._host_measurements if field is not None]
        return [
            RowResult(state, Measurement(*values), samples)
            for (state, samples), *values in zip(vectors, *fields, strict=True)
        ]

    def _write_row(self, index: int, row: StepRow) -> None:
        controls = self._host_controls
        feedback = row.update.feedback if row.update else {}
        for name, mask in controls.is_scheduled.items():
            mask[index] = name in feedback
        records: list[tuple[Any, Any]] = [
            (controls.feedback[name], feedback[name]) for name in feedback
        ]
        if row.crop is not None:
            self._crops.array[index] = row.crop
            records.append((controls.query, row.query))
        for arrays, values in records:
            for array, value in zip(arrays, values, strict=True):
                array[index] = value

    def _compute(self) -> Tensor:
        """Enqueue the step, and return the packed states followed by the packed samples."""
        controls = self._controls.upload()
        # The updates do not depend on this frame, so they overlap with the network pass.
        features, *changes = run_concurrently(
            [
                lambda: self._extract_features(self._crops.upload()),
                *(
                    functools.partial(update, self._states, self._samples, controls)
                    for update in self._updates.values()
                ),
            ],
            self._device,
        )
        changed_leaves = {name: leaf for change in changes for name, leaf in change.items()}
        outputs = self._localize(features, controls, self._states, changed_leaves)
        self._measurements.download(outputs["host"])
        return outputs["device"]  # type: ignore[no-any-return]

    def _update_model(
        self, name: str, states: Tensor, samples: Tensor, controls: Tensor
    ) -> dict[str, Tensor]:
        """Return the leaves of the state that the updates of the online model `name` change."""
        model, (_, feedback, masks) = self._models[name], self._control_layout.unpack(controls)
        state = self._state_layout.unpack(states)[name]
        sample = self._sample_layout.unpack(samples)[name]
        leaves, changed_leaves = flatten_record(state, name), {}
        for method_name in model.update_methods:
            update_name = f"{name}.{method_name}"
            if not self._capture and not self._host_controls.is_scheduled[update_name].any():
                continue
            state = replace_leaves(state, leaves, name)
            updated = getattr(model, method_name)(state, sample, feedback[update_name])
            is_scheduled = masks[update_name] > 0
            for key, leaf in flatten_record(updated, name).items():
                if leaf is not leaves[key]:
                    mask = is_scheduled.view(-1, *[1] * (leaf.ndim - 1))
                    leaves[key] = changed_leaves[key] = torch.where(mask, leaf, leaves[key])
        return changed_leaves

    def _localize_and_pack(
        self, features: Any, controls: Tensor, states: Tensor, changed_leaves: dict[str, Tensor]
    ) -> dict[str, Tensor]:
        state = self._state_layout.unpack(states)
        state = replace_leaves(state, flatten_record(state) | changed_leaves)
        query = self._control_layout.unpack(controls).query
        measurement, samples = self._step.localize(features, query, state)
        outputs = {"state": state, "samples": samples}
        return {
            "host": self._measurement_layout.pack(measurement),
            "device": RecordLayout(outputs).pack(outputs),
        }
