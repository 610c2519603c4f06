import os
import subprocess
import sys

import numpy as np
import pytest
from commands import MODULE_ARGUMENTS, read_scores, run_command
from crowds import write_crowd_video
from labelled import write_sequence

from dsnet_tracker.trackers.registry import DEFAULT_TRACKER, TRACKERS

KCF = "--tracker", "kcf"
pytestmark = pytest.mark.usefixtures("without_matplotlib")


@pytest.fixture
def dataset(tmp_path):
    for seed, name in enumerate("ab"):
        write_sequence(tmp_path / "my data" / name, 10, seed)
    return tmp_path / "my data"


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run_evaluate(dataset, output):
    return lambda *options, code=0: run_command(
        "evaluate", dataset, "--output", output, "--jobs", 1, *options, code=code
    )


def read_box_files(directory):
    return {file.name: file.read_text() for file in directory.glob("*.txt")}


def test_results_are_one_based_and_identical_with_parallel_workers(run_evaluate, output, tmp_path):
    assert run_evaluate().out.startswith("2 sequences of my data\n")
    assert read_scores(output)["trackers"][DEFAULT_TRACKER]["overall"]["auc"] > 0.6
    results = read_box_files(output / DEFAULT_TRACKER)
    assert results["a.txt"].startswith("51.0000,46.0000,30.0000,30.0000\n")
    run_evaluate("--jobs", 2, "--output", tmp_path / "parallel")
    assert read_box_files(tmp_path / "parallel" / DEFAULT_TRACKER) == results


def test_rerun_reuses_complete_runs_and_repeats_changed_ones(run_evaluate, dataset, output):
    run_evaluate(*KCF)
    first = read_scores(output)
    assert "Reusing 2 of 2" in run_evaluate(*KCF).err
    assert read_scores(output) == first
    (output / "kcf/details/a.json").unlink()  # As an interruption would leave it.
    assert "Reusing 1 of 2" in run_evaluate(*KCF).err
    (dataset / "b/img/0005.png").write_bytes((dataset / "a/img/0005.png").read_bytes())
    assert "Reusing 1 of 2" in run_evaluate(*KCF).err


@pytest.mark.usefixtures("eager_runtime")
def test_results_of_other_settings_are_renamed_and_not_reused(run_evaluate, output):
    run_evaluate()
    before = read_box_files(output / DEFAULT_TRACKER)
    rate = next(
        e for e in TRACKERS[DEFAULT_TRACKER].parse({}).list_entries() if e.name.endswith("rate")
    )
    messages = run_evaluate("--set", f"{rate.name}={rate.value / 2}", "--sequence", "a").err
    assert "Reusing" not in messages
    assert read_box_files(output / f"{DEFAULT_TRACKER}.old1") == before
    assert list(read_box_files(output / DEFAULT_TRACKER)) == ["a.txt"]


def test_foreign_directory_is_not_modified(run_evaluate, output):
    (output / "kcf").mkdir(parents=True)
    (output / "kcf/a.txt").write_text("mine")
    assert "holds other files" in run_evaluate(*KCF, code=1).err
    assert read_box_files(output / "kcf") == {"a.txt": "mine"}


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("img/0004.png", None, "the frame after 0003.png is missing"),
        ("img/0004.png", "junk", "0004.png is damaged"),
        ("groundtruth_rect.txt", "1,1,5,5\n", "groundtruth_rect.txt has 1 boxes"),
    ],
)
def test_unreadable_sequence_is_reported_and_others_are_scored(
    run_evaluate, dataset, output, file, content, message
):
    (dataset / "a" / file).unlink()
    if content:
        (dataset / "a" / file).write_text(content)
    result = run_evaluate(*KCF, code=1)
    assert message in result.err and result.out.startswith("Partial: 1 ")
    assert list(read_box_files(output / "kcf")) == ["b.txt"]
    assert message in (output / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--tracker", "sift"], "unknown tracker 'sift'"),
        (["--set", "speed=9"], "unknown setting 'speed'"),
        (["--sequence", "c"], "no sequence 'c'"),
        (["--protocol", "vot"], "unknown protocol 'vot'"),
        (["--protocol", "crowd"], "needs MOTChallenge's layout"),
        (["--truth-id", "1"], "--truth-id does not apply to a dataset"),
        (["--realtime", "5"], "--realtime does not apply to a dataset"),
        (["--name", "../up"], "cannot name a result directory"),
        (["--weights", "gone.safetensors"], "gone.safetensors"),
    ],
)
def test_invalid_option_prints_one_error_line(run_evaluate, output, options, message):
    (line,) = run_evaluate(*options, code=1).err.splitlines()
    assert message in line and not list(output.glob("[!.]*"))


def test_protocols_and_frame_strides_have_separate_results(run_evaluate, dataset, output):
    run_evaluate(*KCF, "--every", 3)
    assert len(read_box_files(output / "kcf/every3")["a.txt"].splitlines()) == 4
    run_evaluate(*KCF, "--protocol", "sre")
    assert len(read_box_files(output / "kcf/sre")) == 24
    write_sequence(dataset / "c", 56, seed=2)
    write_sequence(dataset / "d", 30, seed=3)
    run_evaluate(*KCF, "--protocol", "cutaway")
    assert list(read_scores(output, "-cutaway")["trackers"]["kcf"]["sequences"]) == ["c"]
    assert read_scores(output, "-cutaway")["trackers"]["kcf"]["overall"]["claimed_before"] == 1
    assert read_scores(output, "-every3")["every"] == 3


def test_config_file_and_compared_directory_appear_in_one_report(run_evaluate, output, tmp_path):
    run_evaluate(*KCF, "--name", "earlier")
    (tmp_path / "plain.yaml").write_text(f"tracker: {DEFAULT_TRACKER}\n")
    run_evaluate("--tracker", tmp_path / "plain.yaml", "--compare", output / "earlier")
    assert set(read_scores(output)["trackers"]) == {"plain", "earlier"}
    assert len(read_scores(output)["differences"]) == 1


def test_options_are_read_from_environment_variables(dataset, output, monkeypatch):
    values = {
        "DATASET": dataset,
        "OUTPUT": output,
        "TRACKER": "kcf csrt",
        "JOBS": 1,
        "SUBSET": "",
        "BOX": "",
    }
    for name, value in values.items():
        monkeypatch.setenv(f"DSNET_{name}", str(value))
    run_command("evaluate")
    assert set(read_scores(output)["trackers"]) == {"kcf", "csrt"}


def test_got10k_toolkit_computes_the_same_curves(tmp_path, output, monkeypatch):
    monkeypatch.undo()  # The toolkit imports matplotlib.
    toolkit = pytest.importorskip("got10k.experiments").ExperimentOTB
    reader = pytest.importorskip("got10k.datasets").OTB
    write_sequence(tmp_path / "otb/Tiger1", 354, name="{:04}.jpg")
    write_sequence(directory := tmp_path / "otb/Jogging", 10, name="{:04}.jpg")
    (directory / "groundtruth_rect.2.txt").write_text("1,1,20,20\n" * 10)
    (directory / "groundtruth_rect.txt").rename(directory / "groundtruth_rect.1.txt")
    run_command("evaluate", tmp_path / "otb", *KCF, "--got10k", "--output", output, "--jobs", 1)
    experiment = toolkit.__new__(toolkit)  # Its constructor would download OTB.
    vars(experiment).update(nbins_iou=21, nbins_ce=51, plot_curves=len)
    experiment.dataset = reader(str(tmp_path / "otb"), download=False)
    experiment.result_dir, experiment.report_dir = str(output), str(tmp_path / "theirs")
    expected, actual = (
        experiment.report(["kcf"])["kcf"]["overall"],
        read_scores(output)["trackers"]["kcf"],
    )
    for curve in ("success_curve", "precision_curve"):
        np.testing.assert_allclose(actual[curve], expected[curve], atol=1e-6)
    assert expected["speed_fps"] > 0


def test_torchrun_distributes_sequences_over_ranks(run_evaluate, dataset, output, tmp_path):
    launcher = "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"
    loopback = "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"
    command = *MODULE_ARGUMENTS, "evaluate", dataset, *KCF, "--output", tmp_path / "ranks"
    result = subprocess.run(
        [sys.executable, *launcher, *loopback, *command],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("2 sequences of my data") == 1
    run_evaluate(*KCF)
    assert read_box_files(tmp_path / "ranks/kcf") == read_box_files(output / "kcf")


def test_crowd_protocol_scores_each_video(tmp_path, output):
    left, right = (20, 50, 40, 100), (200, 50, 40, 100)
    replaced = {1: dict.fromkeys(range(32), left), 2: dict.fromkeys(range(32, 45), left)}
    write_crowd_video(tmp_path / "crowd/switch", 45, replaced)
    write_crowd_video(tmp_path / "crowd/alone", 32, {1: dict.fromkeys(range(32), right)})
    # Another tracker's results: a box that never moves.
    (tmp_path / "static").mkdir()
    (tmp_path / "static/switch-1.txt").write_text("21,51,40,100\n" * 45)
    (tmp_path / "static/alone-1.txt").write_text("201,51,40,100\n" * 32)
    arguments = tmp_path / "crowd", "--protocol", "crowd", "--output", output, "--jobs", 1, *KCF
    printed = run_command("evaluate", *arguments, "--compare", tmp_path / "static").out
    assert printed.startswith("2 people in alone, switch\n") and "static, by video" in printed
    trackers = read_scores(output, "-crowd")["trackers"]
    assert trackers["static"]["overall"]["identity_switch_rate"] == 0.5
    assert trackers["static"]["videos"]["switch"]["other_person_rate"] == 13 / 44
    assert trackers["kcf"]["videos"]["alone"]["visible_recall"] == 1
    assert "By video" in (output / "report-crowd.html").read_text()
    assert "Reusing 1 of 1" in run_command("evaluate", *arguments, "--sequence", "alone").err


@pytest.mark.parametrize(("frame_count", "is_otb"), [(10, False), (127, True)])
def test_sequence_named_dog_is_from_otb_only_with_its_length(tmp_path, frame_count, is_otb):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/dog.txt").write_text("1,1,5,5\n" * frame_count)
    run_command("score", tmp_path / "mine", tmp_path / "mine", "--output", tmp_path)
    summary = read_scores(tmp_path)
    assert bool(summary["trackers"]["mine"]["attributes"]) == is_otb
    assert list(summary["trackers"]["mine"]["sequences"]) == ["Dog" if is_otb else "dog"]
    assert ("OTB" in summary["title"]) == is_otb
