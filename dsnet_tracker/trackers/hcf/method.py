"""The host side of HCF. This module does not import torch."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.results import Box, Image
from dsnet_tracker.geometry.crops import Crop
from dsnet_tracker.trackers.hcf.settings import HcfSettings
from dsnet_tracker.trackers.step.method import TrackingMethod
from dsnet_tracker.trackers.step.records import TrainingCrop

if TYPE_CHECKING:
    from dsnet_tracker.features.feature_maps import Features
    from dsnet_tracker.models.model import Model
    from dsnet_tracker.trackers.step.online_model import AppearanceModel

_MAX_SHIFT, _MAX_LOG_SCALE = 0.15, 0.2
"""Of the crops for fine-tuning: in crop sides, and as a log ratio."""


class HcfMethod(TrackingMethod[HcfSettings]):
    """The hybrid cascade filter."""

    host_settings: ClassVar[dict[str, Any]] = {
        "seed": True,
        "map": {"tuning_crops"},
        "color": {"rate"},
        "hog": {"rate"},
        "learning": {"every"},
    }

    @property
    def seed(self) -> int:
        return self.settings.seed

    def build_appearance_model(self, model: "Model", example: "Features") -> "AppearanceModel":
        from dsnet_tracker.trackers.hcf.cascade import Cascade

        return Cascade(self.settings, model.target_map, example)

    def schedule_appearance_updates(self, frame_count: int) -> dict[str, float]:
        settings, rates = self.settings, {}
        # Learned templates are out of phase, so that no frame has the cost of several updates.
        is_due = [(frame_count + phase) % settings.learning.every == 0 for phase in range(3)]
        if settings.map.enabled and settings.map.template_share and is_due[0]:
            rates["map.update"] = 1.0
        for phase, name in enumerate(("color", "hog"), 1):
            own = getattr(settings, name)
            if own.enabled and (is_due[phase] or not own.learned):
                rates[f"{name}.update"] = 1.0 if own.learned else own.rate
        return rates

    def make_training_crops(self, pixels: Image, box: Box) -> list[TrainingCrop]:
        """Return the first crop, followed by shifted and scaled ones for the target map."""
        training_crops, side = super().make_training_crops(pixels, box), len(pixels)
        count = self.settings.map.tuning_crops if self.settings.map.enabled else 1
        for shift, log_scale in np.random.default_rng(self.seed).uniform(-1, 1, (count, 2, 2))[1:]:
            x, y = side * (0.5 + _MAX_SHIFT * shift)
            w, h = side * np.exp(_MAX_LOG_SCALE * log_scale)
            crop = Crop(Box.from_center((x, y), (w, h)), side)
            training_crops += super().make_training_crops(crop.extract(pixels), crop.to_crop(box))
        return training_crops

    def split_particles(self, particles: NDArray[Any]) -> list[NDArray[np.float64]]:
        counts = self.settings.particles
        return np.split(particles, [counts.first, counts.first + counts.second])
