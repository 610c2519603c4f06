import tracemalloc

import numpy as np
import pytest
from labelled import write_sequence

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.datasets import index_cache, layouts
from dsnet_tracker.datasets.discovery import find_sequences


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def make_frame_files(pattern, numbers):
    return {pattern.format(number): "" for number in numbers}


@pytest.mark.parametrize("name", ["{:04}.jpg", "{}.png", "frame{}.JPG"])
def test_otb_layout(tmp_path, name):
    boxes = write_sequence(tmp_path / "walk_2", 11, hidden={3}, name=name)
    (sequence,) = find_sequences(tmp_path)
    assert (sequence.name, sequence.video) == ("walk_2", "walk")
    assert [frame.name for frame in sequence.frames] == [name.format(n) for n in range(1, 12)]
    np.testing.assert_array_equal(sequence.boxes, boxes)
    assert find_sequences(tmp_path / "walk_2")[0].name == "walk_2"


def test_otb_partial_labels_and_multiple_targets(tmp_path):
    box = "1,1,5,5\n"
    write_files(tmp_path / "David", make_frame_files("img/{:04}.jpg", range(1, 771)))
    write_files(tmp_path / "David", {"groundtruth_rect.txt": box * 471})
    write_files(tmp_path / "Freeman4", make_frame_files("img/{:04}.jpg", range(1, 298)))
    write_files(tmp_path / "Freeman4", {"groundtruth_rect.txt": box * 283})
    for video, first in [("Human4", ""), ("Jogging", box * 2)]:
        write_files(tmp_path / video, make_frame_files("img/{:04}.jpg", [1, 2]))
        write_files(
            tmp_path / video, {"groundtruth_rect.1.txt": first, "groundtruth_rect.2.txt": box * 2}
        )
    found = {
        s.name: (s.video, s.frames[0].stem, s.frames[-1].stem) for s in find_sequences(tmp_path)
    }
    assert found == {
        "David": ("David", "0300", "0770"),
        "Freeman4": ("Freeman4", "0001", "0283"),
        "Human4-2": ("Human4", "0001", "0002"),
        "Jogging-1": ("Jogging", "0001", "0002"),
        "Jogging-2": ("Jogging", "0001", "0002"),
    }


def test_lasot_layout(tmp_path):
    labels = {"full_occlusion.txt": "0,1,0", "out_of_view.txt": "0,0,1", "nlp.txt": "a cat"}
    labels["groundtruth.txt"] = "11,21,5,6\n" * 3
    write_files(tmp_path / "cat/cat-1", make_frame_files("img/{:08}.jpg", [1, 2, 3]) | labels)
    (sequence,) = find_sequences(tmp_path)
    assert (sequence.name, sequence.video) == ("cat-1", "cat-1")
    assert sequence.boxes[0].tolist() == [10, 20, 5, 6]
    assert sequence.present.tolist() == [True, False, False]


def test_got10k_layout(tmp_path):
    labels = {"absence.label": "0\n1\n0\n", "cover.label": "8\n0\n0\n"}
    labels["groundtruth.txt"] = "11.0000,21.0000,5.0000,6.0000\n" * 3
    for number in (1, 2):
        write_files(
            tmp_path / f"val/GOT-10k_Val_00000{number}",
            make_frame_files("{:08}.jpg", [1, 2, 3]) | labels,
        )
    unlabelled = make_frame_files("{:08}.jpg", [1, 2]) | {"groundtruth.txt": "1,1,5,5\n"}
    write_files(tmp_path / "test/GOT-10k_Test_000001", unlabelled)
    first, second = find_sequences(tmp_path)
    assert first.video != second.video
    assert first.boxes[0].tolist() == [11, 21, 5, 6]
    assert first.present.tolist() == [True, False, False]


def write_vid(root, left=10):
    corners = f"<xmax>19</xmax><xmin>{left}</xmin><ymax>39</ymax><ymin>20</ymin>"
    snippet = "VID/train/ILSVRC2015_VID_train_0000/ILSVRC2015_train_00000000"
    for number, tracks in enumerate([[0], [0, 1], [], [1], [0]]):
        objects = "".join(
            f"<object><trackid>{track}</trackid><bndbox>{corners}</bndbox></object>"
            for track in tracks
        )
        text = f"<annotation>{objects}</annotation>"
        write_files(root, {f"Annotations/{snippet}/{number:06}.xml": text})
        write_files(root, {f"Data/{snippet}/{number:06}.JPEG": ""})


@pytest.mark.parametrize("subdirectory", ["", "Data/VID/train"])
def test_vid_layout(tmp_path, subdirectory):
    write_vid(tmp_path)
    first, second = find_sequences(tmp_path / subdirectory)
    assert first.video == second.video == "ILSVRC2015_train_00000"
    assert first.boxes[0].tolist() == [10, 20, 10, 20]
    assert first.present.tolist() == [True, True, False, False, True]
    assert [frame.stem for frame in second.frames] == ["000001", "000002", "000003"]


def test_stills_layout(tmp_path):
    table = "Image;X;Y;W;H\na 1.jpg;0;1;5;6\na 1.jpg;2;3;5;6\nb.jpg;0;0;0;0\n"
    write_files(tmp_path, {"a 1.jpg": "", "b.jpg": "", "boxes.csv": table})
    first, second = find_sequences(tmp_path)
    assert (first.video, list(second.frames)) == ("a 1.jpg", [tmp_path / "a 1.jpg"])
    assert first.name != second.name
    assert second.boxes.tolist() == [[2, 3, 5, 6]]


def test_invalid_video_raises_or_is_skipped(tmp_path):
    for name in "abc":
        write_sequence(tmp_path / name)
    (tmp_path / "a/img/0004.png").unlink()
    (tmp_path / "b/groundtruth_rect.txt").write_text("1,1,5,5\n" * 9)
    with pytest.raises(InputError, match=r"the frame after 0003\.png is missing"):
        find_sequences(tmp_path)
    errors = []
    assert [sequence.name for sequence in find_sequences(tmp_path, errors.append)] == ["c"]
    assert "b/groundtruth_rect.txt has 9 boxes" in str(errors[1])


def test_empty_directory_error_lists_layouts(tmp_path):
    (tmp_path / "cycle").symlink_to(tmp_path)
    with pytest.raises(InputError, match=r"groundtruth_rect\.txt"):
        find_sequences(tmp_path)


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(index_cache, "MIN_FRAMES", 1)
    return tmp_path / "cache"


def test_index_is_cached_until_data_changes(tmp_path, cache_directory, monkeypatch):
    write_vid(tmp_path / "vid")
    parsed = find_sequences(tmp_path / "vid")
    with monkeypatch.context() as patch:
        patch.delattr(layouts, "_read_vid_objects")
        cached = find_sequences(tmp_path / "vid")
    for one, other in zip(parsed, cached, strict=True):
        assert (one.name, one.video, one.origin) == (other.name, other.video, other.origin)
        assert list(one.frames) == list(other.frames)
        np.testing.assert_array_equal(one.boxes, other.boxes)
    write_vid(tmp_path / "vid", left=5)
    assert find_sequences(tmp_path / "vid")[0].boxes[0, 0] == 5
    next(cache_directory.rglob("*.npz")).write_bytes(b"PK\x03\x04 damaged")
    assert find_sequences(tmp_path / "vid")[0].boxes[0, 0] == 5


def test_cached_index_uses_under_60_bytes_per_frame(tmp_path, cache_directory):
    count = 5000
    files = make_frame_files("img/{:08}.jpg", range(count)) | {
        "groundtruth.txt": "1,1,5,5\n" * count
    }
    write_files(tmp_path / "long", files)
    find_sequences(tmp_path / "long")
    tracemalloc.start()
    (sequence,) = find_sequences(tmp_path / "long")
    allocated_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(sequence.frames) == count
    assert allocated_bytes / count < 60


def test_stills_table_with_totals_row_and_multiline_cell(tmp_path):
    table = 'image,x,y,w,h,note\na.jpg,0,1,5,6,"see\nb.jpg,9,9,9,9,x"\nTotal,0,1,5,6,\n'
    write_files(tmp_path, {"a.jpg": "", "boxes.csv": table})
    assert [sequence.boxes.tolist() for sequence in find_sequences(tmp_path)] == [[[0, 1, 5, 6]]]
    write_files(tmp_path, {"boxes.csv": table.replace("Total", "Summe")})
    with pytest.raises(InputError, match="line 4: image is 'Summe'"):
        find_sequences(tmp_path)
