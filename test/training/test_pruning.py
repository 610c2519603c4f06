import torch
from pretrained import fetch_backbone_file
from safetensors.torch import load_file

from dsnet_tracker.models.backbones import MID_GREY, MobileNetV3, PrunedMobileNetV3
from dsnet_tracker.sources.scene import Scene, demo_things
from dsnet_tracker.training.pruning import fit_pruned_backbone


@torch.no_grad()
def test_pruned_backbone_approximates_the_full_one_on_unseen_crops():
    source, pruned = MobileNetV3(), PrunedMobileNetV3()
    source.load_pretrained(load_file(fetch_backbone_file()))
    image = torch.from_numpy(Scene().render(demo_things(0)).image)
    crops = image.unfold(0, 96, 64).unfold(1, 96, 64).flatten(0, 1).float() - MID_GREY
    fit_pruned_backbone(pruned, source, crops)
    mirrored = crops[::3].flip(3)
    levels, expected_levels = pruned(mirrored), source(mirrored)
    assert torch.equal(levels.shallow, expected_levels.shallow)
    for level, expected in zip(levels[1:], expected_levels[1:], strict=True):
        assert (level - expected).square().mean() < 0.4 * expected.var((0, 2, 3)).mean()
