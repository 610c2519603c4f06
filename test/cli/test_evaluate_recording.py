import shutil

import numpy as np
import pytest
from commands import read_csv_rows, read_scores, run_command
from labelled import render_moving_square, write_sequence
from rosbags.highlevel import AnyReader

from dsnet_tracker.geometry.transforms import Transform
from dsnet_tracker.io.video_writer import open_video_writer
from dsnet_tracker.messages import conversion
from dsnet_tracker.messages.bag_writer import open_bag_writer
from dsnet_tracker.simulation.recording import make_scene_recording
from dsnet_tracker.trackers.registry import DEFAULT_TRACKER

KCF = "--tracker", "kcf"
pytestmark = pytest.mark.usefixtures("without_matplotlib")


def read_overall_scores(directory, variant=""):
    return read_scores(directory, variant)["trackers"][DEFAULT_TRACKER]["overall"]


@pytest.fixture(scope="module")
def scene_bag(tmp_path_factory):
    path = tmp_path_factory.mktemp("bags") / "scene"
    run_command("make-bag", path, "--frames", 12, "--jpeg")
    return path


@pytest.mark.parametrize("storage", [[], ["--sqlite"]])
def test_sequence_directory_and_its_bag_give_identical_boxes(tmp_path, storage):
    directory, bag = tmp_path / "data/walk", tmp_path / "walk"
    write_sequence(directory, 20, hidden={9, 10, 11})
    run_command("make-bag", bag, directory, *storage)
    sources = [[directory], [bag], [bag, "--truth", directory / "groundtruth_rect.txt"]]
    results = []
    for index, source in enumerate(sources):
        run_command("evaluate", *source, "--output", (output := tmp_path / str(index)))
        scores = [
            round(read_overall_scores(output)[key], 5)
            for key in ("auc", "f_score", "claimed_hidden")
        ]
        results.append(((output / DEFAULT_TRACKER / "walk.txt").read_text(), scores))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("options", [[], ["--depth-topic", "none", "--target-height", 1.7]])
def test_position_errors_are_scored_in_metres(scene_bag, tmp_path, options):
    run_command("evaluate", scene_bag, "--output", tmp_path, *options)
    assert read_overall_scores(tmp_path)["with_pose"] == 1
    assert read_overall_scores(tmp_path)["position_error_p95"] < 0.05 * 3.6


def test_output_bag_contains_the_node_messages(scene_bag, tmp_path):
    command = "evaluate", scene_bag, "--output", tmp_path, "--output-bag", tmp_path / "messages"
    run_command(*command)
    with AnyReader([tmp_path / "messages"]) as reader:
        counts = {topic: info.msgcount for topic, info in reader.topics.items()}
        *_, (connection, _, data) = reader.messages(reader.topics["/targets"].connections)
        (target,) = reader.deserialize(data, connection.msgtype).targets
    assert counts == dict.fromkeys(
        ["/targets", "/target/pose", "/target/confidence", "/target/last_seen", "/target/odometry"],
        12,
    )
    last = read_csv_rows(tmp_path / DEFAULT_TRACKER / "frames/scene.csv")[-1]
    assert target.box.x == pytest.approx(float(last["x"]), abs=1e-4)
    assert target.pose.pose.position.z == pytest.approx(float(last["position_z"]), abs=1e-4)
    assert "never overwritten" in run_command(*command, code=1).err


def test_realtime_counts_skipped_frames(scene_bag, tmp_path):
    run_command("evaluate", scene_bag, "--output", tmp_path, "--realtime", 10)
    assert read_overall_scores(tmp_path, "-realtime10")["skipped"] == 7


def test_without_truth_only_states_and_timing_are_scored(scene_bag, tmp_path):
    command = (
        "evaluate",
        scene_bag,
        "--output",
        tmp_path,
        "--box-topic",
        "none",
        "--pose-topic",
        "none",
    )
    assert "give --box" in run_command(*command, code=1).err
    run_command(*command, "--box", "278,123,83,248")
    scores = read_overall_scores(tmp_path)
    assert scores["tracking"] == 1 and scores["fps"] > 0
    assert not {"auc", "f_score", "calibration_error", "with_pose"} & scores.keys()


def test_box_file_of_wrong_length_is_rejected(scene_bag, tmp_path):
    (tmp_path / "truth.txt").write_text("1,1,5,5\n" * 11)
    result = run_command(
        "evaluate", scene_bag, "--truth", tmp_path / "truth.txt", "--output", tmp_path, code=1
    )
    assert "truth.txt has 11 boxes" in result.err and "12 images" in result.err


def test_truncated_bag_keeps_earlier_frames_and_skips_undecodable_frame(tmp_path):
    bag, frames = tmp_path / "cut", list(make_scene_recording(20).frames)
    with open_bag_writer(bag) as write_message:
        for index, frame in enumerate(frames):
            message = conversion.make_image_message(
                frame.load_image(), conversion.make_header(frame.stamp, "")
            )
            message.encoding = "invalid" if index == 2 else message.encoding
            write_message("/image", frame.stamp, message)
    text = (bag / "metadata.yaml").read_text()
    (bag / "metadata.yaml").write_text(text.replace("message_count: 20", "message_count: 30"))
    box = ",".join(map(str, frames[0].true_box))
    result = run_command("evaluate", bag, "--box", box, "--output", tmp_path / "out", code=1)
    assert "frame 3 was skipped: unknown image encoding" in result.err
    assert "cut is truncated: it holds 20 of its 30 images" in result.err
    assert result.out.startswith("Partial")
    assert np.loadtxt(tmp_path / "out" / DEFAULT_TRACKER / "cut.txt", delimiter=",").shape == (
        20,
        4,
    )


@pytest.mark.parametrize(
    ("sources", "names"),
    [
        (("walk.2027.01.05", "walk.2027.01.06"), ("walk.2027.01.05", "walk.2027.01.06")),
        (("day1/run", "day2/run"), ("run", "day2_run")),
    ],
)
def test_bags_with_similar_names_keep_their_results_and_reports(
    scene_bag, tmp_path, sources, names
):
    output = tmp_path / "out"
    for source in sources:
        shutil.copytree(scene_bag, tmp_path / source)
    for source in (*sources, sources[0]):
        run_command("evaluate", tmp_path / source, *KCF, "--output", output)
    assert {path.stem for path in output.glob("kcf/*.txt")} == set(names)
    for name in names:
        assert name in read_scores(output / "reports" / name)["title"]
    assert read_scores(output) == read_scores(output / "reports" / names[0])


@pytest.fixture
def video(tmp_path):
    """A video of 12 frames, and its 0-based boxes. The target is hidden in frames 6 to 8."""
    images, boxes = render_moving_square(12, hidden={5, 6, 7})
    with open_video_writer(tmp_path / "walk.mp4", 10) as write_frame:
        for image in images:
            write_frame(image)
    return tmp_path / "walk.mp4", boxes


def test_video_is_scored_against_a_box_file(video, tmp_path):
    (path, boxes), truth = video, tmp_path / "truth.txt"
    np.savetxt(truth, np.nan_to_num(np.add(boxes, (1, 1, 0, 0))), "%d", ",")
    command = "evaluate", path, "--output", tmp_path / "out"
    assert run_command(*command, "--truth", truth).out.startswith("Video walk\n")
    scores = read_overall_scores(tmp_path / "out")
    assert scores["auc"] > 0.5 and "claimed_hidden" in scores
    assert "give --box or --truth" in run_command(*command, code=1).err
    error = run_command(*command, "--truth", truth, "--target-height", 1, code=1).err
    assert "--target-height does not apply to a video" in error
    truth.write_text("51,46,30,30\n" * 11)
    assert "has 11 boxes, but" in run_command(*command, *KCF, "--truth", truth, code=1).err


def test_sparse_truth_scores_only_the_labelled_frames_of_the_selected_id(video, tmp_path):
    (path, boxes), truth = video, tmp_path / "gt.txt"
    rows = [[index + 1, 4, *np.add(boxes[index], (1, 1, 0, 0))] for index in (1, 3)]
    np.savetxt(truth, [*rows, [2, 5, 1, 1, 20, 20]], "%d", ",")
    command = "evaluate", path, *KCF, "--truth", truth, "--output", tmp_path / "out"
    assert "--truth-id from: 4, 5" in run_command(*command, code=1).err
    run_command(*command, "--truth-id", 4)
    scores = read_scores(tmp_path / "out")["trackers"]["kcf"]["overall"]
    assert (scores["frames"], scores["f_score"]) == (11, 1) and "claimed_hidden" not in scores


def test_report_without_truth_shows_events_and_withheld_poses(tmp_path, monkeypatch):
    monkeypatch.undo()  # With charts.
    frames = tmp_path / "frames"
    write_sequence(frames, 40, hidden=range(4, 22))
    run_command("evaluate", frames / "img", "--box", "50,45,30,30", "--output", tmp_path / "out")
    html = (tmp_path / "out/report.html").read_text()
    assert "<b>Lost</b> in frame 5," in html and "<b>Recovered</b> in frame" in html
    assert html.count("data:image/jpeg") == 2 and html.count("data:image/svg+xml") == 1
    (reason,) = read_scores(tmp_path / "out")["trackers"][DEFAULT_TRACKER]["withheld_poses"]
    assert "CameraInfo" in reason["reason"] and reason["reason"] in html


def test_truth_frame_gives_the_position_errors_of_the_pose_topic(scene_bag, tmp_path):
    """The bag has the scene's camera topics, and its true positions as TF through `mocap`."""
    offset, bag = np.array([1.0, 2.0, 3.0]), tmp_path / "with_tf"
    with AnyReader([scene_bag]) as reader, open_bag_writer(bag) as write_message:
        for connection, time, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            if connection.topic == "/truth/pose":
                position = np.array([message.point.x, message.point.y, message.point.z])
                for parent, child, translation in (
                    (message.header.frame_id, "mocap", offset),
                    ("mocap", "marker", position - offset),
                ):
                    header = conversion.make_header(time, parent)
                    transform = Transform(translation=translation)
                    write_message("/tf", time, conversion.make_tf_message(header, child, transform))
            elif not connection.topic.startswith("/tf"):
                write_message(connection.topic, time, message)
    run_command("evaluate", scene_bag, "--fixed-frame", "", "--output", tmp_path / "topic")
    command = "evaluate", bag, "--output", tmp_path / "tf", "--truth-frame"
    run_command(*command, "marker")
    expected, actual = (read_overall_scores(tmp_path / name) for name in ("topic", "tf"))
    for key in ("with_pose", "position_error_mean"):
        assert actual[key] == pytest.approx(expected[key], abs=1e-6)
    assert "does not connect 'typo'" in run_command(*command, "typo", *KCF, code=1).err
