"""The training settings.

A checkpoint that lacks a setting is resumed with that setting's default, so the default of a new
setting must select the behaviour from before it existed.
"""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from dsnet_tracker.core.settings import Settings
from dsnet_tracker.models.settings import NetworkSettings

_Context = Annotated[float, Field(ge=2, le=8)]
_Fraction = Annotated[float, Field(ge=0, le=1)]


class SampleSettings(Settings):
    """How pairs of crops are sampled."""

    side: int = Field(160, ge=64, le=512, multiple_of=16)
    """The side of a crop, in pixels."""
    context: tuple[_Context, _Context] = (2.7, 3.6)
    """The range of the window's side over the target's, √(wh)."""
    warp: tuple[_Fraction, _Fraction] = (0.0, 0.6)
    """The range of the window's aspect ratio: 0 is square, 1 is the target's."""
    frame_gap: float = Field(40.0, ge=0)
    """The standard deviation of the number of frames between the two crops of a video."""
    shift: float = Field(0.5, ge=0, le=1)
    """The target's maximum offset from the crop's center, in target sizes."""
    symmetric: bool = Field(True, alias="both_ways")
    """Use each crop as the other's template. If false, the first is centered and the template."""
    size_jitter: float = Field(0.125, ge=0, le=0.5)
    """The standard deviation of the logarithm of the proposed box's width and height."""
    outlier_fraction: float = Field(0.0, ge=0, le=0.5, alias="strays")
    """The fraction of proposed boxes with 2.8 times that jitter, as after a tracking error."""
    part_fraction: float = Field(0.15, ge=0, le=1, alias="parts")
    """The fraction of stills in which a random part of the object is the target."""

    @field_validator("context", "warp")
    @classmethod
    def _validate_range(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if bounds[0] > bounds[1]:
            raise ValueError("the lower bound must come first")
        return bounds


class AugmentSettings(Settings):
    """The probability of each augmentation."""

    blur: float = Field(0.25, ge=0, le=1)
    """Motion blur or defocus."""
    light: float = Field(0.7, ge=0, le=1)
    """Exposure, gamma and a slight colour cast."""
    strong_light: float = Field(0.0, ge=0, le=1)
    """A gain from 0.3 to 2.2, a strong colour cast, desaturation and sensor noise."""
    grey: float = Field(0.1, ge=0, le=1)
    """Greyscale, in both crops of a pair."""
    channel_shuffle: float = Field(0.0, ge=0, le=1)
    """One random permutation of the colour channels, in both crops of a pair."""
    occlusion: float = Field(0.2, ge=0, le=1, alias="cover")
    """Partial occlusion of the target by a patch of another crop."""
    bar_occlusion: float = Field(0.0, ge=0, le=1, alias="bars")
    """That patch is a bar across the whole target instead of an oval."""
    neighbor: float = Field(0.0, ge=0, le=1)
    """A similar target, or a copy of this one, pasted adjacent to it."""
    distractor: float = Field(0.0, ge=0, le=1)
    """The batch's most similar other target, pasted elsewhere in the crop."""
    background: float = Field(0.35, ge=0, le=1, alias="scenery")
    """The target's background replaced by another crop."""
    deformation: float = Field(0.3, ge=0, le=1, alias="bend")
    """Rotation and a smooth deformation. Always applied to stills."""
    large_rotation: float = Field(0.1, ge=0, le=0.35, alias="spin")
    """That rotation is by tens of degrees instead of a few."""
    quarter_turn: float = Field(0.0, ge=0, le=1)
    """A rotation by a multiple of 90°, in both crops of a pair."""
    mirror: float = Field(0.15, ge=0, le=1)
    """One crop of a pair mirrored against the other. Whole pairs are mirrored half the time."""


class LossSettings(Settings):
    """The training objective."""

    box_head_only: bool = False
    """Train only the box head, at twice the speed. For a run that starts from `--weights`."""
    regularization: float = Field(1.0, gt=0)
    """λ of Eq. 2, for a sample of unit energy."""
    separate_branches: bool = True
    """Give the shallow and the deep channels a filter and a label each."""
    shallow_sigma: float = Field(0.08, gt=0)
    """The label's width for the shallow channels, or for all, in target sizes."""
    deep_sigma: float = Field(0.16, gt=0)
    """The label's width for the deep channels, in target sizes."""
    masked: bool = Field(True, alias="confined")
    """Fit the filter to the masked target, not to the whole Hann-windowed crop."""
    ranking: float = Field(0.5, ge=0)
    """The weight of a cross-entropy over the response, which penalises second peaks."""
    cell_classifier: float = Field(0.0, ge=0)
    """The weight of the error of the trackers' cell classifier, fitted to the template."""
    distillation: float = Field(0.0, ge=0)
    """The weight of the cosine distance to the features of `facebook/dinov2-small`."""


class OptimizerSettings(Settings):
    """The optimiser and its learning rates."""

    name: Literal["muon", "sgd"] = "muon"
    """Muon with a warm-up and linear decay, or SGD with momentum 0.9 at a constant rate."""
    rate: float = Field(3e-3, gt=0)
    """The learning rate."""
    backbone_rate: float = Field(4e-4, ge=0)
    """The learning rate of the backbone's dense convolutions; 0 freezes the backbone."""
    backbone_stages: int = Field(1, ge=1, le=2)
    """The backbone stages that are trained: 1 is stride 16, and 2 adds stride 8."""
    relative_backbone_steps: bool = False
    """Scale Muon's step for each backbone layer by the RMS of that layer's weights."""
    weight_decay: float = Field(0.05, ge=0)
    """Weight decay."""


class TrainSettings(Settings):
    """Everything but the data that determines the trained model."""

    network: NetworkSettings = NetworkSettings()
    samples: SampleSettings = SampleSettings()
    augment: AugmentSettings = AugmentSettings()
    loss: LossSettings = LossSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    steps: int = Field(15000, ge=0)
    """The number of batches; 0 gives the untrained model."""
    batch: int = Field(8, ge=2, le=1024)
    """Pairs in a batch, in each process."""
    mix: tuple[float, ...] = ()
    """The sampling weight of each dataset, in the order given; equal if empty."""
    validation_fraction: float = Field(0.25, ge=0, lt=1, alias="held_apart")
    """The fraction of each dataset's videos in the validation split."""
    validation_videos: tuple[str, ...] = ()
    """The videos of the validation split. A dataset that has some of these adds no others."""
    seed: int = Field(0, ge=0, lt=2**63)
    """Seeds the initial weights and every sample."""
    mixed_precision: Literal["auto", "on", "off"] = "auto"
    """Compute in bfloat16; `auto` does where the processor has instructions for it."""
    checkpoint_every: int = Field(500, ge=1)
    """Steps between validations, each of which saves a checkpoint."""
    validation_batches: int = Field(24, ge=1)
    """Batches in a validation."""
    tracked_videos: int = Field(20, ge=0)
    """The maximum number of validation videos that the finished model tracks."""

    @field_validator("mixed_precision", mode="before")
    @classmethod
    def _convert_yaml_boolean(cls, value: object) -> object:
        """YAML reads a bare `on` or `off` as true or false."""
        return ("on" if value else "off") if isinstance(value, bool) else value
