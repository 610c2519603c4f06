"""MSC-CCO's filter: confined by a spatial penalty, and trained on a sample memory."""

from typing import NamedTuple

import torch
from torch import Tensor

from dsnet_tracker.features.channels import ChannelStack, subtract_mean
from dsnet_tracker.features.feature_maps import Features
from dsnet_tracker.filters import continuous, fourier, projection, windows
from dsnet_tracker.filters.sample_memory import create_memory
from dsnet_tracker.models.dsnet import CELL
from dsnet_tracker.trackers.filter_bank import CorrelationFilter
from dsnet_tracker.trackers.settings import CcoSettings
from dsnet_tracker.trackers.step.records import Feedback

_RGB_AXIS_COUNT = 3


class CcoState(NamedTuple):
    """The filter of each target."""

    projection: Tensor
    """(batch, projected channels, channels), including the channels' gains."""
    problem: continuous.FilterProblem


class CcoFilter(CorrelationFilter):
    """The filter `name`, `fine` or `deep`, on the channels of `stack`."""

    update_methods = ("update", "solve")
    window: Tensor
    kernel: Tensor

    def __init__(self, name: str, stack: ChannelStack, settings: CcoSettings) -> None:
        super().__init__()
        self.stack, self.settings, self.sigma = stack, settings, getattr(settings, name).sigma
        # Rotated and blurred samples would make the fine filter less precise.
        self._crop_count = None if name == "deep" else 1
        side = min(stack.side, settings.bandwidth)
        self._stride = settings.window.side / side
        self.operator = continuous.ContinuousOperator(side)
        self.transform = fourier.FourierTransform(stack.side, side, settings.window.side // CELL)
        window = windows.make_full_window(stack.side, settings.flat_window)
        kernel = continuous.make_interpolation_spectrum(stack.side, side) / side**2
        self.register_buffer("window", window, persistent=False)
        self.register_buffer("kernel", kernel.repeat(1, 2, 1), persistent=False)

    def initialize(self, features: Features, boxes: Tensor) -> CcoState:
        settings, operator, box = self.settings, self.operator, boxes[:1]
        gains = self.stack.compute_gains(features, boxes)[:1]
        maps = subtract_mean(self.stack.extract_maps(features)[: self._crop_count]) * gains
        center, size = windows.convert_to_cells(box, self._stride)
        label, penalty = self._make_label(size), self._make_penalty(size)
        samples = operator.shift_to_origin(self._interpolate_maps(maps), center)[None]
        axes = self._compute_principal_axes(maps)
        values = maps.new_zeros(1, len(axes), operator.side, operator.side)
        estimate = projection.FactorizedFilter(values, axes)
        for _ in range(settings.projection_steps):
            iterations = settings.first_iterations // settings.projection_steps
            estimate = projection.run_gauss_newton_step(
                operator, samples, label, penalty, estimate, iterations
            )
        samples = projection.project_spectra(estimate.projection, samples)
        # The first iterations run without the memory's empty slots.
        problem = operator.create_problem(
            create_memory(samples, 0), label, penalty, estimate.values
        )
        if not settings.projection_steps:
            problem = operator.solve(problem, settings.first_iterations)
        problem = problem._replace(memory=create_memory(samples, settings.memory))
        return CcoState(estimate.projection * gains.view(1, 1, -1), problem)

    def compute_response(self, state: CcoState, features: Features) -> tuple[Tensor, Tensor]:
        maps = self.stack.extract_maps(features)
        projected = (state.projection @ maps.flatten(2)).unflatten(2, maps.shape[2:])
        sample = self._interpolate_maps(subtract_mean(projected))
        response = fourier.sum_products(sample, state.problem.spectrum, 1)
        return self.transform.invert(response), sample

    def update(self, state: CcoState, sample: Tensor, feedback: Feedback) -> CcoState:
        center, size = windows.convert_to_cells(feedback.box, self._stride)
        sample = self.operator.shift_to_origin(sample, center)
        problem = self.operator.add_sample(state.problem, sample, feedback.rate)
        return state._replace(problem=problem._replace(penalty=self._make_penalty(size)))

    def solve(self, state: CcoState, sample: Tensor, feedback: Feedback) -> CcoState:
        """Return the state after one round of conjugate-gradient iterations on the memory."""
        return state._replace(problem=self.operator.solve(state.problem, self.settings.iterations))

    def _interpolate_maps(self, maps: Tensor) -> Tensor:
        """Return the Fourier series of the interpolated, windowed maps (Eq. 13)."""
        spectrum: Tensor = self.transform(maps * self.window)
        return spectrum * self.kernel

    def _compute_principal_axes(self, maps: Tensor) -> Tensor:
        axis_counts = []
        for name in self.stack.names:
            count = getattr(self.settings.channels, name.removeprefix("backbone_"), _RGB_AXIS_COUNT)
            axis_counts.append(min(count, self.stack.reliable_count) if name == "deep" else count)
        # The narrower window makes the axes describe the target rather than its surroundings.
        blocks = (maps * self.window**4).transpose(0, 1).split(self.stack.channel_counts)
        return projection.compute_principal_axes(blocks, axis_counts)

    def _make_label(self, size: Tensor) -> Tensor:
        """Return the spectrum of a Gaussian at the origin."""
        operator, center = self.operator, torch.full_like(size, self.operator.side // 2)
        label = windows.make_gaussian(center, self.sigma * size.prod(1, True).sqrt(), operator.side)
        return operator.shift_to_origin(operator.transform(label[:, None]), center)[:, 0]

    def _make_penalty(self, size: Tensor) -> Tensor:
        edge_value = self.settings.penalty
        return self.operator.make_penalty(
            size, self.settings.penalty_floor * edge_value, edge_value
        )
