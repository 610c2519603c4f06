"""Static checks of the launch files. `ros2 launch` itself runs only where it is installed."""

import importlib
import inspect
import re
import shutil
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import typer
import yaml

from dsnet_tracker.cli.main import app
from dsnet_tracker.control.settings import ControlSettings
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.nodes.settings import AllSettings
from dsnet_tracker.simulation.scene import Scene, demo_things
from dsnet_tracker.trackers.registry import TRACKERS

ROOT = Path(__file__).parents[1]
LAUNCH_FILES = sorted(ROOT.glob("launch/*.xml"))
SHARE = "$(find-pkg-share dsnet_tracker)/"
PROGRAM_MODULES = dict(
    re.findall(r"^install_program\((\S+) (\S+)\)", (ROOT / "CMakeLists.txt").read_text(), re.M)
)
each_launch_file = pytest.mark.parametrize("path", LAUNCH_FILES, ids=lambda path: path.name)


def read_arguments(path):
    return {arg.get("name"): arg for arg in ElementTree.parse(path).findall("arg")}


def read_parameter_file(name):
    return yaml.safe_load((ROOT / "config" / name).read_text("utf-8"))["/**"]["ros__parameters"]


def get_settings_class(program):
    """Return the settings class that a program's module gives to its `ParameterManager`."""
    module = importlib.import_module(PROGRAM_MODULES[program])
    (name,) = re.findall(r"ParameterManager\(\s*self,\s*(\w+)", inspect.getsource(module))
    return getattr(module, name)


@each_launch_file
def test_variables_files_and_programs_exist(path):
    text, arguments = path.read_text("utf-8"), read_arguments(path)
    variables = {let.get("name") for let in ElementTree.parse(path).iter("let")}
    assert set(re.findall(r"\$\(var (\w+)\)", text)) == set(arguments) | variables
    assert all(arg.get("description") for arg in arguments.values())
    substitutions = {"var", "env", "find-pkg-share", "exec-in-pkg"}
    assert set(re.findall(r"\$\(([\w-]+)", text)) <= substitutions
    assert all((ROOT / name).exists() for name in re.findall(re.escape(SHARE) + r"([\w/.]+)", text))
    for program in re.findall(r'(?:pkg="dsnet_tracker" exec="|exec-in-pkg )([\w-]+)', text):
        module_path = ROOT / f"{PROGRAM_MODULES[program].replace('.', '/')}.py"
        assert "def main(" in module_path.read_text("utf-8")
    for include in ElementTree.parse(path).iterfind(".//include[arg]"):
        included_arguments = read_arguments(ROOT / include.get("file").removeprefix(SHARE))
        assert {arg.get("name") for arg in include} <= set(included_arguments)
    for arg in arguments.values():
        choices = [choice.get("value") for choice in arg]
        assert not choices or arg.get("default") in choices


@each_launch_file
def test_failure_ends_launch_without_on_exit(path):
    text = path.read_text("utf-8")
    assert "on_exit" not in text and "emulate_tty" not in text, "Humble cannot parse them"
    assert "shutdown_on_failure.launch.py" in text or "launch/tracker.launch.xml" in text


@pytest.mark.parametrize("name", ["evaluate_bag", "evaluate_otb", "train"])
def test_jobs_set_variables_that_their_command_reads(name):
    (job,) = ElementTree.parse(ROOT / f"launch/{name}.launch.xml").iter("executable")
    (command,) = job.get("cmd").removeprefix("$(exec-in-pkg dsnet-tracker dsnet_tracker)").split()
    options = typer.main.get_command(app).commands[command].params
    variables = {env.get("name") for env in job.iter("env")} - {"PYTHONUNBUFFERED"}
    assert variables <= {option.envvar for option in options}


@pytest.mark.parametrize("name", ["demo", "follow", "tracker"])
def test_nodes_declare_parameters_and_topics_that_are_set(name):
    pytest.importorskip("rclpy", reason="needs ROS 2: use scripts/test")
    path = ROOT / f"launch/{name}.launch.xml"
    sources = "".join(source.read_text("utf-8") for source in ROOT.glob("dsnet_tracker/nodes/*.py"))
    nodes = ElementTree.parse(path).findall(".//node[@pkg='dsnet_tracker']")
    assert nodes
    for node in nodes:
        names = {param.get("name") for param in node.findall("param[@name]")}
        names = {name.removeprefix("launch_arguments.") for name in names} - {"use_sim_time"}
        assert names <= set(get_settings_class(node.get("exec")).model_fields)
        assert all(f'"{remap.get("from")}"' in sources for remap in node.iter("remap"))


@each_launch_file
def test_omitted_arguments_leave_parameter_file_values(path):
    arguments = read_arguments(path)
    for node in ElementTree.parse(path).iterfind(".//node/param[@from]/.."):
        for param in node.findall("param[@name]"):
            assert param.get("name").startswith("launch_arguments.") and param.get("type") == "str"
            assert arguments[param.get("value")[len("$(var ") : -1]].get("default") == ""
    if path.name == "tracker.launch.xml":
        assert {"weights", "target_width", "threads", "give_up_after"} <= set(arguments)


def test_parameter_files_hold_defaults():
    values = read_parameter_file("tracker.yaml")
    assert AllSettings.parse(values) == AllSettings()
    assert set(values) == set(AllSettings.model_fields) - set(TRACKERS)
    values = read_parameter_file("follower.yaml")
    assert {name: values[name] for name in ControlSettings.model_fields} == dict(ControlSettings())


@pytest.mark.parametrize("text", ["[280.5,120,80,250]", "280.5,120,80,250", "280.5 120 80 250"])
def test_initial_box_accepts_text(text):
    assert AllSettings.parse({"initial_box": text}).initial_box == (280.5, 120, 80, 250)


def test_demo_box_matches_scene_target():
    text = read_arguments(ROOT / "launch/demo.launch.xml")["initial_box"].get("default")
    assert compute_iou(yaml.safe_load(text), Scene().render(demo_things(0)).box) > 0.99


def test_rviz_shows_published_topics():
    config = yaml.safe_load((ROOT / "config/tracker.rviz").read_text("utf-8"))
    displays = config["Visualization Manager"]["Displays"]
    topics = {display["Topic"]["Value"] for display in displays if "Topic" in display}
    source = (ROOT / "dsnet_tracker/nodes/publishers.py").read_text("utf-8")
    assert "markers" in topics and all(f'"{topic}"' in source for topic in topics)


@pytest.mark.skipif(not shutil.which("ros2"), reason="needs the ros2 command")
def test_ros2_launch_parses_every_file_and_runs_demo():
    from tools.node_process import isolate_ros

    launch = ["ros2", "launch", "dsnet_tracker"]
    with isolate_ros():
        for path in LAUNCH_FILES:
            subprocess.run([*launch, path.name, "--show-args"], check=True)
        failure = subprocess.run([*launch, "demo.launch.xml", "weights:=missing"], timeout=120)
        with subprocess.Popen([*launch, "demo.launch.xml"]) as demo:
            try:
                echo = ["ros2", "topic", "echo", "--no-daemon", "--once", "/target/pose"]
                pose = subprocess.check_output(
                    [*echo, "geometry_msgs/msg/PoseStamped"], timeout=120
                )
            finally:
                demo.send_signal(signal.SIGINT)
    assert failure.returncode == 1 and b"frame_id: camera_optical_frame" in pose
