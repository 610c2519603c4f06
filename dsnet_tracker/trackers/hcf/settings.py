"""HCF's settings."""

from typing import Annotated, Literal

from pydantic import Field, model_validator

from dsnet_tracker.core.settings import Settings
from dsnet_tracker.trackers.settings import (
    PartsSettings,
    TrackerSettings,
    WindowSettings,
)

_Rate = Annotated[float, Field(ge=0, le=1)]


class ParticleSettings(Settings):
    """The particles, each a position and a size."""

    first: int = Field(3000, ge=1, le=100_000)
    """N₁: drawn over the window."""
    second: int = Field(400, ge=1, le=10_000)
    """N₂: kept by observation model 1."""
    third: int = Field(100, ge=1, le=10_000)
    """N₃: passed on by observation model 2."""
    spread: float = Field(0.3, ge=0.001, le=10)
    """The standard deviation of the first stage's positions, in window sides."""
    size_spread: float = Field(0.02, ge=0, le=0.5)
    """The standard deviation of the logarithm of their width and of their height."""
    resample: bool = True
    """Resample and diffuse for the third stage. If false, the best go on: the standard cascade."""
    diffusion: float = Field(0.05, ge=0, le=1)
    """The standard deviation that resampling adds to positions, in target sizes."""
    size_diffusion: float = Field(0.01, ge=0, le=0.5)
    """The same for the logarithm of width and height."""
    divide_by_diffusion: bool = False
    """Divide the last weights by the diffusion's density, as the paper's step 7 does."""
    accumulate: bool = True
    """Weight a particle by all stages so far (Eq. 1), not by its own stage alone (Eq. 2)."""
    estimate: Literal["mean", "best"] = "mean"
    """The result: the weighted mean around the best particle, or that particle itself."""

    @model_validator(mode="after")
    def _check_counts(self) -> "ParticleSettings":
        if not self.first >= self.second >= self.third:
            raise ValueError(
                f"the counts are {self.first}, {self.second} and {self.third}; "
                "expected first >= second >= third"
            )
        return self


class ObservationSettings(Settings):
    """The settings that all three observation models have."""

    enabled: bool = True
    """If false, the observation model gives all particles the same likelihood."""
    sigma: float = Field(0.25, ge=0.01, le=10)
    """σ of Eq. 4. The smaller it is, the higher the observation model's weight."""
    cells: int = Field(8, ge=1, le=16)
    """The template's cells along each side of the box."""
    label: float = Field(0.12, ge=0.01, le=1)
    """For a learned template: the label's σ, in target sizes."""
    regularization: float = Field(1.0, ge=0.001, le=1000)
    """For a learned template: the ridge regularization, for a sample of unit energy."""


class MapSettings(ObservationSettings):
    """Observation model 1: the CNN's target map."""

    binary: bool = False
    """Only pass or reject particles (Eq. 3). If false, they are ranked."""
    template_share: float = Field(0.75, ge=0, le=1)
    """The weight in the map of a template that is learned online on DSNet's deep channels."""
    tuning_crops: int = Field(4, ge=1, le=64)
    """The shifted and scaled crops of the first frame on which the CNN is fine-tuned."""
    tuning_steps: int = Field(20, ge=0, le=1000)
    """The steps of that fine-tuning."""
    tuning_rate: float = Field(0.005, gt=0, le=1)
    """Their learning rate."""


class TemplateSettings(ObservationSettings):
    """Observation model 2 or 3."""

    learned: bool = True
    """Learn the template against the background. If false, use the Bhattacharyya distance."""
    rate: float = Field(0.02, ge=0, le=1)
    """For the Bhattacharyya distance: the learning rate."""


class LearningSettings(Settings):
    """How templates are learned against the background."""

    rates: tuple[_Rate, ...] = Field((0.0, 0.04, 0.25), min_length=1, max_length=16)
    """A template fits one running mean of the samples for each rate; 0 keeps the first frame."""
    every: int = Field(3, ge=1, le=100)
    """Frames from one sample to the next. The observation models update in turn."""
    first_iterations: int = Field(20, ge=1, le=1000)
    """Conjugate-gradient iterations on the first frame."""
    iterations: int = Field(2, ge=1, le=100)
    """The same after each later sample."""


class HcfSettings(TrackerSettings):
    """The hybrid cascade filter."""

    window: WindowSettings = WindowSettings(side=160, context=4.0)
    parts: PartsSettings = PartsSettings(weight=0)
    particles: ParticleSettings = ParticleSettings()
    map: MapSettings = MapSettings(sigma=0.19, cells=4, label=0.2, regularization=0.3)
    color: TemplateSettings = TemplateSettings(sigma=0.39, cells=6, label=0.15)
    hog: TemplateSettings = TemplateSettings()
    learning: LearningSettings = LearningSettings()
    seed: int = Field(0, ge=0, lt=2**31)
    """The seed of the random numbers. On a CPU, runs with one seed repeat exactly."""
    show_particles: bool = False
    """Draw each stage's particles on the annotated image."""

    @model_validator(mode="after")
    def _check_enabled(self) -> "HcfSettings":
        if not (self.map.enabled or self.color.enabled or self.hog.enabled):
            raise ValueError("one of map, color and hog must be enabled")
        return self
