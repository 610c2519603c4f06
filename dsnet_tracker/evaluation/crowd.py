"""The crowd protocol: where a person's run starts, and the identity metrics of a run."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.datasets.mot import CrowdSequence
from dsnet_tracker.datasets.sequences import Sequence
from dsnet_tracker.evaluation.metrics import find_intervals
from dsnet_tracker.evaluation.selection import select_sequences
from dsnet_tracker.geometry.boxes import compute_iou

MIN_START_VISIBILITY = 0.9
MIN_START_HEIGHT = 80
"""Pixels."""
MIN_REMAINING_LABEL_COUNT = 30
MAX_TARGET_IOU, MIN_OTHER_IOU = 0.1, 0.3
"""A box is on another person below the first IoU with the target and above the second with them."""
SWITCH_FRAME_COUNT = 10
"""Consecutive TRACKING frames on another person that make an identity switch."""
MIN_RECALL_VISIBILITY, MIN_RECALL_IOU = 0.7, 0.5


class CrowdRunScore(NamedTuple):
    """The identity metrics of one run. The first frame, whose box is given, is not counted."""

    has_switch: bool
    tracking_count: int
    other_person_count: int
    """TRACKING frames on another person."""
    recall: float | None
    """None if the person is never visible enough after the first frame."""


def trim_to_crowd_run(sequence: Sequence) -> CrowdSequence | None:
    """The sequence from the first frame in which a run may start; None if there is none."""
    if not isinstance(sequence, CrowdSequence):
        raise InputError(
            "the crowd protocol needs MOTChallenge's layout (img1/ and gt/gt.txt), "
            f"which {sequence.name} does not have"
        )
    has_labels = sequence.present.sum() - sequence.present.cumsum() >= MIN_REMAINING_LABEL_COUNT
    for index in np.flatnonzero(has_labels & (sequence.boxes[:, 3] >= MIN_START_HEIGHT)).tolist():
        if sequence.compute_visibility(index) >= MIN_START_VISIBILITY:
            return sequence.slice_frames(slice(index, None))
    return None


def load_crowd_sequences(dataset: Path, videos: Collection[str] = ()) -> list[CrowdSequence]:
    """Each run's sequence, from its first frame, in a dataset or only in its `videos`."""
    sequences = select_sequences([dataset], videos).sequences
    return [trimmed for sequence in sequences if (trimmed := trim_to_crowd_run(sequence))]


def is_on_other_person(sequence: CrowdSequence, index: int, box: NDArray[np.float64]) -> bool:
    """Whether `box` (0-based x, y, w, h) is on someone other than the target in frame `index`."""
    return bool(
        compute_iou(box, sequence.boxes[index]) < MAX_TARGET_IOU
        and (compute_iou(box, sequence.get_other_boxes(index)) > MIN_OTHER_IOU).any()
    )


def score_crowd_run(
    sequence: CrowdSequence, boxes: NDArray[np.float64], is_tracking: NDArray[np.bool_]
) -> CrowdRunScore:
    """Score a tracker's output on a sequence that begins with the run's first frame.

    Args:
        sequence: The `sequence` of a crowd case.
        boxes: (frames, 4) 0-based x, y, w, h in pixels, the first frame included.
        is_tracking: (frames,), whether the state was TRACKING.
    """
    ious = compute_iou(boxes, sequence.boxes)
    is_counted = np.arange(len(boxes)) > 0
    is_tracking = is_tracking & is_counted
    is_on_other = is_tracking & (ious < MAX_TARGET_IOU)
    for index in np.flatnonzero(is_on_other).tolist():
        is_on_other[index] = is_on_other_person(sequence, index, boxes[index])
    streak_lengths = np.diff(find_intervals(is_on_other))
    is_visible = is_counted & (sequence.visibility >= MIN_RECALL_VISIBILITY)
    is_hit = is_tracking & (ious > MIN_RECALL_IOU)
    return CrowdRunScore(
        bool((streak_lengths >= SWITCH_FRAME_COUNT).any()),
        int(is_tracking.sum()),
        int(is_on_other.sum()),
        float(is_hit[is_visible].mean()) if is_visible.any() else None,
    )


def aggregate_crowd_scores(scores: list[CrowdRunScore]) -> dict[str, float]:
    """The metrics of several runs, under their keys in scores.json."""
    tracking_count = sum(score.tracking_count for score in scores)
    other_person_count = sum(score.other_person_count for score in scores)
    recalls = [score.recall for score in scores if score.recall is not None]
    metrics = {
        "runs": float(len(scores)),
        "identity_switch_rate": float(np.mean([score.has_switch for score in scores])),
        "other_person_rate": other_person_count / max(tracking_count, 1),
    }
    return metrics | ({"visible_recall": float(np.mean(recalls))} if recalls else {})
