"""The architecture settings, which are stored in the header of a model file."""

from pathlib import Path
from typing import Literal

from dsnet_tracker.core.settings import Settings

DEFAULT_WEIGHTS = Path(__file__).parent.parent / "weights" / "default.safetensors"
BackboneName = Literal["mobilenetv3", "mobilenetv3_pruned", "resnet18"]
BlockName = Literal["shallow", "deep", "hog", "rgb", "backbone_shallow", "backbone_deep"]


class NetworkSettings(Settings):
    """The network's architecture."""

    backbone: BackboneName = "mobilenetv3"
    """The pretrained backbone. The pruned one has narrower blocks and no squeeze-and-excitation."""
    deep_branch: Literal["pyramid", "transposed"] = "pyramid"
    """How the deep map reaches stride 4: through the stride-8 map, or by the paper's 4×4 layer."""
    compact_heads: bool = False
    """Use separable 3×3 convolutions, and match only the template's central cells."""
