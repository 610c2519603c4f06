"""Finding the initial target of `track --class` with an object detector."""

from collections.abc import Iterator
from typing import NamedTuple

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Box
from dsnet_tracker.detection.detector import DetectorSettings, ObjectDetector
from dsnet_tracker.io.recordings import RecordedFrame
from dsnet_tracker.pipeline.selection import select_detection

DETECTION_INTERVAL = 10
"""Frames between attempts: a detector costs many times what a tracked frame does."""


class InitialTarget(NamedTuple):
    """The frame in which tracking starts, and the target in it."""

    frame_number: int
    """1-based."""
    frame: RecordedFrame
    box: Box


def find_initial_target(
    frames: Iterator[RecordedFrame], class_name: str, model: str | None, device: str
) -> InitialTarget:
    """Consume `frames` up to the first in which the node's default policy selects a detection.

    Args:
        frames: The recording, from its first frame.
        class_name: One of the model's classes, in any letter case.
        model: A Hugging Face hub name or a directory. None: the detector node's default.
        device: auto, cpu, cuda or cuda:N.

    Raises:
        InputError: The model has no such class, or no frame has an unambiguous detection.
    """
    overrides = {"device": device} | ({"model": model} if model else {})
    detector, reason = ObjectDetector(DetectorSettings.parse(overrides)), ""
    class_names = sorted({name.casefold() for name in detector.class_names.values()} - {"n/a"})
    if class_name.casefold() not in class_names:
        raise InputError(f"the detector has no class {class_name!r}: {', '.join(class_names)}")
    for index, frame in enumerate(frames):
        if index % DETECTION_INTERVAL:
            continue
        try:
            image, depth = frame.load_image(), frame.load_depth() if frame.load_depth else None
            detections, size = detector.detect_objects(image), (image.shape[1], image.shape[0])
            detection = select_detection(detections, class_name, size, depth=depth)
        except InputError as error:
            reason = f"in frame {index + 1}, {error}"
        else:
            return InitialTarget(index + 1, frame, detection.box)
    raise InputError(f"--class {class_name} selected no target: {reason}")
