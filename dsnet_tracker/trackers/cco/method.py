"""The host side of MSC-CCO. This module does not import torch."""

from typing import TYPE_CHECKING, Any, ClassVar

import cv2
import numpy as np

from dsnet_tracker.core.results import Box, Image
from dsnet_tracker.trackers.settings import CcoSettings
from dsnet_tracker.trackers.step.correlation_method import CorrelationMethod
from dsnet_tracker.trackers.step.records import TrainingCrop

if TYPE_CHECKING:
    from dsnet_tracker.features.feature_maps import Features
    from dsnet_tracker.models.model import Model
    from dsnet_tracker.trackers.step.online_model import AppearanceModel

_ROTATION_DEGREES, _BLUR_SIGMA = 25, 2


class CcoMethod(CorrelationMethod[CcoSettings]):
    """MSC-CCO."""

    host_settings: ClassVar[dict[str, Any]] = CorrelationMethod.host_settings | {
        "solve_every": True,
        "augment": True,
    }

    def build_appearance_model(self, model: "Model", example: "Features") -> "AppearanceModel":
        from dsnet_tracker.trackers.cco.filter import CcoFilter
        from dsnet_tracker.trackers.filter_bank import FilterBank

        settings = self.settings
        return FilterBank(settings, example, lambda name, stack: CcoFilter(name, stack, settings))

    def schedule_appearance_updates(self, frame_count: int) -> dict[str, float]:
        return super().schedule_appearance_updates(frame_count) | {
            f"{name}.solve": 1.0
            for phase, name in enumerate(self.filter_names, frame_count + 1)
            if phase % self.settings.solve_every == 0
        }

    def make_training_crops(self, pixels: Image, box: Box) -> list[TrainingCrop]:
        (first,) = super().make_training_crops(pixels, box)
        if not (self.settings.augment and "deep" in self.filter_names):
            return [first]
        return [first, *(first._replace(pixels=crop) for crop in _augment_crop(pixels, box))]


def _augment_crop(pixels: Image, box: Box) -> list[Image]:
    """Return the crop mirrored, rotated both ways and blurred, with the target's center fixed."""
    x, y = box.center[0] - 0.5, box.center[1] - 0.5
    transforms = [np.array([[-1, 0, 2 * x], [0, 1, 0]], np.float64)]
    for angle in (-_ROTATION_DEGREES, _ROTATION_DEGREES):
        transforms.append(np.asarray(cv2.getRotationMatrix2D((x, y), angle, 1)))
    crops = [
        cv2.warpAffine(pixels, transform, pixels.shape[:2], borderMode=cv2.BORDER_REPLICATE)
        for transform in transforms
    ]
    crops.append(cv2.GaussianBlur(pixels, (0, 0), _BLUR_SIGMA))
    return [np.asarray(crop, np.uint8) for crop in crops]
