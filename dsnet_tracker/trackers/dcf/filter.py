"""MSC-DCF's filter: Eq. 11 of Wu et al., as moving averages of its numerator and denominator."""

from typing import NamedTuple

import torch
from torch import Tensor

from dsnet_tracker.features.channels import ChannelStack, subtract_mean
from dsnet_tracker.features.feature_maps import Features
from dsnet_tracker.filters import dcf, windows
from dsnet_tracker.filters.fourier import FourierTransform
from dsnet_tracker.models.dsnet import CELL
from dsnet_tracker.trackers.filter_bank import CorrelationFilter
from dsnet_tracker.trackers.settings import DcfSettings
from dsnet_tracker.trackers.step.records import Feedback


class DcfState(NamedTuple):
    """The filter of each target. Spectra have the layout of `filters.fourier`."""

    gains: Tensor
    """(batch, channels, 1, 1)."""
    numerator: Tensor
    denominator: Tensor
    regularization: Tensor
    """(batch, 1, 1, 1)."""


class DcfFilter(CorrelationFilter):
    """The filter `name`, `fine` or `deep`, on the channels of `stack`."""

    window: Tensor

    def __init__(self, name: str, stack: ChannelStack, settings: DcfSettings) -> None:
        super().__init__()
        self.stack, self.settings, self.sigma = stack, settings, getattr(settings, name).sigma
        self.transform = FourierTransform(stack.side, output_side=settings.window.side // CELL)
        self.register_buffer("window", windows.make_full_window(stack.side), persistent=False)

    def initialize(self, features: Features, boxes: Tensor) -> DcfState:
        gains = self.stack.compute_gains(features, boxes)
        sample, label = self._make_training_pair(self._extract_sample(features, gains), boxes)
        terms = dcf.compute_filter_terms(self.transform(sample), self.transform(label))
        energy = (sample * sample).sum((1, 2, 3), keepdim=True)
        return DcfState(gains, *terms, self.settings.regularization * energy + 1e-6)

    def compute_response(self, state: DcfState, features: Features) -> tuple[Tensor, Tensor]:
        sample = self._extract_sample(features, state.gains)
        spectrum = dcf.compute_response(
            state.numerator, state.denominator, state.regularization, self.transform(sample)
        )
        return self.transform.invert(spectrum), sample

    def update(self, state: DcfState, sample: Tensor, feedback: Feedback) -> DcfState:
        sample, label = self._make_training_pair(sample, feedback.box)
        numerator, denominator = dcf.compute_filter_terms(
            self.transform(sample), self.transform(label)
        )
        rate = feedback.rate[..., None, None]
        return state._replace(
            numerator=torch.lerp(state.numerator, numerator, rate[..., None]),
            denominator=torch.lerp(state.denominator, denominator, rate),
        )

    def _extract_sample(self, features: Features, gains: Tensor) -> Tensor:
        maps = subtract_mean(self.stack.extract_maps(features)) * gains
        return maps if self.settings.confined else maps * self.window

    def _make_training_pair(self, sample: Tensor, box: Tensor) -> tuple[Tensor, Tensor]:
        """Return the masked sample and its label.

        The label is centered on the target, so the crop that localized it also trains the filter.
        """
        side, (center, size) = self.stack.side, windows.convert_to_cells(box, self.stack.stride)
        if self.settings.confined:
            mask = windows.make_target_mask(center, size * self.settings.mask, side)
            sample = sample * mask[:, None]
        sigma = self.sigma * (size[:, :1] * size[:, 1:]).sqrt()
        return sample, windows.make_gaussian(center, sigma, side)
