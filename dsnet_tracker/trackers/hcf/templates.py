"""Templates that score many boxes on one feature map: the paper's, and a learned one.

Maps and boxes are as in `sampling`.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from dsnet_tracker.features.channels import subtract_mean
from dsnet_tracker.filters import fourier
from dsnet_tracker.filters.solvers import run_conjugate_gradient
from dsnet_tracker.filters.windows import make_gaussian
from dsnet_tracker.trackers.hcf import sampling
from dsnet_tracker.trackers.hcf.settings import LearningSettings, ObservationSettings

_REGION_SIZE = 3
"""The side of the region that a template is trained on, in box sizes."""


class Template(nn.Module, ABC):
    """The operations on a template's state."""

    @abstractmethod
    def initialize(self, maps: Tensor, box: Tensor) -> Any:
        """Return the state for the target in `box`."""

    @abstractmethod
    def prepare_maps(self, state: Any, maps: Tensor) -> Tensor:
        """Return the part of the scoring that does not depend on the boxes."""

    @abstractmethod
    def score_boxes(self, state: Any, prepared: Tensor, boxes: Tensor) -> Tensor:
        """Return (batch, count) scores, which are about 1 on the target."""

    @abstractmethod
    def update(self, state: Any, maps: Tensor, box: Tensor, rate: Tensor) -> Any:
        """Return the state after learning the target in `box` at the (batch, 1) `rate`."""


class HistogramTemplate(Template):
    """The paper's template. Its state is a running histogram over channels and cells."""

    corners: Tensor

    def __init__(self, cell_count: int) -> None:
        super().__init__()
        corners = sampling.make_lattice(sampling.make_offsets(cell_count + 1, cell_count))
        self.register_buffer("corners", corners, persistent=False)

    def initialize(self, maps: Tensor, box: Tensor) -> Tensor:
        return self._compute_histograms(sampling.compute_integral_image(maps), box)[..., 0]

    def prepare_maps(self, state: Tensor, maps: Tensor) -> Tensor:
        return sampling.compute_integral_image(maps)

    def score_boxes(self, state: Tensor, prepared: Tensor, boxes: Tensor) -> Tensor:
        """Return the Bhattacharyya coefficients, which are 1 − d²."""
        return (state[:, None].sqrt() @ self._compute_histograms(prepared, boxes).sqrt())[:, 0]

    def update(self, state: Tensor, maps: Tensor, box: Tensor, rate: Tensor) -> Tensor:
        return torch.lerp(state, self.initialize(maps, box), rate)

    def _compute_histograms(self, integral_image: Tensor, boxes: Tensor) -> Tensor:
        sums = sampling.sum_cells(integral_image, boxes, self.corners).flatten(1, 3)
        return sums / (sums.sum(1, keepdim=True) + 1e-6)


class LearnedTemplateState(NamedTuple):
    """A learned template with its training data."""

    gain: Tensor
    """(batch, 1, 1, 1): gives the first frame's template unit energy."""
    samples: Tensor
    """(batch, rates, channels, …): the spectra of the running means of the training region."""
    weights: Tensor
    """(batch, channels, cells, cells)."""


class LearnedTemplate(Template):
    """A weight for each channel and cell, fitted to score 1 on the target and 0 beside it.

    This is ridge regression over all shifts of the box within the region around it. The samples
    are normalized to the box's size, so the template scales with each particle.
    """

    region_offsets: Tensor
    lattice: Tensor
    label: Tensor
    rates: Tensor

    def __init__(self, settings: ObservationSettings, learning: LearningSettings) -> None:
        super().__init__()
        self.settings, self.learning = settings, learning
        cells, side = settings.cells, _REGION_SIZE * settings.cells
        self.region_transform = fourier.FourierTransform(side)
        self.weight_transform = fourier.FourierTransform(side, support=cells)
        label = make_gaussian(torch.full((2,), (side - cells) / 2), settings.label * cells, side)
        constants = {
            "region_offsets": sampling.make_offsets(side, cells),
            "lattice": sampling.make_lattice(sampling.make_offsets(cells, cells)),
            "label": fourier.conjugate(self.region_transform(label)),
            "rates": torch.tensor(learning.rates),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

    def initialize(self, maps: Tensor, box: Tensor) -> LearnedTemplateState:
        cells = self.settings.cells
        gain = (maps.var((2, 3), keepdim=True).sum(1, keepdim=True) + 1e-3).rsqrt() / cells
        samples = self._extract_sample(maps, box, gain).repeat_interleave(len(self.rates), 1)
        state = LearnedTemplateState(gain, samples, maps.new_zeros(*maps.shape[:2], cells, cells))
        return self._solve(state, self.learning.first_iterations)

    def prepare_maps(self, state: LearnedTemplateState, maps: Tensor) -> Tensor:
        """Return one map for each template cell: its contribution to the score at each position."""
        weights = (state.weights * state.gain).flatten(2).mT
        prepared: Tensor = (weights @ subtract_mean(maps).flatten(2)).unflatten(2, maps.shape[2:])
        return prepared

    def score_boxes(self, state: LearnedTemplateState, prepared: Tensor, boxes: Tensor) -> Tensor:
        points = sampling.compute_lattice_points(boxes, self.lattice)
        return sampling.sample_points(prepared, points).sum(1)

    def update(
        self, state: LearnedTemplateState, maps: Tensor, box: Tensor, rate: Tensor
    ) -> LearnedTemplateState:
        sample, rates = self._extract_sample(maps, box, state.gain), rate * self.rates
        samples = torch.lerp(state.samples, sample, rates[..., None, None, None, None])
        return self._solve(state._replace(samples=samples), self.learning.iterations)

    def _extract_sample(self, maps: Tensor, box: Tensor, gain: Tensor) -> Tensor:
        patch = sampling.sample_patch(subtract_mean(maps), box, self.region_offsets)
        spectrum: Tensor = self.region_transform(patch * gain)
        return spectrum[:, None]

    def _solve(self, state: LearnedTemplateState, iterations: int) -> LearnedTemplateState:
        result = run_conjugate_gradient(
            lambda weights: self._compute_gradient(state.samples, weights, None),
            state.weights,
            -self._compute_gradient(state.samples, state.weights, self.label),
            iterations,
        )
        return state._replace(weights=result.solution)

    def _compute_gradient(self, samples: Tensor, weights: Tensor, label: Tensor | None) -> Tensor:
        """Return the loss's gradient; without `label`, the normal matrix times `weights`."""
        spectrum = self.weight_transform(weights)[:, None]
        errors = fourier.sum_products(samples, spectrum, 2, conjugate_first=True)
        errors = (errors if label is None else errors - label) / len(self.rates)
        gradient = self.weight_transform.invert(
            fourier.sum_products(samples, errors[:, :, None], 1)
        )
        return gradient + self.settings.regularization * weights
