"""How the node reads what the launch files pass, and its subscriptions on Lyrical."""

import pytest
from node_helpers import VIEW, get_box, track_view
from rcl_interfaces.srv import GetParameters


def test_only_given_arguments_override_parameter_file(start_harness, tmp_path, monkeypatch):
    monkeypatch.setenv("ROS_DISTRO", "lyrical")  # the image arrives without a raw subscription
    path = tmp_path / "parameters.yaml"
    path.write_text("/**: {ros__parameters: {target_height: 1.7, give_up_after: 5.0}}")
    arguments = {
        "target_height": "",
        "give_up_after": "7",
        "use_sim_time": "True",
        "initial_box": "{},{},{:.0f},{:.0f}".format(*VIEW.box),
    }
    parameters = {f"launch_arguments.{name}": text for name, text in arguments.items()}
    with start_harness(parameters, "--params-file", str(path)) as harness:
        response = harness.call_service("tracker/get_parameters", GetParameters, names=[*arguments])
        height, timeout, use_sim_time, box = response.values
        assert (height.double_value, timeout.double_value) == (1.7, 7.0)
        assert use_sim_time.bool_value
        assert list(box.double_array_value) == pytest.approx(VIEW.box, abs=0.5)
        assert get_box(*track_view(harness)) == pytest.approx(VIEW.box, abs=0.5)
        assert "unknown parameter" not in harness.tracker.log
