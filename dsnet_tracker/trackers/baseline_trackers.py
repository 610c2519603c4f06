"""OpenCV's trackers with our `init` and `update` interface, as baselines for comparison."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import cv2

from dsnet_tracker.core.errors import InputError, ModelError
from dsnet_tracker.core.results import Box, Image, Result, State
from dsnet_tracker.geometry.boxes import validate_box


class BaselineDefinition(NamedTuple):
    class_name: str
    """The tracker's class in `cv2`."""
    model_patterns: dict[str, str]
    """For each parameter that takes an ONNX file, the glob pattern of the file's stem."""


BASELINE_TRACKERS = {
    "csrt": BaselineDefinition("TrackerCSRT", {}),
    "kcf": BaselineDefinition("TrackerKCF", {}),
    "nano": BaselineDefinition(
        "TrackerNano", {"backbone": "*nanotrack*backbone*", "neckhead": "*nanotrack*head*"}
    ),
    "vit": BaselineDefinition("TrackerVit", {"net": "*vittrack*"}),
}


class BaselineTracker:
    """TRACKING whenever OpenCV reports success, else LOST at the last box. Runs on the CPU."""

    device = "cpu"

    def __init__(self, name: str, model_directory: Path | None = None) -> None:
        class_name, model_patterns = BASELINE_TRACKERS[name]
        if not hasattr(cv2, class_name):
            raise ModelError(
                f"this OpenCV has no {class_name}: install opencv-contrib-python-headless"
            )
        self._name, self._tracker_class = name, getattr(cv2, class_name)
        self._parameters = getattr(cv2, f"{class_name}_Params")()
        digest = hashlib.sha256(f"{name} {cv2.__version__}".encode())
        for parameter, pattern in model_patterns.items():
            paths = sorted(model_directory.glob(f"{pattern}.onnx")) if model_directory else []
            if not paths:
                raise ModelError(
                    f"{name} needs a file {pattern}.onnx in the --peer-models directory"
                )
            setattr(self._parameters, parameter, str(paths[0]))
            digest.update(paths[0].read_bytes())
        self.fingerprint = digest.hexdigest()
        self._tracker = self._create_tracker()
        self._has_network, self._is_initialized = bool(model_patterns), False
        self._box = Box(0, 0, 0, 0)

    def init(self, image: Image, box: Box) -> Result:
        """Start on `box`, in 0-based pixels of the BGR `image`."""
        self._box = validate_box(box, image.shape[1], image.shape[0])
        if self._is_initialized and not self._has_network:  # KCF keeps state across `init`.
            self._tracker = self._create_tracker()
        self._is_initialized = True
        try:
            self._tracker.init(image, tuple(round(value) for value in self._box))
        except cv2.error as error:
            raise InputError(f"{self._name} cannot start on {box}: {error.err}") from None
        return Result(self._box, 1.0, State.TRACKING)

    def update(self, image: Image) -> Result:
        """Track the target into the next BGR `image`."""
        try:
            is_found, box = self._tracker.update(image)
        except cv2.error:  # Raised for a box that has no area or has left the image.
            return Result(self._box, 0.0, State.LOST)
        if is_found:
            self._box = Box(*map(float, box))
        score = self._tracker.getTrackingScore() if self._has_network else is_found
        confidence = min(max(float(score), 0.0), 1.0)
        return Result(self._box, confidence, State.TRACKING if is_found else State.LOST)

    def _create_tracker(self) -> Any:
        try:
            return self._tracker_class.create(self._parameters)
        except cv2.error as error:
            raise ModelError(f"cannot load the model of {self._name}: {error.err}") from None
