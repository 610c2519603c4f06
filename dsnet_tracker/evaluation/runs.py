"""A tracker's output on one case, paired with the ground truth."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dsnet_tracker.core.results import Image, State
from dsnet_tracker.datasets.mot import CrowdSequence
from dsnet_tracker.evaluation.crowd import CrowdRunScore, score_crowd_run
from dsnet_tracker.evaluation.metrics import MIN_CORRECT_IOU, BoolArray, FloatArray
from dsnet_tracker.evaluation.timeline import RecordingTimeline
from dsnet_tracker.evaluation.tracks import Track
from dsnet_tracker.geometry.boxes import compute_iou


@dataclass(frozen=True)
class TrackerRun:
    """All arrays have one row a frame, from the frame in which the tracker was initialised."""

    sequence_name: str
    track: Track
    true_boxes: FloatArray
    """(frames, 4), 0-based; NaN where the target is absent or the frame is unlabelled."""
    read_frame: Callable[[int], Image] | None = None
    """Decodes the frame at an index; None if the images are not available."""
    is_unlabelled: BoolArray | None = None
    position_errors: FloatArray | None = None
    """Metres, only for the frames with a true position; NaN where no pose was estimated."""
    crowd_sequence: CrowdSequence | None = None
    """Set under the crowd protocol."""
    timeline: RecordingTimeline | None = None
    """Set for a bag or a video."""

    @cached_property
    def is_present(self) -> BoolArray:
        return np.asarray(~np.isnan(self.true_boxes[:, 0]))

    @cached_property
    def is_labelled(self) -> BoolArray:
        if self.is_unlabelled is None:
            return np.ones(len(self.true_boxes), bool)
        return ~self.is_unlabelled

    @cached_property
    def scored_boxes(self) -> FloatArray:
        """The boxes as OTB scores them: the first is replaced by the true box."""
        if not self.is_present[0]:
            return self.track.boxes
        return np.vstack([self.true_boxes[:1], self.track.boxes[1:]])

    @cached_property
    def ious(self) -> FloatArray:
        return compute_iou(self.scored_boxes, self.true_boxes)

    @property
    def is_correct(self) -> BoolArray:
        return self.ious > MIN_CORRECT_IOU

    @property
    def is_tracking(self) -> BoolArray:
        """Whether the state is TRACKING; for a track without states, whether there is a box."""
        if self.track.states is None:
            return np.asarray(~np.isnan(self.track.boxes[:, 0]))
        return np.asarray(self.track.states == State.TRACKING.value)

    @cached_property
    def crowd_score(self) -> CrowdRunScore | None:
        if self.crowd_sequence is None:
            return None
        return score_crowd_run(self.crowd_sequence, self.track.boxes, self.is_tracking)


def group_by_sequence(runs: Iterable[TrackerRun]) -> dict[str, list[TrackerRun]]:
    groups = defaultdict(list)
    for run in runs:
        groups[run.sequence_name].append(run)
    return groups


def group_by_video(runs: Iterable[TrackerRun]) -> dict[str, list[TrackerRun]]:
    """The runs of the crowd protocol by video; empty for other protocols."""
    groups = defaultdict(list)
    for run in runs:
        if run.crowd_sequence:
            groups[run.crowd_sequence.video].append(run)
    return groups
