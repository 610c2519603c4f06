import json
import lzma
from pathlib import Path

import pytest
import torch

from dsnet_tracker.core.errors import ModelError
from dsnet_tracker.models.model import DEFAULT_WEIGHTS, Model
from dsnet_tracker.models.settings import NetworkSettings
from dsnet_tracker.models.tensor_files import write_tensors

VERSION_1_DIRECTORY = Path(__file__).parents[1] / "fixtures/version1"


@pytest.mark.parametrize("backbone", ["mobilenetv3", "mobilenetv3_pruned", "resnet18"])
@pytest.mark.parametrize("branch", ["pyramid", "transposed"])
@torch.no_grad()
def test_dsnet_gives_96_channels_at_one_resolution(backbone, branch):
    torch.manual_seed(0)
    dsnet = Model(NetworkSettings(backbone=backbone, deep_branch=branch)).dsnet
    maps = dsnet(torch.randint(256, (1, 3, 208, 208), dtype=torch.uint8))[0]
    assert maps.shape == (96, 52, 52)
    shallow, deep = maps[:32], maps[32:]
    assert deep.min() == 0, "channel reliability counts the cells that the ReLU lets through"
    assert all(0 < part.square().mean(0).max() <= 1 for part in (shallow, deep)), "LRN"


def test_save_and_load_round_trip_without_changing_the_random_state(tmp_path):
    model = Model(NetworkSettings(deep_branch="transposed"))
    model.save(tmp_path / "model", {})
    before = torch.get_rng_state()
    loaded = Model.load(tmp_path / "model")
    assert torch.equal(before, torch.get_rng_state())
    assert loaded.settings == model.settings
    for name, tensor in model.state_dict().items():
        assert torch.equal(loaded.state_dict()[name], tensor.half().float())


@pytest.mark.parametrize("network", [{"backbone": "resnet18"}, {"backbone": "vgg"}])
def test_weights_of_another_architecture_are_refused(tmp_path, network):
    tensors = Model(NetworkSettings()).state_dict()
    write_tensors(tmp_path / "model", "model", tensors, {"network": network})
    with pytest.raises(ModelError, match="does not fit its own architecture"):
        Model.load(tmp_path / "model")


def test_the_shipped_model_loads():
    assert Model.load(DEFAULT_WEIGHTS).settings.deep_branch == "pyramid"


def test_version_1_model_computes_its_recorded_outputs(tmp_path):
    """Version 1 wrote the model, with periodic weights so that it compresses, and the outputs."""
    path = tmp_path / "model.safetensors"
    path.write_bytes(lzma.decompress((VERSION_1_DIRECTORY / "model.safetensors.xz").read_bytes()))
    model = Model.load(path)
    crops = (torch.arange(2 * 3 * 64 * 64) ** 2 % 251).byte().view(2, 3, 64, 64)
    levels = model.dsnet.levels(crops)
    regions = model.box_head.embed(levels, torch.tensor([[30.0, 34, 20, 24], [33, 31, 22, 18]]))
    outputs = {
        "features": model.dsnet(crops)[0, ::8, 7, 9],
        "box_head": torch.cat(model.box_head(regions[:1], regions[1:]), 1)[0],
        "target_map": model.target_map(levels)[0, 3],
    }
    expected = json.loads((VERSION_1_DIRECTORY / "model_outputs.json").read_text())
    for name, output in outputs.items():
        assert output.tolist() == pytest.approx(expected[name], rel=1e-3, abs=1e-4)
