import contextlib
import itertools
import re
import resource
import signal
import subprocess
import sys
import time

import pytest
from commands import MODULE_ARGUMENTS, read_csv_rows, run_command
from labelled import render_moving_square, write_sequence

from dsnet_tracker.datasets.box_files import read_track_table
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.io.video import open_video
from dsnet_tracker.io.video_writer import open_video_writer
from dsnet_tracker.simulation.recording import make_scene_recording

BOX = "--box", "50,45,30,30"


@pytest.fixture(autouse=True)
def clip(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("DISPLAY", raising=False)
    with open_video_writer(tmp_path / "clip.avi", 10) as write:
        for image in render_moving_square(20)[0]:
            write(image)
    return tmp_path / "clip.avi"


@pytest.mark.parametrize("source", ["clip.avi", "clip", "bags/clip"])
def test_each_source_gives_table_and_video(tmp_path, source):
    truth = write_sequence(tmp_path / "clip", 20, name="{}.JPG")
    run_command("make-bag", "bags/clip", "clip")
    run_command("track", source, *BOX)
    table = read_csv_rows(tmp_path / "clip_track.csv")
    assert [(row["frame"], row["state"]) for row in table] == [
        (str(n), "TRACKING") for n in range(1, 21)
    ]
    assert compute_iou([[float(row[key]) for key in "xywh"] for row in table], truth).min() > 0.6
    assert len(list(open_video(tmp_path / "clip_track.mp4").images)) == 20


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.mp4", *BOX], "missing.mp4 does not exist"),
        (["clip.avi"], "give the target with --box"),
        (["clip.avi", "--box", "1,2,3"], "not four numbers"),
        (["clip.avi", "--box", "500,5,10,10"], "wholly outside the 160×120 image"),
        (["clip.avi", *BOX, "--set", "speed=1"], "unknown setting 'speed'"),
        (["clip.avi", *BOX, "--video", "clip.avi", "--overwrite"], "clip.avi is the source"),
        (["clip.avi", *BOX, "--class", "person"], "only one of --box, --class"),
        (["clip.avi", "--load-target", "clip.avi"], "clip.avi"),
        (["clip.avi", *BOX, "--tracker", "kcf", "--save-target", "a"], "kcf cannot save or load"),
        (["clip.avi", *BOX, "--video", "clip.gif"], "a video's name ends in"),
    ],
)
def test_invalid_input_prints_one_line_and_writes_no_file(tmp_path, arguments, message):
    (line,) = run_command("track", *arguments, code=1).err.splitlines()
    assert message in line
    assert [file.name for file in tmp_path.iterdir()] == ["clip.avi"]


def test_existing_file_requires_overwrite(tmp_path):
    (tmp_path / "boxes.csv").write_text("previous")
    command = "track", "clip.avi", *BOX, "--output", "boxes.csv", "--no-video", "--frames", 3
    assert "--overwrite" in run_command(*command, code=1).err
    assert (tmp_path / "boxes.csv").read_text() == "previous"
    run_command(*command, "--overwrite")
    assert len(read_csv_rows(tmp_path / "boxes.csv")) == 3


def test_truncated_video_fails_and_keeps_rows(clip, tmp_path):
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size * 2 // 3])
    assert "clip.avi is truncated" in run_command("track", clip, *BOX, code=1).err
    assert 5 < len(read_csv_rows(tmp_path / "clip_track.csv")) < 20


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_signal_keeps_rows_and_playable_video(tmp_path, request, signal_number):
    write_sequence(tmp_path / "long", 1)
    for number in range(2, 3000):
        (tmp_path / f"long/img/{number}.png").hardlink_to(tmp_path / "long/img/0001.png")
    table_path, video_path = tmp_path / "long_track.csv", tmp_path / "long_track.mp4"
    arguments = "track", tmp_path / "long", *BOX, "--tracker", "kcf", "--output", tmp_path
    command = [sys.executable, *MODULE_ARGUMENTS, *arguments]
    # The runner may ignore SIGHUP, as under nohup, and a child would inherit that.
    previous_handler = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    with subprocess.Popen(command, cwd=request.config.rootpath) as process:
        signal.signal(signal.SIGHUP, previous_handler)
        while process.poll() is None and not (
            table_path.exists() and len(read_csv_rows(table_path)) > 100
        ):
            time.sleep(0.01)
        process.send_signal(signal_number)
    assert process.returncode == (-signal.SIGKILL if signal_number == signal.SIGKILL else 0)
    rows = read_csv_rows(table_path)
    assert 100 < len(rows) < 2999 and rows[-1]["milliseconds"]
    assert next(open_video(video_path).images).shape == (120, 160, 3)


@contextlib.contextmanager
def limit_file_size(byte_count):
    """Make writes beyond `byte_count` fail with EFBIG, as they would with ENOSPC on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("max_bytes", [500, 3000], ids=["table", "video"])
@pytest.mark.parametrize("video_name", ["out.mp4", "out.mkv"])
def test_write_error_keeps_previous_files(tmp_path, max_bytes, video_name):
    for name in "out.csv", video_name:
        (tmp_path / name).write_text("previous")
    outputs = "--output", "out.csv", "--video", video_name, "--overwrite"
    with limit_file_size(max_bytes):
        error = run_command("track", "clip.avi", *BOX, "--tracker", "kcf", *outputs, code=1).err
    assert re.fullmatch(r"error: out\.\S+: File too large\n", error)
    assert {(tmp_path / name).read_text() for name in ("out.csv", video_name)} == {"previous"}
    assert len(read_track_table(tmp_path / "out.partial.csv").boxes) >= 4


@pytest.mark.parametrize("options", [[], ["--sqlite"]])
def test_make_bag_write_error_leaves_no_bag(tmp_path, options):
    write_sequence(tmp_path / "sequence")
    with limit_file_size(100_000):
        (line,) = run_command("make-bag", "bag", "sequence", *options, code=1).err.splitlines()
    assert line.startswith("error: bag: ") and not (tmp_path / "bag").exists()


def test_depth_unit_scales_position(tmp_path):
    run_command("make-bag", "scene", "--frames", 1)
    (frame,) = make_scene_recording(1).frames
    box = ",".join(map(str, frame.true_box))
    run_command("track", "scene", "--box", box, "--no-video", "--depth-unit", 0.0005)
    (row,) = read_csv_rows(tmp_path / "scene_track.csv")
    assert float(row["position_z"]) == pytest.approx(frame.true_position[2] / 2, rel=0.05)


def test_saved_target_is_found_in_another_recording(tmp_path):
    run_command("track", "clip.avi", *BOX, "--no-video", "--save-target", "square.target")
    true_boxes = write_sequence(tmp_path / "later", 40, hidden=range(10))
    run_command("track", "later", "--load-target", "square.target")
    table = read_track_table(tmp_path / "later_track.csv")
    assert table.frame_numbers.tolist() == list(range(1, 41))
    assert set(table.states[:10]) == {"LOST"} and table.states[-1] == "TRACKING"
    assert compute_iou(table.boxes[-1], true_boxes[-1]) > 0.6


def test_target_is_saved_after_it_was_given_up(tmp_path):
    write_sequence(tmp_path / "walk", 20, hidden=range(3, 20))
    run_command("track", "walk", *BOX, "--give-up-after", 0.1, "--save-target", "square.target")
    run_command("track", "clip.avi", "--no-video", "--load-target", "square.target")
    assert read_csv_rows(tmp_path / "clip_track.csv")[-1]["state"] == "TRACKING"


def test_class_starts_at_first_frame_with_detection(tmp_path, detector_model, shared_data):
    image = next(
        itertools.islice(open_video(shared_data / "rgbd_people/color.mp4").images, 199, None)
    )
    with open_video_writer(tmp_path / "people.mp4", 10) as write_image:
        for index in range(13):
            write_image(image * (index >= 5))
    run_command("track", "people.mp4", "--class", "Person", "--detector", detector_model)
    table = read_track_table(tmp_path / "people_track.csv")
    assert table.frame_numbers.tolist() == [11, 12, 13] and set(table.states) == {"TRACKING"}
    assert table.boxes[0, 3] > 1.5 * table.boxes[0, 2] > 50
