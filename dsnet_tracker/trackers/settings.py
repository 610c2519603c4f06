"""The trackers' settings."""

from typing import Literal

from pydantic import Field

from dsnet_tracker.core.settings import Settings
from dsnet_tracker.models.settings import BlockName
from dsnet_tracker.trackers.presence.settings import IdentitySettings, PresenceSettings


class WindowSettings(Settings):
    """The search region."""

    side: int = Field(176, ge=64, le=512, multiple_of=16)
    """The side of the network's input, in pixels."""
    context: float = Field(3.7, ge=2, le=8)
    """The window's side over the target's, √(wh)."""
    warp: float = Field(0.3, ge=0, le=1)
    """How far the window takes the target's shape: 0 is square, 1 is alike."""
    prior: float = Field(1.3, ge=0)
    """The σ of the Gaussian prior on the predicted position, in target sizes; 0 for none."""
    momentum: float = Field(0.5, ge=0, le=1)
    """The fraction of the target's recent velocity by which the window is moved ahead."""


class SizeSettings(Settings):
    """How width and height are estimated."""

    method: Literal["head", "search", "none"] = "head"
    """The box head, the paper's three passes at three scales, or the tracker's own size."""
    rate: float = Field(0.4, ge=0, le=1)
    """The fraction of the box head's size correction that is applied each frame."""
    caution: float = Field(0.8, ge=0, le=5)
    """How many expected errors are subtracted from the box head's width and height."""
    stretch: float = Field(0.5, ge=0, le=1)
    """The fraction of the scale estimator's correction that is applied each frame."""
    memory: float = Field(0.03, ge=0, le=1)
    """The learning rate of the scale estimator's template."""
    shape: float = Field(0.03, ge=0, le=1)
    """The rate, per frame, at which the aspect ratio returns to that of the first box."""
    widening: float = Field(0.2, ge=0, le=1)
    """How strongly a box that started upright resists widening beyond its first aspect ratio."""


class PartsSettings(Settings):
    """The cell classifier, which does not depend on the target's pose."""

    weight: float = Field(0.6, ge=0, le=1)
    """The cell classifier's weight in the response. At 0 it affects only the confidence."""
    rate: float = Field(0.02, ge=0, le=1)
    """The cell classifier's learning rate."""


class GlanceSettings(Settings):
    """When a frame is followed by its pixels, without a network pass."""

    frames: int = Field(2, ge=0, le=10)
    """The most frames in a row that are followed by pixels alone; 0 always runs the network."""
    likeness: float = Field(0.8, gt=0, le=1)
    """The least correlation with the target as the network last saw it."""
    growth: float = Field(0.02, ge=0, le=1)
    """The most that the target may lately have grown or shrunk in a frame, as a share of it."""
    confidence: float = Field(0.6, ge=0, le=1)
    """The least confidence that the network must have had then."""


class TrackerSettings(Settings):
    """The settings that all trackers have."""

    window: WindowSettings = WindowSettings()
    size: SizeSettings = SizeSettings()
    presence: PresenceSettings = PresenceSettings()
    identity: IdentitySettings = IdentitySettings()
    parts: PartsSettings = PartsSettings()
    glance: GlanceSettings = GlanceSettings()


class FilterSettings(Settings):
    """One correlation filter."""

    sigma: float = Field(0.08, gt=0, le=1)
    """The label's width, in target sizes."""
    rate: float = Field(0.02, ge=0, le=1)
    """The learning rate μ."""
    weight: float = Field(1.0, gt=0)
    """The filter's weight in the response."""


class CorrelationSettings(TrackerSettings):
    """The settings that MSC-DCF and MSC-CCO share."""

    features: tuple[BlockName, ...] = Field(("shallow", "deep"), min_length=1)
    """The blocks of channels; `shallow` and `deep` are DSNet's MSC features."""
    reliable_channels: int = Field(50, ge=1, le=64)
    """K: the deep channels kept by channel reliability; 64 keeps all."""
    separate_deep: bool = True
    """Give the deep channels a filter of their own. If false, `fine` covers all channels."""
    fine: FilterSettings = FilterSettings()
    deep: FilterSettings = FilterSettings(sigma=0.16)
    sample_every: int = Field(2, ge=1, le=100)
    """Frames from one training sample to the next."""
    newton_steps: int = Field(1, ge=0, le=10)
    """Newton steps that locate the peak between cells."""


class DcfSettings(CorrelationSettings):
    """MSC-DCF."""

    window: WindowSettings = WindowSettings(side=160, context=3.5)
    regularization: float = Field(1.0, gt=0)
    """λ, for a sample of unit energy."""
    mask: float = Field(0.8, ge=0.3, le=2)
    """The size of the training mask when `confined`, in target sizes."""
    confined: bool = True
    """Learn from the target alone, not from the whole Hann-windowed crop."""


class ProjectionSettings(Settings):
    """How many channels of each block are left after the projection."""

    shallow: int = Field(14, ge=1, le=64)
    """Of the shallow channels."""
    deep: int = Field(24, ge=1, le=64)
    """Of the deep channels."""
    hog: int = Field(10, ge=1, le=31)
    """Of HOG."""


class CcoSettings(CorrelationSettings):
    """MSC-CCO."""

    window: WindowSettings = WindowSettings(side=160, context=3.7)
    reliable_channels: int = Field(58, ge=1, le=64)
    """K: the deep channels kept by channel reliability; 64 keeps all."""
    deep: FilterSettings = FilterSettings(sigma=0.16, weight=2)
    channels: ProjectionSettings = ProjectionSettings()
    bandwidth: int = Field(40, ge=8, le=128, multiple_of=2)
    """The most Fourier coefficients kept along each axis."""
    penalty: float = Field(0.4, gt=0)
    """The spatial penalty w at the target's edge."""
    memory: int = Field(12, ge=5, le=200)
    """The samples kept."""
    augment: bool = True
    """Let the deep filter also learn the first frame mirrored, rotated and blurred."""
    first_iterations: int = Field(20, ge=1, le=1000)
    """Conjugate-gradient iterations on the first frame."""
    projection_steps: int = Field(0, ge=0, le=50)
    """Gauss-Newton steps that share those iterations to learn the projection too; 0 keeps PCA."""
    solve_every: int = Field(2, ge=1, le=100)
    """Frames from one round of iterations to the next."""
    iterations: int = Field(1, ge=1, le=100)
    """Conjugate-gradient iterations in a round."""
    penalty_floor: float = Field(0.1, gt=0, le=1)
    """The penalty at the target's center, as a fraction of that at its edge."""
    flat_window: float = Field(0.5, ge=0, lt=1)
    """The flat fraction of the Tukey window over the crop; 0 is a Hann window."""
