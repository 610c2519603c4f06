"""The training objective: the correlation-filter layer (Wu et al., Eq. 1 and 2) and the heads."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dsnet_tracker.filters import windows
from dsnet_tracker.models.backbones import STRIDES, Levels
from dsnet_tracker.models.dsnet import CELL, DEEP_CHANNELS, concatenate_branches, upsample_2x
from dsnet_tracker.models.model import Model
from dsnet_tracker.training import tracking_layers
from dsnet_tracker.training.augment import TrainingBatch
from dsnet_tracker.training.distillation import TEACHER_CHANNELS
from dsnet_tracker.training.settings import LossSettings

Metrics = dict[str, Tensor]
"""Scalars by the names of the training curves."""


class Objective(nn.Module):
    """A model with its losses. The metric `loss` is minimised; the others are only logged."""

    def __init__(self, model: Model, settings: LossSettings, symmetric: bool) -> None:
        super().__init__()
        self.model, self.settings, self.symmetric = model, settings, symmetric
        # The inverse temperature of each response in the ranking loss.
        response_count = 1 + settings.separate_branches + (settings.cell_classifier > 0)
        self.log_gains = nn.Parameter(torch.full((response_count,), 2.0))
        self.log_gains.requires_grad_(settings.ranking > 0)
        if settings.distillation:
            channels = DEEP_CHANNELS + sum(model.dsnet.backbone.channels[1:])
            self.teacher_projection = nn.Conv2d(channels, TEACHER_CHANNELS, 1)
        self.loss_weights = {
            "edges": 10,
            "spread": 0.1,
            "match": 0.3,
            "filter": 1,
            "ranking": settings.ranking,
            "cell_classifier": settings.cell_classifier,
            "distillation": settings.distillation,
            "target_map": 1,
            "peak_hits": 0,
        }

    def forward(self, batch: TrainingBatch, teacher_maps: Tensor | None = None) -> Metrics:
        """`teacher_maps` are the `Teacher`'s output, required if `settings.distillation`."""
        all_levels = self.model.dsnet.levels(batch.crops)
        metrics = self._compute_box_losses(all_levels, batch)
        if not self.settings.box_head_only:
            levels = Levels(*(level[: len(batch.boxes)] for level in all_levels))
            branches = self.model.dsnet.branches(levels)
            cell_features = None
            if self.settings.cell_classifier or teacher_maps is not None:
                step = branches[1].shape[-1] // levels.middle.shape[-1]
                blocks = branches[1][..., ::step, ::step], levels.middle, upsample_2x(levels.deep)
                cell_features = torch.cat(blocks, 1)
            with torch.autocast(batch.crops.device.type, enabled=False):
                metrics = self._compute_response_losses(branches, cell_features, batch) | metrics
            metrics["target_map"] = self._compute_target_map_loss(levels, batch.boxes)
            if teacher_maps is not None and cell_features is not None:
                projected = self.teacher_projection(cell_features[: len(teacher_maps)]).float()
                similarity = functional.cosine_similarity(projected, teacher_maps)
                metrics["distillation"] = 1 - similarity.mean()
        terms = [self.loss_weights[name] * value for name, value in metrics.items()]
        return {"loss": torch.stack(terms).sum()} | metrics

    def _select_templates(self, values: Tensor) -> Tensor:
        """Of values for all pairs' first crops and then their second, those of the templates."""
        return values if self.symmetric else values[: len(values) // 2]

    def _select_searches(self, values: Tensor) -> Tensor:
        """The values of each template's search crop."""
        return self._select_templates(values.roll(len(values) // 2, 0))

    def _compute_response_losses(
        self, branches: tuple[Tensor, Tensor], cell_features: Tensor | None, batch: TrainingBatch
    ) -> Metrics:
        settings, side = self.settings, branches[0].shape[-1]
        groups = branches if settings.separate_branches else (concatenate_branches(*branches),)
        sigmas = (settings.shallow_sigma, settings.deep_sigma)
        boxes = torch.cat([batch.boxes[:, :2] - 0.5, batch.boxes[:, 2:]], 1) / CELL
        template_boxes, centers = self._select_templates(boxes), self._select_searches(boxes)[:, :2]
        extents = template_boxes[:, 2:].prod(1, keepdim=True).sqrt()
        responses, errors = [], []
        for maps, sigma in zip(groups, sigmas, strict=False):
            ratio = maps.shape[-1] / side
            responses.append(
                self._apply_filter(maps, template_boxes * ratio, sigma * extents * ratio, side)
            )
            label = windows.make_gaussian(centers, sigma * extents, side)
            errors.append(_compute_relative_error(responses[-1], label))  # Eq. 1
        metrics = {"filter": torch.stack(errors).mean()}
        if settings.cell_classifier and cell_features is not None:
            response, metrics["cell_classifier"] = self._apply_cell_classifier(
                cell_features.float(), boxes * (CELL / STRIDES[1]), side
            )
            responses.append(response)
        logits = (torch.stack(responses, -1) * self.log_gains.exp()).sum(-1).flatten(1)
        label = windows.make_gaussian(centers, sigmas[0] * extents, side).flatten(1)
        metrics["ranking"] = functional.kl_div(
            logits.log_softmax(1), label / label.sum(1, True), reduction="batchmean"
        )
        peaks = logits.argmax(1)
        distances = (torch.stack([peaks % side, peaks // side], 1) - centers).norm(dim=1)
        metrics["peak_hits"] = (distances < 0.25 * extents[:, 0]).float().mean()
        return metrics

    def _apply_filter(self, maps: Tensor, boxes: Tensor, sigma: Tensor, output_side: int) -> Tensor:
        """The search crops' responses. The templates' `boxes` and `sigma` are in cells."""
        side = maps.shape[-1]
        maps = maps.to(torch.float32, memory_format=torch.contiguous_format)
        maps = maps - maps.mean((2, 3), keepdim=True)
        if self.settings.masked:
            mask = windows.make_target_mask(boxes[:, :2], boxes[:, 2:], side)
            template = self._select_templates(maps) * mask[:, None]
        else:
            maps = maps * windows.make_full_window(side, device=maps.device)
            template = self._select_templates(maps)
        label = windows.make_gaussian(boxes[:, :2], sigma, side)
        return tracking_layers.compute_filter_response(
            template, label, self._select_searches(maps), self.settings.regularization, output_side
        )

    def _apply_cell_classifier(
        self, maps: Tensor, boxes: Tensor, output_side: int
    ) -> tuple[Tensor, Tensor]:
        """The search crops' pooled scores, and the error. All crops' `boxes` are in cells."""
        sigmas = tracking_layers.CELL_LABEL_SIGMA * boxes[:, 2:]
        labels = windows.make_gaussian(boxes[:, :2], sigmas, maps.shape[-1])
        scores = tracking_layers.compute_cell_scores(
            self._select_templates(maps),
            self._select_templates(labels),
            self._select_searches(maps),
        )
        sizes = self._select_searches(boxes)[:, 2:]
        return (
            tracking_layers.pool_cell_scores(scores, sizes, output_side),
            _compute_relative_error(scores, self._select_searches(labels)),
        )

    def _compute_box_losses(self, levels: Levels, batch: TrainingBatch) -> Metrics:
        head, pair_count = self.model.box_head, len(batch.boxes) // 2
        negative_count = len(batch.crops) - 2 * pair_count

        def embed_boxes(boxes: Tensor, first_crop: int = 0) -> Tensor:
            selected = (level[first_crop : first_crop + len(boxes)] for level in levels)
            return head.embed(Levels(*selected), boxes)

        templates, regions = (
            embed_boxes(self._select_templates(batch.boxes)),
            embed_boxes(batch.proposals),
        )
        second_crops = slice(pair_count, pair_count + negative_count)
        negatives = [
            embed_boxes(batch.proposals[second_crops], 2 * pair_count),  # The occluded target.
            embed_boxes(batch.background_boxes[second_crops], pair_count),
            regions.index_select(0, batch.negative_indices[:negative_count]),
        ]
        estimate = head(
            torch.cat([self._select_searches(regions), *negatives]),
            torch.cat([templates, *[templates[:negative_count]] * len(negatives)]),
        )
        positive_count = len(templates)
        boxes, proposals = (
            self._select_searches(batch.boxes),
            self._select_searches(batch.proposals),
        )
        offsets, half_sizes = boxes[:, :2] - proposals[:, :2], boxes[:, 2:] / 2
        expected_edges = torch.cat([offsets - half_sizes, offsets + half_sizes], 1)
        expected_edges = expected_edges / proposals[:, 2:].repeat(1, 2)
        errors = (estimate.edges[:positive_count] - expected_edges).abs()
        log_spread = estimate.log_spread[:positive_count]
        # A negative from the same video may be the target itself, so it has no weight.
        is_valid = batch.has_negative[:negative_count]
        weights = torch.cat([is_valid.new_ones(positive_count + 2 * negative_count), is_valid])
        labels = torch.arange(len(weights), device=weights.device) < positive_count
        return {
            "edges": errors.mean(),
            "spread": (errors.detach() * torch.exp(-log_spread) + log_spread).mean(),
            "match": functional.binary_cross_entropy_with_logits(
                estimate.match[:, 0], labels.float(), weights.float()
            ),
        }

    def _compute_target_map_loss(self, levels: Levels, boxes: Tensor) -> Tensor:
        logits = self.model.target_map(levels).float()
        stride = STRIDES[1]
        labels = windows.make_tukey_window(
            (boxes[:, :2] - 0.5) / stride, boxes[:, 2:] / stride + 1, logits.shape[-1], 0.7
        )
        return functional.binary_cross_entropy_with_logits(logits, labels)


def _compute_relative_error(responses: Tensor, labels: Tensor) -> Tensor:
    return (responses - labels).square().sum() / labels.square().sum()
