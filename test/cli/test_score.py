import re
import shutil
from pathlib import Path

import pytest
from commands import read_csv_rows, read_scores, run_command
from labelled import write_sequence

from dsnet_tracker.evaluation.otb import OTB_ATTRIBUTES

VERSION1_RESULTS = Path(__file__).parents[1] / "fixtures/version1/results"
"""Written by version 1's `evaluate` on the sequences of `write_version1_dataset`."""
KNOWN_AUC = {"ECO": 0.691, "ECO-HC": 0.643, "SiamRPN++": 0.696, "KCF": 0.477}


@pytest.mark.usefixtures("without_matplotlib")
def test_published_results_get_their_published_scores(unpacked, tmp_path):
    published = unpacked() / "published"
    directories = [published / "results" / name for name in KNOWN_AUC]
    run_command("score", published / "groundtruth", *directories, "--output", tmp_path)
    summary = read_scores(tmp_path)
    overall = {name: each["overall"] for name, each in summary["trackers"].items()}
    assert (summary["title"], summary["missing"]) == ("OTB-100", [])
    assert {name: round(each["auc"], 3) for name, each in overall.items()} == KNOWN_AUC
    assert round(overall["ECO"]["precision"], 3) == 0.910
    differences = {(pair["first"], pair["second"]): pair["auc"] for pair in summary["differences"]}
    assert differences["SiamRPN++", "ECO"]["low"] < 0 < differences["ECO", "KCF"]["low"]
    table = read_csv_rows(published / "attributes.csv")
    assert OTB_ATTRIBUTES["occlusion"] == {row["sequence"] for row in table if row["OCC"] == "1"}


@pytest.mark.usefixtures("without_matplotlib")
def test_subset_title_is_partial_when_a_sequence_is_missing(unpacked, tmp_path):
    published = unpacked() / "published"
    truth = shutil.copytree(published / "groundtruth", tmp_path / "truth")
    command = "score", truth, published / "results/ECO", "--output", tmp_path, "--subset", "otb2013"
    assert run_command(*command).out.startswith("OTB-2013\n")
    (truth / "Bolt.txt").unlink()
    assert run_command(*command).out.startswith(
        "Partial: 50 of the 51 sequences of OTB-2013\nMissing: Bolt\n"
    )


@pytest.fixture
def score_command(tmp_path):
    """A command that scores one sequence, and its result file. Both names contain markup."""
    sequence, results = tmp_path / "data" / "=<b>1", tmp_path / "@<script>x"
    write_sequence(sequence, 6)
    results.mkdir()
    file = results / "=<b>1.txt"
    file.write_text("51,46,30,30\n" * 3 + "1,1,5,5\n" * 3)
    return ("score", sequence.parent, results, "--output", tmp_path / "out"), file


def test_report_is_self_contained_and_escapes_names(score_command, tmp_path):
    run_command(*score_command[0])
    html = (tmp_path / "out/report.html").read_text()
    assert "<script" not in html and "=&lt;b&gt;1" in html
    assert "first failed in frame 4" in html and "data:image/jpeg;base64," in html
    assert html.count("data:image/svg+xml;base64,") == 3  # Success, precision, IoU by frame.
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:href|src)="(.*?)"', html)
    )
    last = read_csv_rows(tmp_path / "out/scores.csv")[-1]
    assert (last["tracker"], last["name"], last["success"]) == ("'@<script>x", "'=<b>1", "0.5")


def test_short_or_missing_result_file_is_rejected(score_command):
    command, file = score_command
    file.write_text("1,1,5,5\n")
    assert "1.txt has 1 boxes, but =<b>1 has 6 frames" in run_command(*command, code=1).err
    file.unlink()
    assert "has no =<b>1.txt" in run_command(*command, code=1).err


def test_foreign_report_is_not_overwritten(score_command, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/report.html").write_text("my thesis")
    assert "report.html exists" in run_command(*score_command[0], code=1).err
    assert (tmp_path / "out/report.html").read_text() == "my thesis"


@pytest.mark.usefixtures("without_matplotlib")
def test_track_csv_is_scored_as_zero_based_with_its_states(tmp_path):
    write_sequence(sequence := tmp_path / "data/walk", 12, hidden={8, 9})
    kcf, csv_directory = ("--tracker", "kcf"), tmp_path / "csv"
    track_arguments = sequence / "img", *kcf, "--box", "50,45,30,30", "--no-video"
    run_command("track", *track_arguments, "--output", csv_directory / "walk_track.csv")
    arguments = sequence, "--output", tmp_path / "out"
    run_command("evaluate", *arguments, *kcf, "--compare", csv_directory)
    trackers = read_scores(tmp_path / "out")["trackers"]
    for key in ("auc", "f_score", "claimed_hidden"):
        assert trackers["csv"]["overall"][key] == trackers["kcf"]["overall"][key]
    lines = (csv_directory / "walk_track.csv").read_text().splitlines(keepends=True)
    (csv_directory / "walk_track.csv").write_text("".join(lines[:3] + lines[5:]))
    run_command("score", sequence, csv_directory, *arguments[1:])  # Frames 3 and 4 were skipped.
    assert read_scores(tmp_path / "out")["trackers"]["csv"]["overall"]["frames"] == 12
    (csv_directory / "walk_track.csv").write_text("".join(lines[:5]))
    error = run_command("score", sequence, csv_directory, *arguments[1:], code=1).err
    assert "has frames 1 to 4, but walk has frames 1 to 12" in error


def write_version1_dataset(directory):
    write_sequence(directory / "a", 12, seed=0)
    write_sequence(directory / "b", 12, seed=1, hidden={6, 7, 8})


@pytest.mark.usefixtures("without_matplotlib")
def test_version1_results_get_their_original_scores_and_survive_a_new_run(tmp_path):
    write_version1_dataset(tmp_path / "data")
    output = shutil.copytree(VERSION1_RESULTS, tmp_path / "results")
    expected = read_scores(output)["trackers"]["msc_dcf"]
    run_command("score", tmp_path / "data", output / "msc_dcf", "--output", output)
    actual = read_scores(output)["trackers"]["msc_dcf"]
    assert {"auc", "f_score", "claimed_hidden", "fps"} <= expected["overall"].keys()
    assert actual["overall"] == pytest.approx(expected["overall"])
    assert actual["reliability"] == expected["reliability"]
    arguments = "--tracker", "kcf", "--name", "msc_dcf", "--jobs", 1, "--output", output
    run_command("evaluate", tmp_path / "data", *arguments)
    original_boxes = (VERSION1_RESULTS / "msc_dcf/b.txt").read_text()
    assert (output / "msc_dcf.old1/b.txt").read_text() == original_boxes
