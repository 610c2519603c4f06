"""MOTChallenge annotations and directory layout: every person of a video, with identities."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.datasets.box_files import BOX_COLUMNS, mask_empty_boxes, parse_box
from dsnet_tracker.datasets.ground_truth import (
    GroundTruth,
    make_ambiguous_target_error,
    parse_integer,
)
from dsnet_tracker.datasets.sequences import Sequence
from dsnet_tracker.io.images import FramePaths, read_image
from dsnet_tracker.io.tables import has_header, parse_number, read_rows

TRAILING_FRAME_COUNT = 100
"""A person's sequence ends this many frames after their last box, or with the video."""

DRAFT_STEM = "tracker_draft"
"""The name of the draft that `dsnet-tracker export` writes. This format has no other marker."""

_COLUMNS = ("frame", "id", *BOX_COLUMNS)
_OPTIONAL_COLUMNS = ("conf", "class", "visibility", "world_z")
_PERSON_CLASSES = (1, 2, 7)
"""Pedestrian, person on a vehicle and static person (MOT16, Milan et al. 2016)."""


@dataclass(frozen=True, eq=False)
class MotAnnotations:
    """The rows of a MOTChallenge text file that show a person, sorted by frame."""

    frame_indices: NDArray[np.int64]
    """(rows,), 0-based."""
    track_ids: NDArray[np.int64]
    boxes: NDArray[np.float64]
    """(rows, 4): 0-based x, y, w, h in pixels; NaN for an empty box."""
    visibility: NDArray[np.float64]
    """(rows,): the label's visible fraction; 1 where the file has none."""
    is_target: NDArray[np.bool_]
    """(rows,): False for people whom the file excludes from scoring."""

    def get_frame_rows(self, frame_index: int) -> slice:
        return slice(*np.searchsorted(self.frame_indices, [frame_index, frame_index + 1]))


@dataclass(frozen=True, eq=False)
class CrowdSequence(Sequence):
    """One person of a video in which everybody is annotated."""

    annotations: MotAnnotations = field(kw_only=True)
    track_id: int = field(kw_only=True)
    frame_indices: range = field(kw_only=True)
    """The 0-based index in the video of each of `frames`."""
    image_size: tuple[int, int] = field(kw_only=True)
    label_visibility: NDArray[np.float64] = field(kw_only=True)

    def slice_frames(self, part: slice) -> "CrowdSequence":
        return replace(
            self,
            frames=self.frames[part],
            boxes=self.boxes[part],
            frame_indices=self.frame_indices[part],
            label_visibility=self.label_visibility[part],
        )

    def get_other_boxes(self, index: int) -> NDArray[np.float64]:
        """The (count, 4) 0-based boxes of everybody else in frame `index` of this sequence."""
        rows = self.annotations.get_frame_rows(self.frame_indices[index])
        return self.annotations.boxes[rows][self.annotations.track_ids[rows] != self.track_id]

    def compute_visibility(self, index: int) -> float:
        """The lesser of the label's visibility and the box's unoccluded fraction; 0 if absent."""
        if np.isnan(self.boxes[index, 0]):
            return 0.0
        box, other_boxes = self.boxes[index], self.get_other_boxes(index)
        fraction = compute_unoccluded_fraction(box, other_boxes, self.image_size)
        return min(float(self.label_visibility[index]), fraction)

    @cached_property
    def visibility(self) -> NDArray[np.float64]:
        """(frames,): `compute_visibility` of each frame."""
        return np.array([self.compute_visibility(index) for index in range(len(self.boxes))])


def compute_unoccluded_fraction(
    box: NDArray[np.float64], other_boxes: NDArray[np.float64], image_size: tuple[int, int]
) -> float:
    """The fraction of a box that is inside the image and not behind a nearer box.

    Args:
        box: (4,) x, y, w, h in 0-based pixels.
        other_boxes: (count, 4). One whose bottom edge is lower in the image is nearer.
        image_size: Width and height in pixels.
    """
    low, high = np.clip([box[:2], box[:2] + box[2:]], 0, image_size)
    nearer = other_boxes[other_boxes[:, 1] + other_boxes[:, 3] > box[1] + box[3]]
    lows, highs = nearer[:, :2].clip(low, high), (nearer[:, :2] + nearer[:, 2:]).clip(low, high)
    # All edges cut the box into cells that are each wholly occluded or wholly visible.
    edges = np.sort(np.vstack([low, high, lows, highs]), axis=0)
    centers, sizes = (edges[1:] + edges[:-1]) / 2, np.diff(edges, axis=0)
    is_inside = (lows[:, None] < centers) & (centers < highs[:, None])
    is_visible = ~(is_inside[..., 0].T @ is_inside[..., 1])
    # Rounded, so that a fraction which is exactly on a threshold compares as such.
    return round(float(sizes[:, 0] @ is_visible @ sizes[:, 1] / (box[2] * box[3])), 9)


def is_mot_file(path: Path) -> bool:
    """Whether a table's header has frame, id and a box, or it has none and at least 6 columns."""
    if has_header(path, BOX_COLUMNS):
        return has_header(path, _COLUMNS)
    first_row = next(read_rows(path, BOX_COLUMNS, _COLUMNS[:2] + _OPTIONAL_COLUMNS), None)
    return first_row is not None and len(first_row[1]) >= len(_COLUMNS)


def read_mot_annotations(path: Path) -> MotAnnotations:
    """Read rows of frame, id, x, y, w, h (1-based) and, optionally, flag, class and visibility."""
    rows, keys = [], set()
    for location, fields in read_rows(path, _COLUMNS, _OPTIONAL_COLUMNS):
        frame_number = parse_integer(fields[0], location, "frame", minimum=1)
        track_id = parse_integer(fields[1], location, "id", minimum=-1)
        if (frame_number, track_id) in keys:
            raise InputError(f"{location}: id {track_id} has a box in frame {frame_number} already")
        keys.add((frame_number, track_id))
        optional = [parse_number(field, location) for field in fields[len(_COLUMNS) :]]
        optional += [math.nan] * (len(_OPTIONAL_COLUMNS) - len(optional))
        rows.append([frame_number - 1, track_id, *parse_box(fields[2:6], location), *optional])
    if not rows:
        raise InputError(f"{path} has no boxes")
    table = np.array(sorted(rows, key=lambda row: row[:2]))
    flags, classes, visibility, world_z = table[:, 6:].T
    has_classes = np.isnan(world_z)  # In MOT15 the last three of ten columns are a position.
    is_target = flags != 0
    is_kept = is_target | ~has_classes | np.isnan(classes) | np.isin(classes, _PERSON_CLASSES)
    return MotAnnotations(
        table[is_kept, 0].astype(np.int64),
        table[is_kept, 1].astype(np.int64),
        mask_empty_boxes(table[is_kept, 2:6] - (1, 1, 0, 0)),
        np.where(has_classes & (visibility >= 0), visibility, 1.0)[is_kept],
        is_target[is_kept],
    )


def read_mot_truth(path: Path, target_id: str | None = None) -> GroundTruth:
    """Read one target. `target_id` may be None if the file has one.

    A frame with no row at all is unlabelled. The target is absent where only others have rows, and
    where its box is empty or its visibility is 0.
    """
    annotations = read_mot_annotations(path)
    choices = [str(each) for each in np.unique(annotations.track_ids)]
    if not choices:
        raise InputError(f"{path} has only rows that are marked as ignored")
    if target_id not in choices and (target_id is not None or len(choices) > 1):
        raise make_ambiguous_target_error(path, target_id, choices)
    rows = (annotations.track_ids == int(target_id or choices[0])) & (annotations.visibility > 0)
    frame_indices = np.unique(annotations.frame_indices)
    boxes = np.full((len(frame_indices), 4), np.nan)
    boxes[np.searchsorted(frame_indices, annotations.frame_indices[rows])] = annotations.boxes[rows]
    is_draft = path.stem == DRAFT_STEM
    return GroundTruth(
        path, frame_indices, boxes, np.isnan(boxes[:, 0]), is_tracker_output=is_draft
    )


def read_mot_directory(directory: Path) -> list[Sequence]:
    """A sequence `VIDEO-ID` for each person of a directory that holds img1/ and gt/gt.txt."""
    path, frames = directory / "gt" / "gt.txt", FramePaths.from_directory(directory / "img1")
    annotations = read_mot_annotations(path)
    if len(gaps := np.flatnonzero(np.diff(frames.get_frame_numbers()) > 1)):
        raise InputError(f"{directory}: the frame after {frames[int(gaps[0])].name} is missing")
    if (last_frame := annotations.frame_indices.max(initial=0) + 1) > len(frames):
        raise InputError(f"{path} labels frame {last_frame}, but img1 has {len(frames)} frames")
    height, width = read_image(frames[0]).shape[:2]
    sequences: list[Sequence] = []
    is_target = annotations.is_target & ~np.isnan(annotations.boxes[:, 0])
    for track_id in np.unique(annotations.track_ids[is_target]).tolist():
        rows = annotations.track_ids == track_id
        labelled_indices = annotations.frame_indices[rows]
        start = int(labelled_indices[0])
        stop = min(int(labelled_indices[-1]) + 1 + TRAILING_FRAME_COUNT, len(frames))
        boxes, visibility = np.full((stop - start, 4), np.nan), np.zeros(stop - start)
        boxes[labelled_indices - start] = annotations.boxes[rows]
        visibility[labelled_indices - start] = annotations.visibility[rows]
        sequences.append(
            CrowdSequence(
                f"{directory.name}-{track_id}",
                frames[start:stop],
                boxes,
                directory.name,
                annotations=annotations,
                track_id=track_id,
                frame_indices=range(start, stop),
                image_size=(width, height),
                label_visibility=visibility,
            )
        )
    return sequences
