"""Batches for contrastive training, synthesised on the device.

Recolouring an object's upper or lower part makes a new identity with the old one's shape and
background: a hard negative. Its two views differ in frame, framing, background and lighting.
"""

import torch
from torch import Tensor
from torch.nn import functional

from dsnet_tracker.models.identity_format import PATCH_HEIGHT, PATCH_WIDTH
from dsnet_tracker.training.identity.patches import CONTEXT, PatchSet, estimate_masks
from dsnet_tracker.training.identity.settings import IdentityTrainSettings

_UPRIGHT_ASPECT = 1.7


class ViewSampler:
    """Draws from torch's global generator of the patches' device."""

    def __init__(self, patches: PatchSet, settings: IdentityTrainSettings) -> None:
        self._patches, self._settings, self._device = patches, settings, patches.pixels.device
        self._starts = patches.counts.cumsum(0) - patches.counts
        is_video = patches.counts > 1
        weights = torch.where(patches.aspects > _UPRIGHT_ASPECT, settings.upright_weight, 1.0)
        self._object_weights = (
            settings.video_fraction * functional.normalize(weights * is_video, 1, 0)
            + (1 - settings.video_fraction) * functional.normalize(weights * ~is_video, 1, 0)
            + 1e-12
        )

    def sample_views(self) -> Tensor:
        """Return (5 × objects, PATCH_HEIGHT, PATCH_WIDTH, 3) views with values from 0 to 255.

        Each object gives two identities. All first views come first, then all second views in the
        same order, and then each object's background without it.
        """
        settings, counts = self._settings, self._patches.counts
        objects = self._object_weights.multinomial(min(settings.objects, len(counts))).repeat(2)
        offsets = (torch.rand(len(objects), device=self._device) * counts[objects]).long()
        pixels = self._patches.pixels[self._starts[objects] + offsets % counts[objects]]
        masks = estimate_masks(pixels)
        images = pixels.permute(0, 3, 1, 2).contiguous() / 255
        # Each object's own background also appears behind other objects, and with no object.
        vacated = images.lerp(images.roll(images.shape[3] // 2, 3), (3 * masks).clamp(max=1))
        images = self._darken_objects(images, masks)
        variants = [
            torch.cat([each, masks], 1) for each in (images, self._recolor_objects(images, masks))
        ]
        layers = torch.stack([each.unflatten(0, (2, -1)) for each in variants], 1).flatten(0, 2)
        count = len(layers)
        views, masks = self._warp_layers(layers, self._sample_normal(count, 2, 0.13), True).split(
            [3, 1], 1
        )

        vacated = self._warp_layers(vacated, self._sample_normal(count // 2, 2, 0.13), True)
        clutter = self._warp_layers(images.flip(2), self._sample_normal(count // 2, 2, 0.9), False)
        backgrounds = torch.cat([vacated.roll(1, 0), clutter])
        backgrounds = backgrounds[torch.randperm(count, device=self._device)]
        neighbors, neighbor_masks = self._place_beside(layers.roll(2, 0), 0.6, 1.5)
        backgrounds = backgrounds.lerp(
            neighbors, neighbor_masks * self._sample_bernoulli(count, 0.4)
        )
        views = views.lerp(
            backgrounds, (1 - masks) * self._sample_bernoulli(count, settings.background)
        )
        occluders, occluder_masks = self._place_beside(layers.roll(3, 0), 1.0, 1.7)
        views = views.lerp(
            occluders, occluder_masks * self._sample_bernoulli(count, settings.occlusion)
        )
        views = self._degrade_views(views)
        return 255 * torch.cat([views, vacated[: count // 4]]).permute(0, 2, 3, 1)

    def _darken_objects(self, images: Tensor, masks: Tensor) -> Tensor:
        """Make some objects dark and dull in both views, as much of a crowd's clothing is."""
        weights = masks * self._sample_bernoulli(len(images) // 2, 0.3).repeat(2, 1, 1, 1)
        return images.lerp(0.225 * (images + images.mean(1, True)), weights)

    def _recolor_objects(self, images: Tensor, masks: Tensor) -> Tensor:
        """Change the colours of each object's upper or lower part, alike in both of its views."""
        count = len(images) // 2
        upper, lower = self._sample_bernoulli(count, 0.75), self._sample_bernoulli(count, 0.5)
        lower = torch.maximum(lower, 1 - upper)
        rows = torch.linspace(-CONTEXT, CONTEXT, images.shape[2], device=self._device)[:, None]
        below = ((rows - self._sample_normal(count, 1, 0.15)[..., None, None]) * 15).sigmoid()
        grey = images.mean(1, True)
        chroma = (images - grey).roll(1, 1)
        for weights in (1 - below) * upper, below * lower:
            log_gain = self._sample_uniform(count, -1, 1).sign() * self._sample_uniform(
                count, 0.3, 1.0
            )
            log_tint = self._sample_normal(count, 3, 1)[..., None, None] * self._sample_uniform(
                count, 0.1, 0.5
            )
            gain = (
                (log_gain * self._sample_bernoulli(count, 0.7) + log_tint).exp().repeat(2, 1, 1, 1)
            )
            saturation = self._sample_uniform(count, -1, 1).repeat(2, 1, 1, 1)
            recolored = grey.addcmul(chroma, saturation).mul_(gain).clamp_(0, 1)
            images = images.lerp(recolored, weights.repeat(2, 1, 1, 1) * masks)
        return images

    def _place_beside(self, layers: Tensor, nearest: float, farthest: float) -> list[Tensor]:
        """The objects' pixels and masks, moved sideways by a distance in half box widths."""
        count = len(layers)
        side = self._sample_uniform(count, -1, 1).sign() * self._sample_uniform(
            count, nearest, farthest
        )
        shifts = torch.cat([side.view(-1, 1), self._sample_normal(count, 1, 0.25)], 1)
        pixels, masks = self._warp_layers(layers, shifts, False, "border").split([3, 1], 1)
        return [pixels, masks]

    def _warp_layers(
        self, layers: Tensor, shifts: Tensor, truncate: bool, padding: str = "reflection"
    ) -> Tensor:
        """Resample to the network's input, with the box errors that a tracker makes."""
        count = len(layers)
        shifts = shifts * shifts.new_tensor([1.0, 0.6 if truncate else 1.0])
        scales = (self._sample_normal(count, 2, 0.08) + self._sample_normal(count, 1, 0.05)).exp()
        scales[:, 0] *= self._sample_normal(count, 1, 0.1).exp()[:, 0]
        if truncate:  # A near target's legs leave the image.
            missing = (
                self._sample_uniform(count, 0, 0.35) * self._sample_bernoulli(count, 0.15)
            ).flatten()
            scales[:, 1] *= 1 - missing
            shifts[:, 1] -= missing
        scales[:, 0] *= self._sample_uniform(count, -1, 1).sign().flatten()
        shear = self._sample_normal(count, 2, 1) * shifts.new_tensor([0.1, 0.03])
        linear = torch.diag_embed(scales) + torch.diag_embed(shear).flip(2)
        affine = torch.cat([linear, shifts[..., None]], 2) / CONTEXT
        grid = functional.affine_grid(affine, [count, 1, PATCH_HEIGHT, PATCH_WIDTH], False)
        knots = torch.randn(count, 2, 5, 3, device=self._device)
        knots = knots * knots.new_tensor([0.08, 0.025])[:, None, None]
        ripple = functional.interpolate(knots, grid.shape[1:3], mode="bilinear")
        grid = grid + ripple.permute(0, 2, 3, 1)
        return functional.grid_sample(layers, grid, "bilinear", padding, False)

    def _degrade_views(self, views: Tensor) -> Tensor:
        """Vary resolution, lighting and noise."""
        count, strength = len(views), self._settings.lighting
        for factor, probability in (2, 0.35), (3, 0.15):
            small = functional.avg_pool2d(views, factor)
            blurred = functional.interpolate(small, views.shape[2:], mode="bilinear")
            views = views.lerp(blurred, self._sample_bernoulli(count, probability))
        log_gain = self._sample_normal(count, 1, 0.15) + self._sample_normal(count, 3, 0.025)
        gamma = self._sample_normal(count, 1, 0.08 * strength).exp()[..., None, None]
        views = (views.clamp(min=1e-4).log() * gamma + strength * log_gain[..., None, None]).exp()
        views = views + self._sample_normal(count, 1, 0.015 * strength)[..., None, None]
        views = views.lerp(
            views.mean(1, True), self._sample_normal(count, 1, 0.15)[..., None, None]
        )
        # These apply to all four views of an object, as a camera's settings would.
        exposure = (
            self._sample_normal(count // 4, 1, 0.4) + self._sample_normal(count // 4, 3, 0.1)
        ).exp()
        changed = self._sample_bernoulli(count // 4, 0.3)
        views = views * (exposure[..., None, None] ** changed).repeat(4, 1, 1, 1)
        is_grey = self._sample_bernoulli(count // 4, 0.06).repeat(4, 1, 1, 1)
        views = views.lerp(views.mean(1, True), is_grey)
        return (views + torch.randn_like(views) * self._sample_uniform(count, 0, 0.015)).clamp(0, 1)

    def _sample_normal(self, count: int, width: int, deviation: float) -> Tensor:
        return torch.randn(count, width, device=self._device) * deviation

    def _sample_uniform(self, count: int, low: float, high: float) -> Tensor:
        return torch.empty(count, 1, 1, 1, device=self._device).uniform_(low, high)

    def _sample_bernoulli(self, count: int, probability: float) -> Tensor:
        return (self._sample_uniform(count, 0, 1) < probability).float()
