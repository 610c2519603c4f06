"""The update schedule of the correlation-filter methods. This module does not import torch."""

from typing import Any, ClassVar, TypeVar

from dsnet_tracker.models.settings import BlockName
from dsnet_tracker.trackers.settings import CorrelationSettings
from dsnet_tracker.trackers.step.method import TrackingMethod, compound_rate

SettingsT = TypeVar("SettingsT", bound=CorrelationSettings)


def group_blocks(settings: CorrelationSettings) -> dict[str, list[BlockName]]:
    """Return the blocks of channels of the filters `fine` and `deep`, if they have any."""
    deep = [name for name in settings.features if "deep" in name and settings.separate_deep]
    fine = [name for name in settings.features if name not in deep]
    return {name: blocks for name, blocks in (("fine", fine), ("deep", deep)) if blocks}


class CorrelationMethod(TrackingMethod[SettingsT]):
    """The base of MSC-DCF and MSC-CCO."""

    host_settings: ClassVar[dict[str, Any]] = {
        "sample_every": True,
        "fine": {"rate"},
        "deep": {"rate"},
    }

    def __init__(self, settings: SettingsT) -> None:
        super().__init__(settings)
        self.filter_names = list(group_blocks(settings))

    def schedule_appearance_updates(self, frame_count: int) -> dict[str, float]:
        interval = self.settings.sample_every
        # The filters are out of phase, so that no frame has the cost of both updates.
        return {
            f"{name}.update": compound_rate(getattr(self.settings, name).rate, interval)
            for phase, name in enumerate(self.filter_names, frame_count)
            if phase % interval == 0
        }
