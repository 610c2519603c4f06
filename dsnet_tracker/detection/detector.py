"""A Hugging Face object-detection model, from images to `Detection` records."""

from typing import Any

import numpy as np
import torch
from pydantic import Field

from dsnet_tracker.core.errors import DeviceError, ModelError
from dsnet_tracker.core.results import Box, Image
from dsnet_tracker.core.settings import Settings
from dsnet_tracker.pipeline.selection import Detection

DEFAULT_DETECTOR = "ustc-community/dfine-nano-coco"
"""D-FINE-N: Apache-2.0, 4 million parameters, the 80 COCO classes."""


class DetectorSettings(Settings):
    model: str = Field(DEFAULT_DETECTOR, min_length=1)
    """A Hugging Face object-detection model with safetensors weights: a hub name or a directory."""
    device: str = "auto"
    """Where the model runs: auto, cpu, cuda or cuda:N."""
    min_score: float = Field(0.5, ge=0, le=1)
    """The lowest score of a reported detection."""
    max_input_size: int = Field(640, ge=64, le=4096)
    """Pixels on the longer side, for models that take any size. Others use their own size."""


class ObjectDetector:
    """Loads the model, which a hub name downloads once into the Hugging Face cache.

    Raises:
        ModelError: The `detect` extra is not installed, or the model cannot be loaded.
    """

    def __init__(self, settings: DetectorSettings | None = None) -> None:
        self.settings = settings = settings or DetectorSettings()
        self._processor, self._model = _load_model(settings.model)
        self.device = settings.device
        if self.device == "auto":
            self.device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            self._model.to(self.device)
        except (RuntimeError, AssertionError) as error:
            raise DeviceError(f"cannot use device {self.device!r}: {_summarize(error)}") from None
        self.class_names: dict[int, str] = self._model.config.id2label
        self._resize_options = {}
        if self._processor.size.get("shortest_edge"):
            size = dict.fromkeys(["shortest_edge", "longest_edge"], settings.max_input_size)
            self._resize_options["size"] = size

    def detect_objects(self, image: Image) -> list[Detection]:
        """Return the detections in a grey, BGR or BGRA image, in its pixels, by falling score."""
        height, width = image.shape[:2]
        bgr = np.broadcast_to(image.reshape(height, width, -1)[..., :3], (height, width, 3))
        inputs = self._processor(
            images=bgr[..., ::-1].copy(),
            input_data_format="channels_last",
            return_tensors="pt",
            **self._resize_options,
        )
        with torch.inference_mode():
            outputs = self._model(**inputs.to(self.device))
        (result,) = self._processor.post_process_object_detection(
            outputs, threshold=self.settings.min_score, target_sizes=[(height, width)]
        )
        corners = result["boxes"].cpu().numpy().clip(0, [width, height] * 2)
        detections = [
            Detection(Box(left, top, right - left, bottom - top), self.class_names[label], score)
            for (left, top, right, bottom), label, score in zip(
                corners.tolist(), result["labels"].tolist(), result["scores"].tolist(), strict=True
            )
            if min(right - left, bottom - top) >= 1
        ]
        return sorted(detections, key=lambda detection: -detection.score)


def _load_model(name: str) -> tuple[Any, Any]:
    """Return the image processor and the model. Pickled weights and remote code are refused."""
    try:
        import transformers
    except ImportError:
        raise ModelError(
            'the detector needs transformers: run pip install ".[detect]" in the checkout'
        ) from None
    transformers.utils.logging.disable_progress_bar()
    try:
        model = transformers.AutoModelForObjectDetection.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
        )
        processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    except Exception as error:  # the hub client, the config parsers and safetensors share no base
        raise ModelError(f"cannot load detector model {name!r}: {_summarize(error)}") from None
    return processor, model.eval()


def _summarize(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
