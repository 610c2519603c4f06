"""One target: its tracker, its latest result and its position estimator."""

from dataclasses import dataclass

from dsnet_tracker.core.results import Box, Image, Result, State
from dsnet_tracker.localization.position_estimator import PositionEstimator
from dsnet_tracker.localization.range_estimator import StatedSize
from dsnet_tracker.messages.reports import StateChange, TargetState
from dsnet_tracker.trackers.base import Tracker


@dataclass
class Target:
    id: int
    label: str
    stated_size: StatedSize | None
    """None: the pipeline's `target_height` and `target_width`."""
    tracker: Tracker
    result: Result
    position_estimator: PositionEstimator
    last_tracked: tuple[Image, Box] | None = None
    """The last image and box while TRACKING, from which another tracker can be initialized."""
    untracked_time: float = 0.0
    """Seconds since the target was last TRACKING."""
    is_timed_out: bool = False
    """Whether `result` is LOST only because frames have stopped."""
    class_id: str = ""
    """The detector's class for the target, once a detection has matched it."""

    def set_result(self, result: Result, image: Image | None, cause: str) -> StateChange | None:
        """Store the `result` for `image`, and return the transition if the state has changed."""
        previous, self.result = self.result.state, result
        if result.state is State.TRACKING and image is not None:
            self.last_tracked, self.untracked_time = (image, result.box), 0.0
        elif result.state is State.LOST:
            self.position_estimator.reset_filter()
        return (
            None
            if previous is result.state
            else StateChange(self.id, previous, result.state, cause)
        )

    def make_state(self, note: str = "") -> TargetState:
        """Return the target's state without a bearing or a location."""
        return TargetState(self.id, self.label, *self.result, note=note, marks=self.tracker.marks)
