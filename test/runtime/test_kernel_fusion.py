import functools

import pytest
import torch

from dsnet_tracker.runtime.kernel_fusion import FusedFunction


def raise_compiler_error(graph, example_inputs):
    raise RuntimeError("no C compiler")


@pytest.mark.parametrize("backend", ["eager", raise_compiler_error])
def test_records_pass_through_whether_or_not_compilation_succeeds(backend, monkeypatch, caplog):
    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend=backend))
    function = FusedFunction(lambda record, gain: {"scaled": {"value": record["value"] * gain}})
    for value in 2.0, 5.0:
        result = function({"value": torch.tensor([value])}, torch.tensor([3.0]))
        assert result["scaled"]["value"].item() == 3 * value
    assert ("cannot fuse" in caplog.text) == (backend is raise_compiler_error)
