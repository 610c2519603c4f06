"""Augmentation of a whole batch on its device, with fixed shapes and no host synchronisation.

Crops are (count, 3, side, side) float BGR here; boxes are center x, y, w, h in crop pixels.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from dsnet_tracker.training import photometric
from dsnet_tracker.training.loader import PairBatch
from dsnet_tracker.training.photometric import sample_flags, sample_normal, sample_uniform
from dsnet_tracker.training.samples import OUTLINE_EXPONENT
from dsnet_tracker.training.settings import AugmentSettings

_OUTLINE_POINT_COUNT = 48
_KNOT_COUNT = 8


class TrainingBatch(NamedTuple):
    """All pairs' first crops, then their second. Boxes are as in `PairGeometry`."""

    crops: Tensor
    """(count, 3, side, side). The last are second crops with the target fully occluded."""
    boxes: Tensor
    proposals: Tensor
    background_boxes: Tensor
    negative_indices: Tensor
    """(2 × pairs,): the crop with the most similar target, from another video if there is one."""
    has_negative: Tensor
    """(2 × pairs,): whether that crop is from another video."""


class TargetCrops(NamedTuple):
    crops: Tensor
    boxes: Tensor

    def select(self, indices: Tensor) -> "TargetCrops":
        return TargetCrops(self.crops[indices], self.boxes[indices])


def augment_batch(batch: PairBatch, settings: AugmentSettings) -> TrainingBatch:
    """Apply every augmentation, with random numbers from the device's default generator."""
    count, device = len(batch.crops), batch.crops.device
    pair_count = count // 2
    crops = batch.crops.permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)
    if settings.channel_shuffle:
        is_shuffled = sample_flags(crops[:pair_count], settings.channel_shuffle, 1)
        keys = is_shuffled * sample_uniform(is_shuffled, 0, 1e4, 3) + torch.arange(3, device=device)
        crops = crops.gather(1, keys.argsort(1).repeat(2, 1)[..., None, None].expand_as(crops))
    targets = TargetCrops(*deform_crops(crops, batch.boxes, batch.deformations))
    is_other_video = batch.video_ids[:, None] != batch.video_ids
    has_negative = is_other_video.any(1)
    similar = (_compute_target_distances(targets) - 1e3 * is_other_video).argmin(1)
    donors = (sample_uniform(crops, 0, 1, count) + is_other_video).argmax(1)
    occluded_count = (pair_count + 2) // 3
    sources = torch.arange(count + occluded_count, device=device)
    sources = torch.where(sources < count, sources, sources - pair_count)
    crops, boxes = targets.select(sources)

    def apply_to_subset(
        probability: float, augment: Callable[[TargetCrops, Tensor], Tensor]
    ) -> None:
        """Call `augment` on a subset of fixed size, with its crops' indices in `targets`."""
        if subset_size := math.ceil(probability * len(crops)):
            subset = sample_uniform(crops, 0, 1).argsort()[:subset_size]
            selected = TargetCrops(crops[subset], boxes[subset])
            is_applied = sample_flags(subset, probability * len(crops) / subset_size, 1, 1, 1)
            crops[subset] = torch.where(
                is_applied, augment(selected, sources[subset]), selected.crops
            )

    def select_donors(indices: Tensor, choices: Tensor) -> TargetCrops:
        """Without another video in the batch, a donor's target is moved to a background box."""
        selected = targets.select(choices[indices])
        background = torch.cat(
            [selected.boxes[:, :2] + crops.shape[-1] / 2, selected.boxes[:, 2:]], 1
        )
        return selected._replace(
            boxes=torch.where(has_negative[indices, None], selected.boxes, background)
        )

    def select_neighbors(indices: Tensor) -> TargetCrops:
        is_copy = sample_flags(indices, 0.4) | ~has_negative[indices]
        return targets.select(
            torch.where(is_copy, (indices + pair_count) % count, similar[indices])
        )

    apply_to_subset(
        settings.background, lambda x, i: replace_background(x, select_donors(i, donors))
    )
    apply_to_subset(
        settings.distractor, lambda x, i: paste_distractor(x, select_donors(i, similar))
    )
    apply_to_subset(settings.neighbor, lambda x, i: paste_neighbor(x, select_neighbors(i)))
    apply_to_subset(
        settings.occlusion,
        lambda x, i: occlude_partially(x, select_donors(i, donors), settings.bar_occlusion),
    )
    occluders = torch.where(sample_flags(donors, 0.5), donors, similar)
    crops[count:] = occlude_fully(
        TargetCrops(crops[count:], boxes[count:]), select_donors(sources[count:], occluders)
    )
    apply_to_subset(settings.blur, lambda x, _: photometric.blur_crops(x.crops))
    apply_to_subset(settings.light, lambda x, _: photometric.jitter_lighting(x.crops))
    apply_to_subset(settings.strong_light, lambda x, _: photometric.change_illuminant(x.crops))
    is_grey = sample_flags(crops[:pair_count], settings.grey, 1, 1, 1)[sources % pair_count]
    crops = torch.where(is_grey, photometric.convert_to_grey(crops), crops)
    return TrainingBatch(
        crops.round_().contiguous(memory_format=torch.channels_last),
        targets.boxes,
        batch.proposals,
        batch.background_boxes,
        similar,
        has_negative,
    )


def deform_crops(crops: Tensor, boxes: Tensor, deviations: Tensor) -> tuple[Tensor, Tensor]:
    """The crops and boxes under smooth random displacements of `deviations` target sizes."""
    side = crops.shape[-1]
    knots = sample_normal(crops, 1, 2, _KNOT_COUNT, _KNOT_COUNT)
    knots = knots * (deviations[:, None] * boxes[:, 2:])[..., None, None]
    # Bicubic upsampling as two matrix products, which is much faster than `interpolate`.
    identity = torch.eye(_KNOT_COUNT, device=crops.device)[None, None]
    basis = functional.interpolate(identity, (side, _KNOT_COUNT), mode="bicubic")[0, 0]
    displacements = basis @ knots @ basis.T
    steps = torch.arange(side, device=crops.device) + 0.5
    pixels = torch.stack(torch.meshgrid(steps, steps, indexing="xy"))
    deformed = _sample_bilinear(crops, (pixels + displacements).permute(0, 2, 3, 1))
    # The displacements map new pixels to old ones; the outline needs the inverse, by iteration.
    angles = torch.arange(_OUTLINE_POINT_COUNT, device=crops.device) * (
        2 * math.pi / _OUTLINE_POINT_COUNT
    )
    circle = torch.stack([angles.cos(), angles.sin()], 1)
    outline = circle.sign() * circle.abs() ** (2 / OUTLINE_EXPONENT) / 2
    points = original = boxes[:, None, None, :2] + outline * boxes[:, None, None, 2:]
    for _ in range(3):
        points = original - _sample_bilinear(displacements, points).permute(0, 2, 3, 1)
    low, high = points[:, 0].amin(1), points[:, 0].amax(1)
    return deformed, torch.cat([(low + high) / 2, high - low], 1)


def replace_background(targets: TargetCrops, donors: TargetCrops) -> Tensor:
    """Keep the target with a random margin, so that the seam does not reveal its box."""
    centers, sizes = targets.boxes.split(2, 1)
    margins = sample_uniform(sizes, 0.08, 0.45, 2, 2) * sizes[:, None]
    side = targets.crops.shape[-1]
    mask = _make_mask(side, centers + margins.diff(dim=1)[:, 0] / 2, sizes + margins.sum(1), 3)
    shifts = _sample_directions(sizes) * sample_uniform(sizes, side / 3, side * 2 / 3, 1)
    return _warp_donors(donors, centers + shifts).lerp_(targets.crops, mask)


def paste_distractor(targets: TargetCrops, donors: TargetCrops) -> Tensor:
    """Paste the donor's target, at about this target's size, where it does not overlap it."""
    offsets = _sample_directions(targets.boxes) * sample_uniform(targets.boxes, 1.1, 1.7, 1)
    return _paste_target(targets, donors, offsets)


def paste_neighbor(targets: TargetCrops, donors: TargetCrops) -> Tensor:
    """Paste the donor's target adjacent to this one, usually to its left or right."""
    signs = 2.0 * sample_flags(targets.boxes, 0.5, 1) - 1
    offsets = torch.cat([signs, sample_normal(signs, 0.25, 1)], 1)
    offsets = torch.where(sample_flags(signs, 0.25, 1), offsets.flip(1), offsets)
    return _paste_target(targets, donors, offsets * sample_uniform(signs, 0.65, 1.15, 1))


def occlude_partially(targets: TargetCrops, donors: TargetCrops, bar_probability: float) -> Tensor:
    """Paste an oval patch of the donor over a part of the target, or a bar across it."""
    centers, sizes = targets.boxes.split(2, 1)
    directions = functional.normalize(sample_normal(sizes, 1, 2), dim=1)
    centers = centers + directions * sizes * sample_uniform(sizes, 0.3, 0.7, 1)
    bars = functional.pad(sample_uniform(sizes, 0.2, 0.6, 1), (0, 1), value=6.0)
    bars = torch.where(sample_flags(sizes, 0.3, 1), bars.flip(1), bars)
    ovals = sample_uniform(sizes, 0.4, 1.0, 2)
    shapes = torch.where(sample_flags(sizes, bar_probability, 1), bars, ovals)
    mask = _make_mask(targets.crops.shape[-1], centers, shapes * sizes, 0.7)
    return targets.crops.lerp(_warp_donors(donors, centers + sample_normal(sizes, 30, 2)), mask)


def occlude_fully(targets: TargetCrops, donors: TargetCrops) -> Tensor:
    """Paste the donor's target, or another part of the donor, over the whole target."""
    centers, sizes = targets.boxes.split(2, 1)
    shifts = sample_normal(sizes, 1, 2) * (5 + 35 * sample_flags(sizes, 0.5, 1))
    mask = _make_mask(
        targets.crops.shape[-1],
        centers + sample_normal(sizes, 0.08, 2) * sizes,
        sample_uniform(sizes, 1.05, 1.7, 2) * sizes,
        1,
    )
    return targets.crops.lerp(_warp_donors(donors, centers + shifts), mask)


def _compute_target_distances(targets: TargetCrops) -> Tensor:
    """(count, count): the difference of the targets' aspect ratios and 6×6 thumbnails."""
    steps = torch.linspace(-0.45, 0.45, 24, device=targets.boxes.device)
    grid = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2)
    points = targets.boxes[:, None, None, :2] + grid * targets.boxes[:, None, None, 2:]
    thumbnails = functional.avg_pool2d(_sample_bilinear(targets.crops, points), 4).flatten(1)
    thumbnails = functional.normalize(thumbnails - thumbnails.mean(1, keepdim=True), dim=1)
    aspects = (targets.boxes[:, 2] / targets.boxes[:, 3]).log()
    return (aspects[:, None] - aspects).abs() - thumbnails @ thumbnails.T


def _paste_target(targets: TargetCrops, donors: TargetCrops, offsets: Tensor) -> Tensor:
    """`offsets` (count, 2) from the target's center are in means of the two targets' sizes."""
    centers, sizes = targets.boxes.split(2, 1)
    pasted_sizes = sizes * sample_normal(sizes, 0.15, 2).exp()
    centers = centers + offsets * (sizes + pasted_sizes) / 2
    signs = functional.pad(2.0 * sample_flags(sizes, 0.5, 1) - 1, (0, 1), value=1.0)
    pasted = _warp_donors(donors, centers, signs * donors.boxes[:, 2:] / pasted_sizes)
    mask = _make_mask(targets.crops.shape[-1], centers, 1.1 * pasted_sizes, 1.5)
    return targets.crops.lerp(photometric.jitter_lighting(pasted), mask)


def _sample_directions(like: Tensor) -> Tensor:
    """(count, 2) points on the square of half-side 1."""
    return functional.normalize(sample_normal(like, 1, 2), math.inf, dim=1)


def _warp_donors(donors: TargetCrops, centers: Tensor, scales: Tensor | None = None) -> Tensor:
    """Move the donors' targets to `centers`, with `scales` donor pixels per output pixel."""
    side = donors.crops.shape[-1]
    steps = torch.arange(side, device=centers.device) + 0.5 - centers[..., None]
    steps = donors.boxes[:, :2, None] + (steps if scales is None else steps * scales[..., None])
    x, y = torch.broadcast_tensors(steps[:, 0, None, :], steps[:, 1, :, None])
    return _sample_bilinear(donors.crops, torch.stack([x, y], 3))


def _sample_bilinear(maps: Tensor, points: Tensor) -> Tensor:
    """`points` are (count, rows, columns, 2) in pixels; the maps are reflected at their border."""
    grid = points * (2 / maps.shape[-1]) - 1
    return functional.grid_sample(maps, grid, padding_mode="reflection", align_corners=False)


def _make_mask(side: int, centers: Tensor, sizes: Tensor, softness: float) -> Tensor:
    """(count, 1, side, side): a superellipse whose edge is blurred by `softness` pixels."""
    steps = torch.arange(side, device=centers.device) + 0.5
    terms = (2 * (steps - centers[..., None]) / sizes[..., None]).abs() ** OUTLINE_EXPONENT
    radii = (terms[:, :1, None, :] + terms[:, 1:, :, None]) ** (1 / OUTLINE_EXPONENT)
    slopes = sizes.amin(1)[:, None, None, None] / (5 * softness)
    return ((1 - radii) * slopes + 0.5).clamp_(0, 1)
