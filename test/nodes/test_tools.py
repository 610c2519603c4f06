"""The camera node, and short runs of the demo, the benchmark and the soak."""

import subprocess
import sys

import cv2
import numpy as np
import pytest
from node_helpers import SCENE
from sensor_msgs.msg import CameraInfo, Image

from dsnet_tracker.io.encodings import decode_image
from tools.node_benchmark import BenchmarkCase, measure_case
from tools.node_process import NodeProcess
from tools.soak import stress_node


def test_demo_prints_poses_and_keeps_existing_video(start_harness, tmp_path):
    (tmp_path / "demo.mp4").write_text("mine")
    command = [sys.executable, "-m", "tools.demo", "--seconds", "1"]
    run = subprocess.run([*command, "--output", tmp_path], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    row = next(line.split() for line in run.stdout.splitlines() if "TRACKING" in line)
    assert float(row[5]) == pytest.approx(3.6, 0.02)
    assert (tmp_path / "demo.mp4").read_text() == "mine"
    assert cv2.VideoCapture(str(tmp_path / "demo-2.mp4")).read()[1].shape == (480, 640, 3)


def test_camera_node_plays_directory_looped_or_once(harness, tmp_path):
    image = SCENE.render([]).image[:120, :160]
    for index in range(5):
        cv2.imwrite(str(tmp_path / f"{index}.png"), image)
    images, infos = (
        harness.subscribe("image", Image, False),
        harness.subscribe("camera_info", CameraInfo, False),
    )
    parameters = {"source": str(tmp_path), "rate": 20, "field_of_view": 90}
    with NodeProcess(
        "camera_node", parameters | {"loop": True}, "-r", f"__ns:={harness.namespace}"
    ):
        harness.wait_until(lambda: len(images) > 5 and infos and harness.targets)
    with NodeProcess("camera_node", parameters | {"wait_for": ""}) as camera:
        assert camera.process.wait(120) == 0 and "has ended" in camera.log
    assert np.array_equal(decode_image(images[-1]), image)
    assert infos[-1].k[0] == pytest.approx(80) and harness.targets[-1].image_width == 160


def test_benchmark_reports_consistent_timings(harness):
    result = measure_case(
        harness, BenchmarkCase((320, 240), rate=10, target_count=2, has_depth=True), seconds=1
    )
    assert result.sent_count == 10 and result.processed_count >= 3 and result.tracking_fraction == 1
    # The frames' round trip includes the time that the node reports for them.
    assert (
        0 < result.tracker_ms < result.p99_latency_ms and result.latency_ms <= result.p99_latency_ms
    )
    assert 0 < result.overhead_ms < result.p99_latency_ms


def test_node_survives_short_soak(start_harness):
    with start_harness({"target_height": 1.7, "depth_wait": 0.0}) as harness:
        result = stress_node(harness, seconds=6, rate=60, width=320, restart_interval=130)
    assert (
        min(result.frame_count, result.rejected_count, result.request_count, result.restart_count)
        > 0
    )
    assert result.is_tracking_at_end and result.exit_code == 0 and "Traceback" not in result.log
