"""Tests of the docs' examples, links and generated pages."""

import re
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The ROS wheels have no cv_bridge. This is the replacement that the recipe names.
BRIDGE = """
from dsnet_tracker.io.encodings import decode_image

class CvBridge:
    def imgmsg_to_cv2(self, message, encoding):
        return decode_image(message)
"""


def run_python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, check=True, text=True, cwd=ROOT).stdout


def read_examples(page):
    return re.findall(r"```py\w*\n(.*?)```", page.read_text("utf-8"), re.S)


def test_every_python_example_is_tested():
    assert [page.name for page in PAGES for _ in read_examples(page)] == [
        "library.md",
        "recipes.md",
    ]


def test_library_example_tracks():
    (example,) = read_examples(ROOT / "docs/library.md")
    assert run_python("-c", example).count("Box(") == 9


def test_node_example_tracks_camera_node_images(tmp_path):
    pytest.importorskip("rclpy", reason="needs ROS 2: use scripts/test")
    from tools.node_process import NodeProcess, isolate_ros

    (example,) = read_examples(ROOT / "docs/recipes.md")
    (tmp_path / "follower.py").write_text(example, "utf-8")
    (tmp_path / "cv_bridge.py").write_text(BRIDGE, "utf-8")
    command = ["timeout", "120", sys.executable, "-u", tmp_path / "follower.py"]
    command += ["--ros-args", "--disable-external-lib-logs"]
    with (
        isolate_ros(),
        NodeProcess("camera_node", {"wait_for": "follower"}),
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as follower,
    ):
        boxes = list(islice((line for line in follower.stdout if line.startswith("Box(")), 5))
        follower.terminate()
    assert len(boxes) == 5


def test_settings_page_is_current():
    assert run_python("scripts/make_settings_page.py") == (ROOT / "docs/settings.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
