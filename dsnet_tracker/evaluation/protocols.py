"""Evaluation protocols, which turn a labelled sequence into cases: an initial box and frames."""

import hashlib
import math
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import partial
from typing import cast

import cv2
import numpy as np

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Box, Image
from dsnet_tracker.datasets.sequences import Sequence
from dsnet_tracker.evaluation.crowd import trim_to_crowd_run
from dsnet_tracker.evaluation.omit_files import get_start_mask
from dsnet_tracker.io.images import read_image
from dsnet_tracker.io.recordings import RecordedFrame, Recording, index_to_stamp
from dsnet_tracker.io.video import DEFAULT_FRAME_RATE

TRE_START_COUNT, TRE_MIN_FRAME_COUNT = 20, 20
CUT_START_INDEX, CUT_END_INDEX = 40, 70
"""The cut-away protocol shows another video in the frames [CUT_START_INDEX, CUT_END_INDEX)."""
CUT_CHECK_INDEX = CUT_END_INDEX + 15
"""The last frame of a cut-away case, in which the target must have been re-detected."""

# Offsets of the left, top, right and bottom edge, as fractions of the box's size.
_SRE_EDGE_OFFSETS = {
    "left": (-0.1, 0, -0.1, 0),
    "right": (0.1, 0, 0.1, 0),
    "up": (0, -0.1, 0, -0.1),
    "down": (0, 0.1, 0, 0.1),
    "topLeft": (-0.1, -0.1, 0, 0),
    "topRight": (0, -0.1, 0.1, 0),
    "bottomLeft": (-0.1, 0, 0, 0.1),
    "bottomRight": (0, 0, 0.1, 0.1),
    "scale_8": (0.1, 0.1, -0.1, -0.1),
    "scale_9": (0.05, 0.05, -0.05, -0.05),
    "scale_11": (-0.05, -0.05, 0.05, 0.05),
    "scale_12": (-0.1, -0.1, 0.1, 0.1),
}


class Protocol(str, Enum):
    """One pass, temporal robustness, spatial robustness, cut-away, or identity in a crowd."""

    OPE = "ope"
    TRE = "tre"
    SRE = "sre"
    CUTAWAY = "cutaway"
    CROWD = "crowd"

    @classmethod
    def from_name(cls, name: str) -> "Protocol":
        try:
            return cls(name.lower().replace("-", ""))
        except ValueError:
            raise InputError(f"unknown protocol '{name}': choose {', '.join(cls)}") from None


@dataclass(frozen=True)
class EvaluationCase:
    """The input of one run: `initial_box` in the sequence's first frame, then the other frames."""

    name: str
    sequence: Sequence
    initial_box: Box

    @classmethod
    def from_sequence(cls, sequence: Sequence) -> "EvaluationCase":
        return cls(sequence.name, sequence, Box(*sequence.boxes[0].tolist()))

    def read_frame(self, index: int) -> Image:
        """The BGR image that the tracker gets as frame `index`."""
        return read_image(self.sequence.frames[index])

    def make_recording(self) -> Recording:
        frames = (
            RecordedFrame(
                index_to_stamp(index), partial(self.read_frame, index), true_box=Box(*box.tolist())
            )
            for index, box in enumerate(self.sequence.boxes)
        )
        return Recording(self.name, frames, DEFAULT_FRAME_RATE, len(self.sequence.boxes))

    def compute_input_digest(self) -> str:
        """A hash of the initial box and of each frame file's name, size and modification time."""
        digest = hashlib.sha256(repr(tuple(self.initial_box)).encode())
        for path in self.sequence.frames:
            with suppress(OSError):  # The run reports a missing frame.
                status = path.stat()
                digest.update(os.fsencode(f"{path.name} {status.st_size} {status.st_mtime_ns}"))
        return digest.hexdigest()


@dataclass(frozen=True)
class CutAwayCase(EvaluationCase):
    image_size: tuple[int, int] = field(kw_only=True)
    """Width and height in pixels, to which the other video is resized."""
    shift_x: int = field(kw_only=True)
    """Pixels by which the frames after the cut are circularly shifted to the right."""

    def read_frame(self, index: int) -> Image:
        image = super().read_frame(index)
        if index >= CUT_END_INDEX:
            return np.roll(image, self.shift_x, axis=1)
        if index >= CUT_START_INDEX:
            return cast(Image, cv2.resize(image, self.image_size))
        return image


def make_cases(
    protocol: Protocol, sequence: Sequence, dataset: list[Sequence]
) -> list[EvaluationCase]:
    """The protocol's cases on a sequence; none if the sequence does not meet its conditions.

    Args:
        protocol: The protocol.
        sequence: A sequence whose first frame shows the target.
        dataset: All sequences, `sequence` among them. The cut-away protocol takes its second
            video from these.
    """
    case = EvaluationCase.from_sequence(sequence)
    if protocol is Protocol.TRE:
        return _make_temporal_cases(sequence)
    if protocol is Protocol.SRE:
        return [
            EvaluationCase(f"{case.name}_{name}", sequence, _perturb_box(case.initial_box, offsets))
            for name, offsets in _SRE_EDGE_OFFSETS.items()
        ]
    if protocol is Protocol.CUTAWAY:
        return _make_cutaway_cases(case, dataset)
    if protocol is Protocol.CROWD:
        trimmed = trim_to_crowd_run(sequence)
        return [EvaluationCase.from_sequence(trimmed)] if trimmed else []
    return [case]


def _make_temporal_cases(sequence: Sequence) -> list[EvaluationCase]:
    start_limit = max(len(sequence.boxes) - TRE_MIN_FRAME_COUNT + 1, 1)
    candidates = np.flatnonzero(get_start_mask(sequence)[:start_limit])
    if not len(candidates):
        return []
    indices = np.arange(TRE_START_COUNT) * len(candidates) // (TRE_START_COUNT - 1)
    return [
        replace(
            EvaluationCase.from_sequence(sequence.slice_frames(slice(start, None))),
            name=f"{sequence.name}_from{start + 1}",
        )
        for start in np.unique(candidates[indices.clip(max=len(candidates) - 1)]).tolist()
    ]


def _perturb_box(box: Box, edge_offsets: tuple[float, float, float, float]) -> Box:
    left, top, right, bottom = edge_offsets
    width, height = box.w * (1 + right - left), box.h * (1 + bottom - top)
    return Box(box.x + left * box.w, box.y + top * box.h, width, height)


def _make_cutaway_cases(case: EvaluationCase, dataset: list[Sequence]) -> list[EvaluationCase]:
    sequence, cut_length = case.sequence, CUT_END_INDEX - CUT_START_INDEX
    stop = CUT_CHECK_INDEX + 1 - cut_length
    if len(sequence.boxes) < stop or not sequence.present[[CUT_START_INDEX, stop - 1]].all():
        return []
    other = _find_other_video(sequence, dataset, cut_length)
    height, width = read_image(sequence.frames[0]).shape[:2]
    shifted_boxes = sequence.boxes[CUT_START_INDEX:stop].copy()
    centers_x = shifted_boxes[:, 0] + shifted_boxes[:, 2] / 2
    shift_x = int(math.copysign(width // 3, width / 2 - centers_x[0]))
    shifted_boxes[:, 0] += (centers_x + shift_x) % width - centers_x
    frames = [
        *sequence.frames[:CUT_START_INDEX],
        *other.frames[:cut_length],
        *sequence.frames[CUT_START_INDEX:stop],
    ]
    absent_boxes = np.full((cut_length, 4), np.nan)
    boxes = np.vstack([sequence.boxes[:CUT_START_INDEX], absent_boxes, shifted_boxes])
    spliced = Sequence(sequence.name, frames, boxes, sequence.video, sequence.origin)
    return [
        CutAwayCase(
            case.name, spliced, case.initial_box, image_size=(width, height), shift_x=shift_x
        )
    ]


def _find_other_video(sequence: Sequence, dataset: list[Sequence], frame_count: int) -> Sequence:
    # Start half the dataset away: neighbours by name (Bolt, Bolt2) often show the same target.
    start = [other.name for other in dataset].index(sequence.name) + len(dataset) // 2
    for offset in range(len(dataset)):
        other = dataset[(start + offset) % len(dataset)]
        if other.video != sequence.video and len(other.frames) >= frame_count:
            return other
    raise InputError(f"the cut-away protocol needs a second video of at least {frame_count} frames")
