import math

import pytest

from dsnet_tracker import create_tracker
from tools.interface_benchmark import render_frames, time_commands, time_library


def test_every_interface_is_timed_on_a_target_of_the_requested_height():
    frames = render_frames((320, 240), 60, 4)
    assert [box.h for _, box in frames] == pytest.approx([60] * 4)
    assert float(time_library([create_tracker(device="cpu")], frames)) > 0
    results = time_commands(frames, ["--device", "cpu"])
    assert [math.isfinite(float(value)) for value in results.values()] == [True] * 4
