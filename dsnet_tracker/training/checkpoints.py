"""A run's state between two steps, from which it resumes exactly."""

import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import nn

from dsnet_tracker.core.errors import ModelError
from dsnet_tracker.core.settings import flatten_mapping
from dsnet_tracker.models.tensor_files import read_tensors, write_tensors
from dsnet_tracker.training.settings import TrainSettings


@dataclass
class TrainingProgress:
    """The field names are keys of the checkpoint's header."""

    step: int = 0
    curves: list[dict[str, float]] = field(default_factory=list)
    """One row of metrics for each validation."""
    damaged: list[str] = field(default_factory=list)
    """One message for each frame that could not be read."""


def save_checkpoint(
    path: Path,
    run_identity: dict[str, Any],
    progress: TrainingProgress,
    module: nn.Module,
    optimizer: torch.optim.Optimizer,
) -> None:
    """Write the state. `run_identity` holds the settings, the data digest and the rank count."""
    tensors = {f"module.{name}": tensor for name, tensor in module.state_dict().items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer.{index}.{name}": tensor for name, tensor in state.items()}
    description = {"run": run_identity, "progress": asdict(progress)}
    checksum = _compute_checksum(tensors, description)
    write_tensors(path, "checkpoint", tensors, description | {"checksum": checksum})


def load_checkpoint(
    path: Path, run_identity: dict[str, Any], module: nn.Module, optimizer: torch.optim.Optimizer
) -> TrainingProgress:
    """Restore the state, if the checkpoint has this `run_identity`."""
    tensors, description = read_tensors(path, "checkpoint")
    if description.get("checksum") != _compute_checksum(tensors, description):
        raise ModelError(f"{path} is damaged: its content does not match its checksum")
    if difference := _describe_difference(description["run"], run_identity):
        raise ModelError(
            f"{path} belongs to another run ({difference}): "
            "repeat that run's command, or choose a new output directory"
        )
    parameters = [weight for group in optimizer.param_groups for weight in group["params"]]
    weights = {}
    states: dict[int, dict[str, torch.Tensor]] = {}
    try:
        for key, tensor in tensors.items():
            owner, name = key.split(".", 1)
            if owner == "module":
                weights[name] = tensor
            else:
                index, name = name.split(".")
                if name != "step":  # In the weight's memory format, so that sums round identically.
                    tensor = torch.empty_like(parameters[int(index)]).copy_(tensor)
                states.setdefault(int(index), {})[name] = tensor
        module.load_state_dict(weights)
        optimizer.load_state_dict(optimizer.state_dict() | {"state": states})
        return TrainingProgress(**description["progress"])
    except (RuntimeError, LookupError, TypeError, ValueError) as error:
        reason = " ".join(str(error).split())[:300]
        raise ModelError(f"{path} does not match this release's network: {reason}") from None


def _describe_difference(saved_identity: dict[str, Any], identity: dict[str, Any]) -> str | None:
    """The first difference. A setting that is newer than the checkpoint counts as its default."""
    defaults = flatten_mapping({"settings": TrainSettings().model_dump(mode="json")})
    saved, current = defaults | flatten_mapping(saved_identity), flatten_mapping(identity)
    descriptions = {
        "data": "its sequences, boxes or split differ",
        "start": "it started from other weights",
    }
    for name in sorted(
        saved.keys() | current.keys(), key=lambda name: (name in descriptions, name)
    ):
        saved_value, value = saved.get(name, "absent"), current.get(name, "absent")
        if saved_value != value:
            label = name.removeprefix("settings.")
            return descriptions.get(name, f"'{label}' is {saved_value} there and {value} here")
    return None


def _compute_checksum(tensors: dict[str, torch.Tensor], description: dict[str, Any]) -> int:
    checksum = zlib.crc32(
        json.dumps([description.get("run"), description.get("progress")]).encode()
    )
    for name in sorted(tensors):
        values = tensors[name].cpu().flatten().view(torch.uint8)
        checksum = zlib.crc32(name.encode() + values.numpy().tobytes(), checksum)
    return checksum
