import math
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.datasets.truth_files import read_ground_truth

ABSENT, UNLABELLED = "absent", None
BOXES = st.tuples(
    st.integers(-50, 500), st.integers(-50, 500), st.integers(1, 99), st.integers(1, 99)
)
SPARSE_BOXES = st.dictionaries(st.integers(0, 20), BOXES, min_size=1, max_size=6)


@pytest.fixture(scope="module")
def read_text(tmp_path_factory):
    directory = tmp_path_factory.mktemp("truth")

    def read(text, target_id=None, name="truth.txt"):
        (directory / name).write_text(text, encoding="utf-8")
        return read_ground_truth(directory / name, target_id)

    return read


@pytest.fixture(scope="module")
def read_xml(read_text):
    return lambda body, target_id=None: read_text(
        f"<annotations><version>1.1</version>{body}</annotations>", target_id, "truth.xml"
    )


def list_boxes(truth, frame_count):
    boxes = map(truth.get_box, range(frame_count))
    return [box and (ABSENT if math.isnan(box.x) else tuple(box)) for box in boxes]


def format_box(frame, box, outside=0, extra=""):
    x, y, w, h = box
    corners = f'xtl="{x}" ytl="{y}" xbr="{x + w}" ybr="{y + h}"'
    return f'<box frame="{frame}" outside="{outside}" {corners} {extra}/>'


def format_track(track_id, *boxes, label="person", source="manual"):
    return f'<track id="{track_id}" label="{label}" source="{source}">{"".join(boxes)}</track>'


@given(SPARSE_BOXES, st.sampled_from(["", ",1", ",1,1,0.5", ",1,-1,-1,-1"]), st.randoms())
def test_mot_rows_round_trip_in_any_order_and_width(read_text, boxes, suffix, random):
    rows = [f"{i + 1},7,{x + 1},{y + 1},{w},{h}{suffix}" for i, (x, y, w, h) in boxes.items()]
    random.shuffle(rows)
    assert list_boxes(read_text("\n".join(rows)), 22) == [boxes.get(i) for i in range(22)]


@given(SPARSE_BOXES)
def test_cvat_keyframes_are_interpolated_linearly(read_xml, boxes):
    truth = read_xml(format_track(0, *(format_box(*item) for item in boxes.items())))
    indices = sorted(boxes)
    for index, box in enumerate(list_boxes(truth, 22)):
        if indices[0] <= index <= indices[-1]:
            columns = np.transpose([boxes[each] for each in indices])
            assert box == pytest.approx([np.interp(index, indices, each) for each in columns])
        else:
            assert box is UNLABELLED


@given(st.text('0123456789,,,;. -\n\n"eframidxywh', max_size=80), st.sampled_from([None, "1"]))
def test_arbitrary_text_is_read_or_raises_input_error(read_text, text, target_id):
    with suppress(InputError):
        truth = read_text(text, target_id)
        assert (np.diff(truth.frame_indices, prepend=-1) > 0).all()
        assert (truth.boxes[~truth.is_absent, 2:] > 0).all()


@given(st.lists(st.sampled_from(["", "0", "1", "-1", "2.5", "9", "1e99", "nan", "x"]), min_size=7))
def test_arbitrary_cvat_attributes_are_read_or_raise_input_error(read_xml, values):
    names = "frame", "outside", "xtl", "ytl", "xbr", "ybr", "rotation"
    attributes = " ".join(f'{name}="{value}"' for name, value in zip(names, values, strict=False))
    with suppress(InputError):
        truth = read_xml(format_track(0, format_box(5, (1, 1, 1, 1)), f"<box {attributes}/>"))
        assert np.isfinite(truth.boxes).all()


def test_mot_target_is_absent_where_only_others_are_labelled_or_visibility_is_zero(read_text):
    text = "1,1,11,21,5,6,1,1,1\n1,2,1,1,9,9,1,1,1\n2,2,1,1,9,9,1,1,1\n4,1,11,21,5,6,1,1,0\n"
    assert list_boxes(read_text(text, "1"), 4) == [(10, 20, 5, 6), ABSENT, UNLABELLED, ABSENT]
    with pytest.raises(InputError, match="several targets; choose with --truth-id from: 1, 2"):
        read_text(text)
    with pytest.raises(InputError, match="no single target '3'"):
        read_text(text, "3")


@pytest.mark.parametrize(
    "text",
    [
        "frame,id,bb_left,bb_top,bb_width,bb_height,conf\n2,1,11,21,5.5,6,1\n",
        "Labels of Monday\n\n2;1;11;21;5,5;6;1;1;1\n",
        "frame,x,y,w,h,confidence\n2,11,21,5.5,6,1\n",
    ],
)
def test_header_and_dialect_select_the_columns(read_text, text):
    assert list_boxes(read_text(text), 3) == [UNLABELLED, (10, 20, 5.5, 6), UNLABELLED]


def test_track_csv_is_zero_based_and_its_states_are_honoured(read_text):
    rows = "1,1,10,20,5,6,1,TRACKING\n3,2,9,9,5,6,0.4,UNCERTAIN\n4,3,9,9,5,6,0,LOST\n"
    truth = read_text(f"frame,stamp,x,y,w,h,confidence,state\n{rows}")
    assert list_boxes(truth, 4) == [(10, 20, 5, 6), UNLABELLED, UNLABELLED, ABSENT]
    assert truth.is_tracker_output


def test_cvat_outside_lasts_until_the_next_box(read_xml):
    first, second = (0, 0, 4, 4), (8, 0, 4, 4)
    boxes = [(1, first), (3, second, 1), (5, first), (6, first, 1)]
    truth = read_xml(format_track(0, *(format_box(*each) for each in boxes)))
    expected = [UNLABELLED, first, (4, 0, 4, 4), ABSENT, ABSENT, first, ABSENT, ABSENT]
    assert list_boxes(truth, 8) == expected


def test_cvat_target_is_selected_by_id_or_label(read_xml):
    tracks = "".join(
        format_track(n, format_box(0, (n, 0, 4, 4)), format_box(1, (n, 0, 4, 4)), label=label)
        for n, label in enumerate(["person", "person", "dog"])
    )
    assert read_xml(tracks, "1").get_box(0).x == 1
    assert read_xml(tracks, "Dog").get_box(0).x == 2
    for target_id in (None, "person", "9"):
        with pytest.raises(InputError, match=r"0 \(person\), 1 \(person\), 2 \(dog\)"):
            read_xml(tracks, target_id)


def test_cvat_single_frame_boxes_label_only_their_frames(read_xml):
    box = 1, 2, 3, 4
    tracks = "".join(format_track(n, format_box(n, box), format_box(n + 1, box, 1)) for n in (0, 3))
    images = "".join(
        f'<image id="{n}">{format_box("", box) * (n in (0, 3))}</image>' for n in range(5)
    )
    for body in (tracks, images):
        assert list_boxes(read_xml(body), 5) == [box, UNLABELLED, UNLABELLED, box, UNLABELLED]


def test_cvat_rotated_box_becomes_its_enclosing_box(read_xml):
    truth = read_xml(format_track(0, format_box(0, (10, 10, 20, 40), extra='rotation="90"')))
    assert truth.get_box(0) == pytest.approx((0, 20, 40, 20))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "", "has no boxes"),
        ("a.txt", "1,1,1,1,5,5\n1,1,2,2,5,5\n", "line 2: id 1 has a box in frame 1 already"),
        ("a.txt", "0,1,1,1,5,5\n", "line 1: frame is '0'; expected an integer >= 1"),
        ("a.txt", "1,1,1,1,5,5\n2,1,1,1,5\n", "line 2: expected frame, id"),
        ("a.txt", "frame,x,y,w,h\n0,1,1,5,5\n4,1,1,5,5\n", "numbered from 1"),
        ("a.txt", "frame,x,y,w\n1,1,1,5\n", "lacks one of .*x, y, w, h"),
        ("a.xml", "<annotations><track>", "not valid XML"),
        ("a.xml", "<annotation/>", "not CVAT XML"),
        ("a.xml", "<annotations><track><polygon/></track></annotations>", "no <box>"),
        ("a.zip", "PK", "unpack it"),
    ],
)
def test_invalid_file_is_rejected_with_its_cause(read_text, name, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text, name=name)
