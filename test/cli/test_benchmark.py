import json
import subprocess
import sys

import pytest
from commands import read_scores, run_command
from labelled import write_sequence

from dsnet_tracker.evaluation import benchmark
from dsnet_tracker.pipeline.tracker_runner import TrackerRunner
from dsnet_tracker.pipeline.tracker_specs import TrackerSpec
from tools.speed_targets import check_targets


def test_built_in_scene_needs_no_dataset(tmp_path):
    path = tmp_path / "figures.json"
    options = "--tracker", "msc_dcf", "--device", "cpu", "--frames", 6, "--json", path
    output = run_command("benchmark", *options).out
    content = json.loads(path.read_text())
    msc_dcf, csrt, _ = content["trackers"].values()
    assert list(content["trackers"]) == ["msc_dcf", "csrt", "kcf"]
    assert msc_dcf["auc"] > 0.6 and csrt["auc"] > 0.6
    assert msc_dcf["speed_to_csrt"] == pytest.approx(csrt["mean_ms"] / msc_dcf["mean_ms"])
    assert msc_dcf["max_ms"] >= msc_dcf["p99_ms"]
    assert {"startup_s", "peak_mb", "init_ms", "cost_4k", "cost_8_targets"} <= msc_dcf.keys()
    assert "Frame rate / CSRT's" in output and "MET" not in output
    measured = {check.target.score_key for check in check_targets(content) if check.value}
    assert measured == {"startup_s", "peak_mb"}


@pytest.mark.usefixtures("without_matplotlib")
def test_interleaved_blocks_give_the_scores_of_evaluate(tmp_path, monkeypatch):
    monkeypatch.setattr(benchmark, "MAX_BLOCK_FRAME_COUNT", 4)
    for seed, name in enumerate("ab"):
        write_sequence(tmp_path / "data" / name, 10, seed)
    arguments = tmp_path / "data", "--tracker", "csrt"
    run_command("benchmark", *arguments, "--no-peers", "--json", tmp_path / "figures.json")
    run_command("evaluate", *arguments, "--output", tmp_path, "--jobs", 1)
    scores = json.loads((tmp_path / "figures.json").read_text())["trackers"]["csrt"]
    assert scores["auc"] == read_scores(tmp_path)["trackers"]["csrt"]["overall"]["auc"]


def test_every_frame_spec_turns_template_matching_off():
    spec = benchmark.make_every_frame_spec(TrackerSpec("msc_dcf", "msc_dcf", device="cpu"))
    settings = {e.name: e.value for e in TrackerRunner(spec).tracker.settings.list_entries()}
    assert (spec.label, settings["glance.frames"]) == ("msc_dcf_every_frame", 0)


@pytest.mark.parametrize(
    ("device", "threads", "expected"),
    [
        ("cpu", 1, {"speed_to_nano": True, "peak_mb": False}),
        ("cpu", 2, {}),
        ("cuda:0", 1, {"max_ms": False}),
    ],
)
def test_speed_targets_depend_on_device_and_threads(device, threads, expected):
    trackers = {"msc_dcf": {"speed_to_nano": 2, "peak_mb": 201, "max_ms": 21}}
    content = {"trackers": trackers, "devices": {"msc_dcf": device}, "threads": threads}
    checks = [check for check in check_targets(content) if check.is_met is not None]
    assert {check.target.score_key: check.is_met for check in checks} == expected


@pytest.mark.parametrize(
    ("module", "unused_modules"),
    [
        ("cli.main", {"torch", "cv2", "rosbags", "matplotlib"}),
        ("evaluation.benchmark_worker", {"torch", "rosbags", "matplotlib", "scipy", "av"}),
    ],
)
def test_import_does_not_load_heavy_libraries(module, unused_modules):
    code = f"import sys, dsnet_tracker.{module}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert unused_modules.isdisjoint(modules)
