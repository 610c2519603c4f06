"""The settings of the confidence, the track state, re-detection and identity."""

from pydantic import Field

from dsnet_tracker.core.settings import Settings


class PresenceSettings(Settings):
    """When the target counts as visible. The thresholds apply to the confidence."""

    enabled: bool = True
    """Learn only from confident frames, check identity, and search the whole image while LOST."""
    keep: float = Field(0.5, ge=0, le=1)
    """Below this, TRACKING becomes UNCERTAIN."""
    regain: float = Field(0.55, ge=0, le=1)
    """From this on, or from `keep` if that is higher, UNCERTAIN becomes TRACKING."""
    learn: float = Field(0.12, ge=0, le=1)
    """From this on, an UNCERTAIN frame is still learned from."""
    lose: float = Field(0.01, ge=0, le=1)
    """After two consecutive frames below this, the target is LOST."""
    uncertain_timeout: int = Field(30, ge=0, alias="patience")
    """After more consecutive frames than this that are not learned from, the target is LOST."""
    accept: float = Field(0.5, ge=0, le=1)
    """What a candidate must reach, besides matching the identity, to end LOST."""
    max_region_count: int = Field(3, ge=2, le=16, alias="places")
    """The maximum number of search regions in a LOST frame."""
    full_trust: float = Field(0.9, gt=0, le=1)
    """A frame below this has proportionally less weight in learning and in the size update."""
    weights: tuple[float, ...] = Field((0.0,) * 10, min_length=10, max_length=10)
    """The confidence's weights, as `dsnet-tracker calibrate` prints them. All 0: the model's."""


class IdentitySettings(Settings):
    """The identity check. The thresholds apply to the cosine similarity of embeddings."""

    enabled: bool = True
    """Compare each candidate with a gallery of the target's views and with known distractors."""
    weights: str = ""
    """A file from `dsnet-tracker train --identity`. Empty: the shipped one."""
    max_drop: float = Field(0.12, gt=0, le=2)
    """How far the similarity may fall below its running mean m, in addition to 0.7 (1 − m)."""
    near_threshold: float = Field(0.66, ge=-1, le=1)
    """What re-detection requires just after a loss, at the predicted position and size."""
    far_threshold: float = Field(0.82, ge=-1, le=1)
    """What re-detection requires anywhere else."""
