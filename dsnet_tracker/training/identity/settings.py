"""The identity network's training recipe."""

from pydantic import Field

from dsnet_tracker.core.settings import Settings


class IdentityTrainSettings(Settings):
    """What `dsnet-tracker train --identity` reads, besides the validation split."""

    steps: int = Field(1500, ge=0)
    """The number of batches."""
    objects: int = Field(24, ge=2, le=4096)
    """Objects in a batch. Each gives two views of each of two colour variants."""
    video_fraction: float = Field(0.35, ge=0, le=1)
    """The fraction of a batch's objects that come from videos; the others come from stills."""
    upright_weight: float = Field(5.0, gt=0)
    """How many times likelier a tall object, typically a person, is to be drawn than another."""
    head_rate: float = Field(2e-3, gt=0)
    """The learning rate of the layers after the backbone."""
    backbone_rate: float = Field(3e-3, ge=0)
    """The backbone's learning rate, relative to each tensor's root mean square."""
    temperature: float = Field(0.07, gt=0)
    """The temperature of the contrastive loss."""
    lighting: float = Field(1.0, ge=0, le=4)
    """The strength of exposure, contrast and white-balance changes between views."""
    background: float = Field(0.7, ge=0, le=1)
    """The probability that a view's background is replaced."""
    occlusion: float = Field(0.3, ge=0, le=1)
    """The probability that another object is pasted over one side of a view."""
