"""Real nodes in real processes. Starting one takes seconds, so a module's tests share it."""

import importlib.util

import pytest

LONG_TIMEOUTS = {"frame_timeout": 600.0, "max_frame_age": 600.0, "depth_wait": 1.0}
"""The tests publish one frame and wait for its result, so no timeout may expire under load."""


def pytest_pycollect_makemodule(module_path, parent):
    if not all(map(importlib.util.find_spec, ["rclpy", "dsnet_tracker.msg"])):
        return _SkippedModule.from_parent(parent, path=module_path)
    return None


class _SkippedModule(pytest.Module):
    def collect(self):
        pytest.skip("needs ROS 2 and the built messages: use scripts/test")


@pytest.fixture(scope="module")
def start_harness():
    """`with start_harness(parameters, *ros_arguments) as harness` runs a tracker node."""
    from tools.node_process import isolate_ros
    from tools.node_test_harness import NodeTestHarness

    with isolate_ros():
        yield lambda parameters, *arguments: NodeTestHarness(LONG_TIMEOUTS | parameters, *arguments)


@pytest.fixture(scope="module")
def shared_harness(start_harness):
    with start_harness({}) as harness:
        yield harness
        assert "Traceback" not in harness.tracker.log
        assert harness.tracker.stop() == 0


@pytest.fixture
def harness(shared_harness):
    """The module's node, with no target, and with the parameters that tests change reset."""
    from dsnet_tracker.srv import DropTarget

    assert shared_harness.call_service("drop_target", DropTarget).success
    defaults = {"target_height": 1.7, "give_up_after": 30.0, "image_geometry": "auto"}
    for name, value in (LONG_TIMEOUTS | defaults).items():
        assert shared_harness.set_parameter(name, value).successful
    return shared_harness
