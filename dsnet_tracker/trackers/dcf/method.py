"""The host side of MSC-DCF. This module does not import torch."""

from typing import TYPE_CHECKING

from dsnet_tracker.trackers.settings import DcfSettings
from dsnet_tracker.trackers.step.correlation_method import CorrelationMethod

if TYPE_CHECKING:
    from dsnet_tracker.features.feature_maps import Features
    from dsnet_tracker.models.model import Model
    from dsnet_tracker.trackers.step.online_model import AppearanceModel


class DcfMethod(CorrelationMethod[DcfSettings]):
    """MSC-DCF."""

    exports_initialization = True

    def build_appearance_model(self, model: "Model", example: "Features") -> "AppearanceModel":
        from dsnet_tracker.trackers.dcf.filter import DcfFilter
        from dsnet_tracker.trackers.filter_bank import FilterBank

        settings = self.settings
        return FilterBank(settings, example, lambda name, stack: DcfFilter(name, stack, settings))
