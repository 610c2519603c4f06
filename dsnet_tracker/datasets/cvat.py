"""CVAT's XML 1.1, in its forms "for video" (tracks) and "for images"."""

import math
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.datasets.ground_truth import (
    GroundTruth,
    make_ambiguous_target_error,
    parse_integer,
)
from dsnet_tracker.io.tables import parse_number

DRAFT_DESCRIPTION = "Tracker output"
"""How the description in a draft from `dsnet-tracker export` begins."""


class _Label(NamedTuple):
    frame_index: int
    box: tuple[float, float, float, float]
    is_outside: bool


class _Annotation(NamedTuple):
    """A track, or a box that was drawn on one frame."""

    track_id: str
    class_name: str
    labels: list[_Label]
    is_automatic: bool


def read_cvat_truth(path: Path, target_id: str | None = None) -> GroundTruth:
    """Read one target.

    A track is interpolated between its boxes, and absent from an `outside` box up to its next
    one. Boxes that were drawn on single frames label only those frames.

    Args:
        path: The exported `annotations.xml`.
        target_id: A track's id, or a label's name. May be None if the file has one target.
    """
    try:
        root = ElementTree.parse(path).getroot()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{path} is not valid XML: {error}") from None
    if root.tag != "annotations":
        raise InputError(f"{path} is not CVAT XML: its root is <{root.tag}>, not <annotations>")
    if len(root.findall("meta/project/tasks/task")) > 1:
        raise InputError(f"{path} holds several CVAT tasks: export only this recording's task")
    selected, is_track = _select_target(path, _read_annotations(root, path), target_id)
    labels = sorted(
        label for each in selected for label in each.labels if is_track or not label.is_outside
    )
    frame_indices = np.array([label.frame_index for label in labels], np.int64)
    if len(duplicates := frame_indices[1:][np.diff(frame_indices) == 0]):
        raise InputError(
            f"{path} has several boxes in frame {duplicates[0]}: draw the target as a track, or "
            "give it its own label, and choose it with --truth-id"
        )
    is_draft = all(each.is_automatic for each in selected) and any(
        (element.text or "").startswith(DRAFT_DESCRIPTION) for element in root.iter("description")
    )
    return GroundTruth(
        path,
        frame_indices,
        np.array([label.box for label in labels]),
        np.array([label.is_outside for label in labels]),
        is_keyframed=is_track,
        is_tracker_output=is_draft,
    )


def _select_target(
    path: Path, annotations: list[_Annotation], target_id: str | None
) -> tuple[list[_Annotation], bool]:
    """The target's annotations, and whether they are one track."""
    if not annotations:
        raise InputError(f"{path} has no <box> that shows a target")
    selected = annotations
    if target_id is not None:
        selected = [each for each in annotations if each.track_id == target_id] or [
            each for each in annotations if each.class_name.lower() == target_id.lower()
        ]
    # "For video" exports a box on a single frame as a track that is outside in the next frame.
    is_single_frame = all(sum(not x.is_outside for x in each.labels) == 1 for each in selected)
    if is_single_frame and len({each.class_name for each in selected}) == 1:
        return selected, False
    if len(selected) == 1:
        return selected, True
    choices = (
        f"{each.track_id} ({each.class_name})" if each.track_id else each.class_name
        for each in annotations
    )
    raise make_ambiguous_target_error(path, target_id, list(dict.fromkeys(choices)))


def _read_annotations(root: Element, path: Path) -> list[_Annotation]:
    def make_annotation(element: Element, track_id: str, labels: list[_Label]) -> _Annotation:
        is_automatic = element.get("source") == "auto"
        return _Annotation(track_id, element.get("label", ""), labels, is_automatic)

    annotations = [
        make_annotation(
            track,
            track.get("id", ""),
            [_parse_label(box, box.get("frame", ""), path) for box in track.iterfind("box")],
        )
        for track in root.iterfind("track")
    ]
    annotations += (
        make_annotation(box, "", [_parse_label(box, image.get("id", ""), path)])
        for image in root.iterfind("image")
        for box in image.iterfind("box")
    )
    return [each for each in annotations if not all(label.is_outside for label in each.labels)]


def _parse_label(box: Element, frame: str, path: Path) -> _Label:
    location = f"{path}, <box> in frame {frame[:20]!r}"
    frame_index = parse_integer(frame, location, "the frame", minimum=0)
    corners = [parse_number(box.get(name, ""), location) for name in ("xtl", "ytl", "xbr", "ybr")]
    left, top, right, bottom = corners
    outside = box.get("outside", "0").strip().lower()
    if outside not in ("0", "1", "false", "true"):
        raise InputError(f"{location}: outside is {outside[:20]!r}; expected 0 or 1")
    is_outside = outside in ("1", "true")
    if math.isnan(sum(corners)) or not (is_outside or (left < right and top < bottom)):
        raise InputError(f"{location}: expected xtl < xbr and ytl < ybr, found {corners}")
    width, height = right - left, bottom - top
    # CVAT rotates about the centre. The truth is the upright box that encloses the result.
    if angle := math.radians(np.nan_to_num(parse_number(box.get("rotation", "0"), location))):
        cosine, sine = abs(math.cos(angle)), abs(math.sin(angle))
        width, height = cosine * width + sine * height, sine * width + cosine * height
        left, top = (left + right - width) / 2, (top + bottom - height) / 2
    return _Label(frame_index, (left, top, width, height), is_outside)
