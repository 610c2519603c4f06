"""Training the identity network."""

import numpy as np
import pytest
import torch
from commands import run_command

from dsnet_tracker.models.identity import IdentityNetwork
from dsnet_tracker.models.identity_format import DEFAULT_IDENTITY_WEIGHTS
from dsnet_tracker.training.identity.loop import compute_contrastive_loss
from dsnet_tracker.training.identity.patches import estimate_masks


def test_mask_follows_the_object_and_not_the_box():
    pixels = np.full((1, 144, 72, 3), (200, 180, 90), np.uint8)
    pixels[0, 30:114, 26:46] = 30, 30, 200
    mask = estimate_masks(torch.from_numpy(pixels))[0, 0]
    assert mask[40:104, 29:43].min() > 0.9
    assert mask[:, :20].max() < 0.1


def test_loss_is_low_only_if_views_match_and_backgrounds_differ():
    identities, background = torch.eye(3)[:2], torch.eye(3)[2:]
    matched = torch.cat([identities, identities, background])
    assert compute_contrastive_loss(matched, 0.1) < 0.01
    assert compute_contrastive_loss(matched[[0, 1, 3, 2, 4]], 0.1) > 5
    assert compute_contrastive_loss(matched[[0, 1, 2, 3, 0]], 0.1) > 0.3


def test_command_writes_a_loadable_network_and_never_overwrites(unpacked, tmp_path):
    names = "davis2016-drift-chicane", "dtb70-BMX3"
    (tmp_path / "videos").mkdir()
    for name in names:
        (tmp_path / "videos" / name).symlink_to(unpacked(*names) / "train" / name)
    arguments = ["train", tmp_path / "videos", "--identity", "--output", tmp_path / "run"]
    arguments += ["--set", "identity.steps=2", "--set", "held_apart=0", "--device", "cpu"]
    run_command(*arguments)
    patches = torch.full((1, 96, 48, 3), 80)
    trained, shipped = (
        IdentityNetwork.load(path)(patches)[0]
        for path in (tmp_path / "run" / "identity.safetensors", DEFAULT_IDENTITY_WEIGHTS)
    )
    assert trained.norm() == pytest.approx(1)
    assert trained @ shipped < 0.99
    assert "exists" in run_command(*arguments, code=1).err
