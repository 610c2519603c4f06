import pytest
import torch
from tracking_steps import needs_cuda

from dsnet_tracker.core.errors import DeviceError, SettingsError
from dsnet_tracker.runtime.devices import get_runtime_name, resolve_device_name


@pytest.mark.parametrize("name", ["gpu", "CUDA", "cuda:-1", "cuda:", "", None])
def test_unknown_device_is_rejected(name):
    with pytest.raises(DeviceError, match="choose auto, cpu, cuda or cuda:N"):
        resolve_device_name(name)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_without_gpu_auto_selects_cpu_and_cuda_raises():
    assert resolve_device_name("auto") == "cpu"
    with pytest.raises(DeviceError, match="'cuda' was requested, but torch"):
        resolve_device_name("cuda")


@needs_cuda
def test_with_gpu_auto_selects_the_first_and_unknown_index_raises():
    assert resolve_device_name("auto") == "cuda:0"
    with pytest.raises(DeviceError, match="there is no 'cuda:99'"):
        resolve_device_name("cuda:99")


def test_unknown_runtime_is_rejected(monkeypatch):
    monkeypatch.setenv("DSNET_TRACKER_RUNTIME", "fast")
    with pytest.raises(SettingsError, match="DSNET_TRACKER_RUNTIME is 'fast'"):
        get_runtime_name()
