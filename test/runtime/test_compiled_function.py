import numpy as np
import pytest
import torch

from dsnet_tracker.runtime.compiled_function import compile_function

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


class ScaledSum(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(3.0))

    def forward(self, pixels, offset):
        return self.gain * pixels.float() + offset, pixels.float().sum(1)


@pytest.mark.parametrize("runtime", ["compiled", "eager"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda:0", marks=needs_cuda)])
def test_function_matches_module_and_keeps_earlier_results(device, runtime, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("DSNET_TRACKER_RUNTIME", runtime)
    examples = np.zeros((2, 3), np.uint8), np.zeros(3, np.float32)
    function = compile_function("sum", "key", ScaledSum, examples, device, 1)
    pixels, offset = np.arange(6, dtype=np.uint8).reshape(2, 3), np.float32([1, 2, 3])
    scaled, sums = function(pixels, offset)
    function(*examples)
    np.testing.assert_array_equal(scaled, 3 * pixels + offset)
    np.testing.assert_array_equal(sums, [3, 12])
    assert compile_function("sum", "key", ScaledSum, examples, device, 1) is function
