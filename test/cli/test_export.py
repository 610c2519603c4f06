import dataclasses
from xml.etree import ElementTree

import numpy as np
from bag_files import generate_image_entries, write_bag
from commands import read_csv_rows, run_command
from labelled import write_sequence

from dsnet_tracker.datasets.truth_files import read_ground_truth
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.io.images import read_image


def test_export_writes_frames_stamps_and_marked_draft(tmp_path):
    true_boxes = write_sequence(tmp_path / "walk", 16, hidden=range(12, 16))
    run_command("make-bag", tmp_path / "bag", tmp_path / "walk")
    directory = tmp_path / "labels"
    assert "not ground truth" in run_command("export", tmp_path / "bag", directory, "--png").out
    rows = read_csv_rows(directory / "stamps.csv")
    assert len(rows) == 16
    assert rows[3] == {"frame": "4", "stamp": "1.100000000", "file": "img1/000004.png"}
    expected_image = read_image(tmp_path / "walk/img/0004.png")
    np.testing.assert_array_equal(read_image(directory / rows[3]["file"]), expected_image)
    mot_rows = np.loadtxt(directory / "tracker_draft.txt", delimiter=",")
    assert mot_rows[0, :6].tolist() == [1, 1, *(true_boxes[0] + (1, 1, 0, 0))]
    assert mot_rows[:, 0].tolist() == list(range(1, 13))
    root = ElementTree.parse(directory / "tracker_draft.xml").getroot()
    assert root.findtext("meta/task/description").startswith("Tracker output")
    boxes = {int(box.get("frame")): box for box in root.iterfind("track[@source='auto']/box")}
    outside_flags = {index: box.get("outside") for index, box in boxes.items()}
    assert outside_flags == {0: "0", 5: "0", 10: "0", 11: "0", 12: "1"}
    left, top, right, bottom = (float(boxes[10].get(key)) for key in ("xtl", "ytl", "xbr", "ybr"))
    assert compute_iou((left, top, right - left, bottom - top), true_boxes[10]) > 0.6
    for suffix in "txt", "xml":
        truth = read_ground_truth(directory / f"tracker_draft.{suffix}")
        assert truth.is_tracker_output and truth.boxes[0].tolist() == true_boxes[0].tolist()
    assert "not empty" in run_command("export", tmp_path / "bag", directory, code=1).err


def test_undecodable_frame_keeps_its_number(tmp_path):
    entries = list(generate_image_entries([1, 2, 3]))
    entries[1] = *entries[1][:2], dataclasses.replace(entries[1][2], step=1)
    bag, directory = write_bag(tmp_path / "bag", entries), tmp_path / "labels"
    assert "outside" in run_command("export", bag, directory, "--box", "99,99,5,5", code=1).err
    output = run_command("export", bag, directory, "--png", code=1)
    assert "frame 2 is written black" in output.err and "Give --box" in output.out
    assert [read_image(path).max() for path in sorted(directory.glob("img1/*"))] == [1, 0, 3]
