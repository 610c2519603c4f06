"""The per-frame output of the pipeline, from which messages are built."""

from typing import Any, NamedTuple

from dsnet_tracker.core.results import Box, State
from dsnet_tracker.geometry.camera import Floats
from dsnet_tracker.localization.estimates import Estimate, Location


class TargetState(NamedTuple):
    """One target in one frame. Only while TRACKING can it have a bearing and a location."""

    id: int
    label: str
    box: Box
    confidence: float
    state: State
    bearing: Floats | None = None
    location: Location | None = None
    note: str = ""
    """Why a tracked target has no location."""
    marks: tuple[Floats, ...] = ()
    """The tracker's groups of (count, 2) pixels to draw."""
    prediction: Estimate | None = None
    """The extrapolated position in the fixed frame, for a short time after TRACKING ends."""


class StateChange(NamedTuple):
    """A transition of one target, and its cause. A rejected re-detection is LOST to LOST."""

    target_id: int
    previous: State
    current: State
    cause: str


class Report(NamedTuple):
    """Every target in one frame."""

    stamp: int
    """Nanoseconds."""
    size: tuple[int, int]
    """The image's width and height in pixels."""
    targets: tuple[TargetState, ...]
    followed_id: int
    """0 for none."""
    expired_ids: tuple[int, ...] = ()
    """The targets that `give_up_after` has dropped since the last report."""
    state_changes: tuple[StateChange, ...] = ()
    """The transitions since the last report."""

    @property
    def followed(self) -> TargetState | None:
        return next((target for target in self.targets if target.id == self.followed_id), None)


def to_nanoseconds(stamp: Any) -> int:
    """Convert a `builtin_interfaces/Time` to nanoseconds."""
    return int(stamp.sec) * 10**9 + int(stamp.nanosec)
