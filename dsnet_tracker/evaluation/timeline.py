"""What a replay shows without ground truth: range, withheld poses, losses and recoveries."""

import math
import re
from array import array
from typing import NamedTuple

from dsnet_tracker.core.results import State
from dsnet_tracker.evaluation.snapshots import encode_snapshot
from dsnet_tracker.pipeline.replay import ReplayStep

MAX_SNAPSHOT_COUNT = 200
"""Later events are only counted, which bounds the memory and the report's size."""


class TrackingEvent(NamedTuple):
    is_loss: bool
    """False for a recovery."""
    frame_number: int
    seconds: float
    """Since the first tracked frame."""
    jpeg: bytes


class WithheldPoses(NamedTuple):
    """The TRACKING frames that have no pose for one reason."""

    reason: str
    """The note of the first of them. Those of the others may hold other numbers."""
    frame_number: int
    """The first of them."""
    frame_count: int


class RecordingTimeline:
    """Accumulates the steps of one replay, in 16 bytes a frame plus the snapshots."""

    def __init__(self) -> None:
        self.first_frame_number = 0
        self.seconds = array("d")
        """For each frame, the recording's time since the first tracked frame."""
        self.ranges = array("d")
        """For each frame, the estimated distance in metres; NaN without a pose."""
        self.events: list[TrackingEvent] = []
        """A loss is the frame in which TRACKING ended, if LOST followed before TRACKING did."""
        self.event_count = 0
        self._withheld_poses: dict[str, WithheldPoses] = {}
        self._start_time, self._is_lost = 0, False
        self._first_untracked_step: ReplayStep | None = None

    @property
    def withheld_poses(self) -> list[WithheldPoses]:
        """The most frequent reason first."""
        return sorted(self._withheld_poses.values(), key=lambda each: -each.frame_count)

    def add_step(self, step: ReplayStep) -> None:
        if not self.first_frame_number:
            self.first_frame_number, self._start_time = step.frame_number, step.frame.time
        self.seconds.append((step.frame.time - self._start_time) * 1e-9)
        if step.report is None:  # As with the box, a robot acts on its last pose meanwhile.
            self.ranges.append(self.ranges[-1])
            return
        self.ranges.append(math.hypot(*step.position) if step.position else math.nan)
        if step.result.state is State.TRACKING:
            if self._is_lost:
                self._add_event(step, is_loss=False)
            self._is_lost, self._first_untracked_step = False, None
            if (target := step.report.followed) and target.note and not step.position:
                self._count_withheld_pose(target.note, step.frame_number)
        elif not self._is_lost:
            self._first_untracked_step = self._first_untracked_step or step
            if step.result.state is State.LOST:
                self._add_event(self._first_untracked_step, is_loss=True)
                self._is_lost = True

    def _add_event(self, step: ReplayStep, is_loss: bool) -> None:
        self.event_count += 1
        if step.image is not None and len(self.events) < MAX_SNAPSHOT_COUNT:
            seconds = self.seconds[step.frame_number - self.first_frame_number]
            jpeg = encode_snapshot(step.image, step.result.box)
            self.events.append(TrackingEvent(is_loss, step.frame_number, seconds, jpeg))

    def _count_withheld_pose(self, note: str, frame_number: int) -> None:
        key = re.sub(r"[-+]?[0-9.]+", "", note)
        entry = self._withheld_poses.get(key, WithheldPoses(note, frame_number, 0))
        self._withheld_poses[key] = entry._replace(frame_count=entry.frame_count + 1)
