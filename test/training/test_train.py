"""`dsnet-tracker train`, on a few tiny videos and stills."""

import json
import lzma
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import pytest
import torch
from commands import MODULE_ARGUMENTS, read_csv_rows, read_scores, run_command
from labelled import render_moving_square, write_sequence
from pretrained import fetch_backbone_file, fetch_model_file

from dsnet_tracker import create_tracker
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.models.model import DEFAULT_WEIGHTS, Model
from dsnet_tracker.models.tensor_files import read_tensors, write_tensors
from dsnet_tracker.training.checkpoints import _compute_checksum
from dsnet_tracker.training.distillation import TEACHER_REPOSITORY
from dsnet_tracker.training.run import get_default_worker_count

CONFIG_DIRECTORY = Path(__file__).parents[2] / "config"
VERSION_1_CHECKPOINT = Path(__file__).parents[1] / "fixtures/version1/checkpoint.safetensors.xz"
TINY_SETTINGS = (
    "samples.side=64 batch=2 steps=24 checkpoint_every=8 validation_batches=1 tracked_videos=0"
)
MODEL, CHECKPOINT = "model.safetensors", "checkpoint.safetensors"
pytestmark = pytest.mark.usefixtures("eager_runtime")


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    fetch_backbone_file()
    root = tmp_path_factory.mktemp("datasets")
    for seed in range(4):
        write_sequence(root / f"my videos/walk{seed}", 6, seed, hidden={3})
    (root / "stills").mkdir()
    cv2.imwrite(str(root / "stills/a.png"), render_moving_square(1, 9)[0][0])
    (root / "stills/boxes.csv").write_text("image,x,y,w,h\na.png,50,45,30,30\n")
    return [root / "my videos", root / "stills"]


def make_arguments(datasets, output, overrides="", device="cpu", workers=0):
    settings = [f"--set={setting}" for setting in f"{TINY_SETTINGS} {overrides}".split()]
    return [
        "train",
        *datasets,
        "--output",
        output,
        f"--device={device}",
        f"--workers={workers}",
        *settings,
    ]


@pytest.fixture(scope="module")
def finished_run(datasets, tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    run_command(*make_arguments(datasets, directory))
    return directory


def read_files(directory):
    return {file.name: file.read_bytes() for file in directory.glob("[!.]*")}


def read_run_record(directory):
    return json.loads((directory / "run.json").read_text())


def test_run_lowers_the_loss_and_records_its_provenance(finished_run, datasets):
    curves = read_csv_rows(finished_run / "curves.csv")
    assert [row["step"] for row in curves] == ["8", "16", "24"]
    assert float(curves[-1]["validation_loss"]) < float(curves[0]["validation_loss"])
    assert cv2.imread(str(finished_run / "curves.png")).std() > 0
    split = read_run_record(finished_run)["split"]
    assert len(split["validation"]) == 1
    assert sorted(split["training"] + split["validation"]) == ["a.png"] + [
        f"walk{n}" for n in range(4)
    ]
    provenance = read_tensors(finished_run / MODEL, "model")[1]["provenance"]
    assert (provenance["datasets"], provenance["settings"]["steps"]) == (
        ["my videos", "stills"],
        24,
    )
    assert datasets[0].parent.name not in json.dumps(provenance)


def test_zero_steps_give_an_untrained_model_that_tracks_the_validation_video(
    datasets, tmp_path, finished_run
):
    output = run_command(*make_arguments(datasets, tmp_path, "steps=0 tracked_videos=5")).out
    assert "1 sequence of the validation split" in output
    tracked = read_scores(tmp_path / "validation")["trackers"]["msc_dcf"]
    assert list(tracked["sequences"]) == read_run_record(tmp_path)["split"]["validation"]
    assert tracked["overall"]["auc"] > 0.5
    untrained, trained = (read_tensors(f / MODEL, "model")[0] for f in (tmp_path, finished_run))
    unchanged = {name for name in trained if torch.equal(trained[name], untrained[name])}
    assert "dsnet.backbone.stem.weight" in unchanged
    assert "dsnet.backbone.to_deep.5.project.weight" not in unchanged
    assert not [name for name in unchanged if "branch" in name or "target_map" in name]


def test_box_head_only_changes_no_other_weight(datasets, tmp_path, finished_run):
    arguments = make_arguments(datasets, tmp_path, "steps=4 loss.box_head_only=true")
    run_command(*arguments, "--weights", finished_run / MODEL)
    before, after = (read_tensors(f / MODEL, "model")[0] for f in (finished_run, tmp_path))
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert {name.split(".")[0] for name in changed} == {"box_head"}
    torch.testing.assert_close(after, before, atol=0.01, rtol=0)
    assert "other weights" in run_command(*arguments, "--weights", DEFAULT_WEIGHTS, code=1).err


def test_weights_of_another_architecture_are_refused(datasets, tmp_path):
    arguments = make_arguments(datasets, tmp_path, "network.backbone=resnet18")
    assert (
        "backbone='mobilenetv3" in run_command(*arguments, "--weights", DEFAULT_WEIGHTS, code=1).err
    )
    assert not read_files(tmp_path)


def test_run_holds_a_lock_has_no_child_process_and_resumes_exactly_after_a_kill(
    datasets, tmp_path, finished_run
):
    arguments = make_arguments(datasets, tmp_path, workers=3)
    with subprocess.Popen([sys.executable, *MODULE_ARGUMENTS, *arguments]) as process:
        try:
            while not (tmp_path / "curves.csv").exists():
                assert process.poll() is None
                time.sleep(0.005)
            child_lists = Path(f"/proc/{process.pid}/task").glob("*/children")
            assert not any(path.read_text() for path in child_lists), "a child could outlive a kill"
            process.send_signal(signal.SIGSTOP)
            assert "in use by another run" in run_command(*arguments, code=1).err
        finally:
            process.kill()
    assert not (tmp_path / MODEL).exists()
    (tmp_path / ".checkpoint.0123abcd.partial.safetensors").write_text("half")
    assert "Resuming after step" in run_command(*arguments).err
    assert read_files(tmp_path) == read_files(finished_run)
    assert not list(tmp_path.glob(".*partial*"))


def test_outputs_are_regenerated_from_the_last_checkpoint(datasets, tmp_path, finished_run):
    shutil.copy(finished_run / CHECKPOINT, tmp_path)
    run_command(*make_arguments(datasets, tmp_path))
    assert read_files(tmp_path) == read_files(finished_run)


@pytest.mark.parametrize(
    ("overrides", "order", "reason"),
    [
        ("seed=1", 1, "another run ('seed' is 0 there and 1 here)"),
        ("network.deep_branch=transposed", 1, "'network.deep_branch' is pyramid there"),
        ("", -1, "its sequences, boxes or split differ"),
    ],
)
def test_directory_of_another_run_is_refused_and_unchanged(
    datasets, finished_run, overrides, order, reason
):
    before = read_files(finished_run)
    assert (
        reason
        in run_command(*make_arguments(datasets[::order], finished_run, overrides), code=1).err
    )
    assert read_files(finished_run) == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: content[:-4] + bytes([content[-4] ^ 1]) + content[-3:],
        lambda content: content.replace(b'step\\": 24', b'step\\": 16', 1),
    ],
    ids=["cut off", "one bit", "header"],
)
def test_a_damaged_checkpoint_is_refused_and_kept(datasets, tmp_path, finished_run, damage):
    content = damage((finished_run / CHECKPOINT).read_bytes())
    (tmp_path / CHECKPOINT).write_bytes(content)
    assert (
        f"{CHECKPOINT} is damaged" in run_command(*make_arguments(datasets, tmp_path), code=1).err
    )
    assert read_files(tmp_path) == {CHECKPOINT: content}


def test_non_empty_directory_is_refused_and_unchanged(datasets, tmp_path):
    (tmp_path / MODEL).write_text("mine")
    assert "holds other files" in run_command(*make_arguments(datasets, tmp_path), code=1).err
    assert "Not a directory" in run_command(*make_arguments(datasets, tmp_path / MODEL), code=1).err
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_invalid_input_prints_one_line_and_creates_no_directory(datasets, tmp_path):
    output = tmp_path / "run"
    for arguments, reason in [
        (make_arguments(datasets, output, "step=3"), "did you mean 'steps'"),
        (make_arguments([tmp_path], output), "no labelled sequence"),
        (make_arguments(datasets, output, device="cuda:99"), "cuda:99"),
    ]:
        (line,) = run_command(*arguments, code=1).err.splitlines()
        assert reason in line
    assert not output.exists()


def copy_with_damaged_frames(datasets, directory):
    """The videos, each with a damaged second frame, and those frames."""
    frames = sorted(shutil.copytree(datasets[0], directory).glob("*/img/0002.png"))
    for frame in frames:
        frame.write_text("not an image")
    return frames


def test_damaged_frames_and_videos_are_counted_and_named(datasets, tmp_path):
    frames = copy_with_damaged_frames(datasets, tmp_path / "videos")
    write_sequence(tmp_path / "videos/broken")
    (tmp_path / "videos/broken/img/0004.png").unlink()
    overrides = "steps=8 batch=8 tracked_videos=1 validation_batches=3"
    stderr = run_command(
        *make_arguments([tmp_path / "videos"], tmp_path / "run", overrides, workers=1)
    ).err
    assert "damaged frames skipped: 4" in stderr and all(str(frame) in stderr for frame in frames)
    assert "the frame after 0003.png is missing" in stderr
    assert "no validation video could be tracked" in stderr
    record = read_run_record(tmp_path / "run")
    assert (len(record["damaged_frames"]), len(record["left_out"])) == (4, 1)


def test_divergence_and_unreadable_data_stop_the_run_with_one_line(datasets, tmp_path):
    videos = shutil.copytree(datasets[0], tmp_path / "videos")
    arguments = make_arguments([videos], tmp_path / "run", "steps=2 optimizer.rate=1e30", workers=1)
    assert "training diverged by step 2" in run_command(*arguments, code=1).err
    for frame in videos.rglob("*.png"):
        frame.write_text("")
    stderr = run_command(*arguments, code=1).err
    assert "error: hardly any frame can be read" in stderr and "Traceback" not in stderr


def test_paper_recipe_trains_a_model_that_tracks(datasets, tmp_path):
    fetch_backbone_file("resnet18")
    run_command(
        *make_arguments(datasets, tmp_path, "steps=2"),
        "--config",
        CONFIG_DIRECTORY / "paper/train.yaml",
    )
    tracker = create_tracker("msc_dcf", "cpu", weights=tmp_path / MODEL)
    assert Model.load(tmp_path / MODEL).settings.backbone == "resnet18"
    images, boxes = render_moving_square(3)
    tracker.init(images[0], boxes[0])
    assert compute_iou(tracker.update(images[2]).box, boxes[2]) > 0.6


def test_two_ranks_share_gradients_and_damaged_frames(datasets, tmp_path):
    frames = copy_with_damaged_frames(datasets, tmp_path / "videos")
    launcher = "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"
    loopback = "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"
    single, distributed = (
        make_arguments([tmp_path / "videos"], tmp_path / name, "steps=1 batch=3")
        for name in ("single", "distributed")
    )
    output = subprocess.run(
        [sys.executable, *launcher, *loopback, *MODULE_ARGUMENTS, *distributed],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert output.returncode == 0, output.stderr
    assert output.stdout.count("Model: ") == 1
    run_command(*single)
    # The first rank draws what a single process does, so any difference is caused by the second.
    one, two = (read_run_record(tmp_path / name) for name in ("single", "distributed"))
    assert set(one["damaged_frames"]) < set(two["damaged_frames"])
    assert {line.split(" is damaged")[0] for line in two["damaged_frames"]} <= set(map(str, frames))
    one, two = (
        read_tensors(tmp_path / n / CHECKPOINT, "checkpoint") for n in ("single", "distributed")
    )
    losses = [each[1]["progress"]["curves"][0]["train_loss"] for each in (one, two)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    name = "optimizer.0.exp_avg"
    assert not torch.allclose(one[0][name], two[0][name], rtol=1e-2)
    assert "'processes' is 2 there and 1 here" in run_command(*distributed, code=1).err


def test_version_1_checkpoint_resumes_only_with_new_settings_at_their_defaults(datasets, tmp_path):
    """Written by version 1 at step 2 of 3, with periodic weights so that it compresses."""
    (tmp_path / CHECKPOINT).write_bytes(lzma.decompress(VERSION_1_CHECKPOINT.read_bytes()))
    before, description = read_tensors(tmp_path / CHECKPOINT, "checkpoint")
    arguments = make_arguments(datasets[:1], tmp_path, "steps=3 checkpoint_every=2")
    error = run_command(*arguments, "--set=augment.distractor=0.5", code=1).err
    assert "'augment.distractor' is 0.0 there and 0.5 here" in error
    assert "Resuming after step 2 of 3" in run_command(*arguments).err
    after, resumed = read_tensors(tmp_path / CHECKPOINT, "checkpoint")
    assert resumed["progress"]["curves"][:-1] == description["progress"]["curves"]
    assert after["optimizer.0.step"] == 3
    for name in before:
        if name.startswith("module."):
            torch.testing.assert_close(after[name], before[name], atol=1e-3, rtol=0)


def test_checkpoint_with_an_unknown_setting_is_refused(datasets, tmp_path, finished_run):
    tensors, description = read_tensors(finished_run / CHECKPOINT, "checkpoint")
    description["run"]["settings"]["loss"]["future_weight"] = 2
    description["checksum"] = _compute_checksum(tensors, description)
    header = {key: description[key] for key in ("run", "progress", "checksum")}
    write_tensors(tmp_path / CHECKPOINT, "checkpoint", tensors, header)
    error = run_command(*make_arguments(datasets, tmp_path), code=1).err
    assert "'loss.future_weight' is 2 there and absent here" in error


def test_gpu_recipe_trains_and_its_architecture_is_taken_from_weights(datasets, tmp_path):
    pytest.importorskip("transformers")
    fetch_model_file(TEACHER_REPOSITORY)
    first, second = tmp_path / "first", tmp_path / "second"
    arguments = make_arguments(datasets, first, "steps=2")
    run_command(*arguments, "--config", CONFIG_DIRECTORY / "train_gpu.yaml")
    (row,) = read_csv_rows(first / "curves.csv")
    assert 0.5 < float(row["train_distillation"]) < 1.5 and float(row["train_cell_classifier"]) > 0
    run_command(*make_arguments(datasets, second, "steps=0"), "--weights", first / MODEL)
    assert Model.load(second / MODEL).compute_digest() == Model.load(first / MODEL).compute_digest()


@pytest.mark.parametrize(("rank_count", "expected"), [(1, 14), (4, 2), (16, 1)])
def test_default_worker_count_divides_the_cores_among_ranks(monkeypatch, rank_count, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(rank_count))
    assert get_default_worker_count(thread_count=2) == expected


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_a_gpu_trains_in_mixed_precision(datasets, tmp_path, finished_run):
    run_command(
        *make_arguments(
            datasets, tmp_path, "mixed_precision=on tracked_videos=1", "cuda", workers=1
        )
    )
    assert (read_run_record(tmp_path)["device"], read_run_record(tmp_path)["bfloat16"]) == (
        "cuda",
        True,
    )
    gpu_loss, cpu_loss = (
        float(read_csv_rows(f / "curves.csv")[-1]["validation_loss"])
        for f in (tmp_path, finished_run)
    )
    assert gpu_loss == pytest.approx(cpu_loss, rel=0.3)
