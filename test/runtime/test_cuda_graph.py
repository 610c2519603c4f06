import torch
from tracking_steps import needs_cuda

from dsnet_tracker.runtime.cuda_graph import CapturedFunction


@needs_cuda
def test_failed_capture_warns_and_runs_eagerly(caplog):
    value = torch.ones(1, device="cuda")
    function = CapturedFunction("a host read", lambda: (2 * value).item(), value.device, True)
    value.fill_(3)
    assert not function.is_captured
    assert "cannot capture a host read" in caplog.text
    assert function() == 6
