"""The trainable model and its file format."""

import hashlib
from pathlib import Path
from typing import Any

import torch
from torch import nn

from dsnet_tracker.core.errors import ModelError, SettingsError
from dsnet_tracker.models.box_head import BoxHead
from dsnet_tracker.models.dsnet import DSNet
from dsnet_tracker.models.settings import DEFAULT_WEIGHTS as DEFAULT_WEIGHTS
from dsnet_tracker.models.settings import NetworkSettings
from dsnet_tracker.models.target_map import TargetMap
from dsnet_tracker.models.tensor_files import read_tensors, write_tensors


class Model(nn.Module):
    """DSNet, and the two small heads that share its backbone."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__()
        self.settings = settings
        self.dsnet = DSNet(settings)
        self.box_head = BoxHead(self.dsnet.backbone.channels, settings.compact_heads)
        self.target_map = TargetMap(self.dsnet.backbone.channels)

    def compute_digest(self) -> str:
        """A hash of all weights."""
        values = torch.cat([tensor.flatten() for tensor in self.state_dict().values()])
        return hashlib.sha256(values.numpy(force=True).tobytes()).hexdigest()[:16]

    def save(self, path: Path, provenance: dict[str, Any]) -> None:
        """Write the model in half precision, with `provenance` in its header."""
        tensors = {name: tensor.to(torch.float16) for name, tensor in self.state_dict().items()}
        description = {"network": self.settings.model_dump(), "provenance": provenance}
        write_tensors(path, "model", tensors, description)

    @classmethod
    def load(cls, path: Path) -> "Model":
        """Load a model file in evaluation mode, with gradients disabled."""
        tensors, description = read_tensors(path, "model")
        try:
            # Layer initialisation must not advance the caller's random state.
            with torch.random.fork_rng(devices=[]):
                model = cls(NetworkSettings.parse(description.get("network", {})))
            model.load_state_dict(tensors)
        except (RuntimeError, SettingsError) as error:
            reason = " ".join(str(error).split())[:300]
            raise ModelError(f"{path} does not fit its own architecture: {reason}") from None
        return model.eval().requires_grad_(False)
