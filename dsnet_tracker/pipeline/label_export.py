"""Exporting a recording for a labelling tool: images, stamps, and tracked boxes as a draft."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.files import atomic_path
from dsnet_tracker.core.problems import ProblemLog
from dsnet_tracker.core.results import Box, State
from dsnet_tracker.datasets.cvat import DRAFT_DESCRIPTION
from dsnet_tracker.datasets.mot import DRAFT_STEM
from dsnet_tracker.io.recordings import RecordedFrame
from dsnet_tracker.io.table_writer import open_table_writer
from dsnet_tracker.pipeline.replay import ReplayStep
from dsnet_tracker.pipeline.sinks import Sink, format_stamp

IMAGE_DIRECTORY_NAME = "img1"
_DESCRIPTION = f"{DRAFT_DESCRIPTION}, not ground truth: correct it before scoring."
_LABEL_NAME = "target"


def export_frames(
    frames: Iterable[RecordedFrame], directory: Path, suffix: str, problems: ProblemLog
) -> Iterator[RecordedFrame]:
    """Write each frame as img1/000001`suffix`… with a row in stamps.csv, and yield it on.

    A frame that cannot be decoded is written black and recorded in `problems`, because labelling
    tools number frames by their order. If it is the first, `InputError` is raised.
    """
    image = None
    with open_table_writer(directory / "stamps.csv", ("frame", "stamp", "file")) as write_row:
        for frame_number, frame in enumerate(frames, 1):
            try:
                image = frame.load_image()
                frame = frame._replace(load_image=image.view)
            except InputError as error:
                if image is None:
                    raise
                image = np.zeros_like(image)
                problems.add(f"frame {frame_number} is written black: {error}")
            name = f"{IMAGE_DIRECTORY_NAME}/{frame_number:06}{suffix}"
            with atomic_path(directory / name) as temporary_path:
                temporary_path.write_bytes(cv2.imencode(suffix, image)[1].tobytes())
            write_row([frame_number, format_stamp(frame.stamp), name])
            yield frame


@contextmanager
def open_draft_sink(directory: Path, keyframe_interval: int) -> Iterator[Sink]:
    """Yield a sink that writes the TRACKING boxes as MOTChallenge text and as CVAT's XML.

    The XML has a keyframe every `keyframe_interval` frames, and at both ends of each span.
    """
    boxes: dict[int, Box | None] = {}  # By 0-based frame index.
    with open_table_writer(directory / f"{DRAFT_STEM}.txt") as write_row:

        def write_step(step: ReplayStep) -> None:
            if step.report is None:
                return
            box, confidence, state = step.result
            boxes[step.frame_number - 1] = box if state is State.TRACKING else None
            if state is State.TRACKING:
                values = box.x + 1, box.y + 1, box.w, box.h, confidence
                write_row([step.frame_number, 1, *(f"{value:.2f}" for value in values), -1, -1, -1])

        yield write_step
    with atomic_path(directory / f"{DRAFT_STEM}.xml") as temporary_path:
        _build_cvat_document(boxes, keyframe_interval).write(temporary_path, "utf-8", True)


def _build_cvat_document(
    boxes: dict[int, Box | None], keyframe_interval: int
) -> "ElementTree.ElementTree[ElementTree.Element]":
    """Build "CVAT for video 1.1" with one track. A box of None is `outside`."""
    root = ElementTree.Element("annotations")
    ElementTree.SubElement(root, "version").text = "1.1"
    task = ElementTree.SubElement(ElementTree.SubElement(root, "meta"), "task")
    ElementTree.SubElement(task, "mode").text = "interpolation"
    ElementTree.SubElement(task, "description").text = _DESCRIPTION
    label = ElementTree.SubElement(ElementTree.SubElement(task, "labels"), "label")
    ElementTree.SubElement(label, "name").text = _LABEL_NAME
    track = ElementTree.SubElement(root, "track", id="0", label=_LABEL_NAME, source="auto")
    previous_box = None
    for index, box in boxes.items():
        is_keyframe = index % keyframe_interval == 0 or not (previous_box and boxes.get(index + 1))
        if (shown_box := box or previous_box) and (is_keyframe or box is None):
            x, y, w, h = shown_box
            corners = {"xtl": x, "ytl": y, "xbr": x + w, "ybr": y + h}
            flags = {"frame": index, "keyframe": 1, "outside": int(box is None), "occluded": 0}
            attributes = {name: str(value) for name, value in flags.items()}
            attributes |= {name: f"{value:.2f}" for name, value in corners.items()}
            ElementTree.SubElement(track, "box", attributes)
        previous_box = box
    ElementTree.indent(root)
    return ElementTree.ElementTree(root)
