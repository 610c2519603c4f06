import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.datasets.box_files import read_boxes, read_track_table, write_boxes
from dsnet_tracker.io.tables import read_rows

EXPECTED_BOXES = [[10, 20.5, 30, 40], [np.nan] * 4, [11, 21, 31, 41]]
TRACK_HEADER = "frame,stamp,x,y,w,h,confidence,state\n"


@pytest.fixture
def read_text_boxes(tmp_path):
    def read_text_boxes(text):
        (tmp_path / "boxes.txt").write_bytes(text.encode())
        return read_boxes(tmp_path / "boxes.txt")

    return read_text_boxes


@pytest.mark.parametrize(
    "text",
    [
        "11,21.5,30,40\n0,0,0,0\n12,22,31,41",
        "11\t21.5\t30\t40\nNaN\tNaN\tNaN\tNaN\n12\t22\t31\t41\n",
        " 11  21.5 30 40 \nnan nan nan nan\n12,22\t31 41\n",
        "11;21,5;30;40\r\nNaN;NaN;NaN;NaN\r\n12;22;31;41\r\n;;;\r\n",
        "\ufeff11, 21.5, 30, 40,\n\n\n1,1,0,0,\n12, 22, 31, 41,\n\n",
        'The x and y of run 3\n\n"X","Y","Width","Height"\n'
        '"11","21.5","30","40"\n0,0,0,0\n12,22,31,41',
        "frame,h (px),w (px),y,x,note\n1,40,30,21.5,11,a\n2,,,,,hidden\n3,41,31,22,12,b\n",
        "# x y w h\n1.1e1 21.5 30 40\n# covered\n-1 -1 -1 -1\n12 22 31 41\n",
        'x,y,w,h,note\n11,21.5,30,40,"a\n1,1,1,1,b\n"\n0,0,0,0,\n12,22,31,41,"say ""c"""\n',
        'x,y,w,h,note\n11,21.5,30,40,"a;b;c;d;e"\n0,0,0,0,5" disc\n12,22,31,41,8" disc\n',
        "frame,x,y,w,h\n1,11,21.5,30,40\n2,0,0,0,0\n3,12,22,31,41\nTotal,23,43.5,61,81\n",
    ],
)
def test_table_dialects_give_equal_boxes(read_text_boxes, text):
    np.testing.assert_array_equal(read_text_boxes(text), EXPECTED_BOXES)


def test_three_decimals_are_decimal_if_another_number_confirms_it(read_text_boxes):
    assert read_text_boxes("1.250,2,3,4\n10.500,2,3,4")[:, 0].tolist() == [0.25, 9.5]


def test_nan_first_row_is_not_skipped_as_title(read_text_boxes):
    assert np.isnan(read_text_boxes("NaN,NaN,NaN,NaN\n1,1,5,5")[:, 0]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,2,3,4\n1,2,3\n", "line 2: expected x, y, w, h"),
        ("1,2,3,4,5,6,7,8\n", "line 1: expected x, y, w, h"),
        ("1,2,3,4\n1,2,three,4\n", "line 2: 'three' is not a finite number"),
        ("1,2,three,4\n1,2,3,4\n", "line 1: 'three' is not a finite number"),
        ("1,2,3,4\n#DIV/0!,2,3,4\n", "line 2: '#DIV/0!' is not"),
        ("1,,3,4\n", "line 1: one value is missing"),
        ("1,2,inf,4\n", "'inf' is not a finite number"),
        ("x1,y1,x2,y2\n1,2,3,4\n", "must be x, y, w, h, with no 'x2'"),
        ("1,2,3,4\n5,6,7,8\n6,8,10,12\n", "line 3: this row is the sum"),
        ('x,y,w,h,note\n1,2,3,4,"a\nb"\n1,2,3,?,c\n', "line 4: '.' is not"),
        (TRACK_HEADER + "1,1,0,0,5,5,1,LOST\n3,1,0,0,5,5,1,LOST\n", "no row for frame 2"),
        (TRACK_HEADER + "1,1,0,0,5,5,1,LOST\n1,1,0,0,5,5,1,LOST\n", "line 3: frame is '1'"),
        (TRACK_HEADER + "1,1,0,0,5,5,1,GONE\n", "line 2: state is 'GONE'"),
        ('1,2.5,3,4\n"1,200",2,3,4\n', "line 2: '1,200' is ambiguous"),
        ("1.200;2;3;4\n1;2;3;4\n", "line 1: '1.200' is ambiguous"),
        ("frame,stamp,x,y,w,h,confidence\n1,1,0,0,5,5,1\n", "resembles the 0-based CSV of track"),
        ("frame,x,y,w\n1,2,3,4\n", "line 1: the header lacks one of x, y, w, h: 'h'"),
        ("cx,cy,w,h\n1,2,3,4\n", "with no 'cx'"),
    ],
)
def test_ambiguous_table_error_names_line(read_text_boxes, text, message):
    with pytest.raises(InputError, match=message):
        read_text_boxes(text)


@given(
    st.lists(st.tuples(*[st.floats(-1e4, 1e4)] * 2, *[st.floats(0.01, 1e4)] * 2), min_size=1),
    st.sampled_from([0, 1]),
)
def test_boxes_round_trip(tmp_path_factory, boxes, origin):
    path = tmp_path_factory.getbasetemp() / "written.txt"
    write_boxes(path, np.array(boxes), origin)
    np.testing.assert_allclose(read_boxes(path, origin), boxes, atol=1e-4)


@given(st.text('0123456789,;.\t "\n-enaxywh#\0'))
def test_arbitrary_text_gives_boxes_or_input_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_text(text)
    try:
        assert read_boxes(path).shape[1] == 4
    except InputError as error:
        assert "any.txt line" in str(error)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_track_table_is_zero_based_whatever_the_origin(tmp_path, delimiter):
    path = tmp_path / "track.csv"
    text = TRACK_HEADER + "1,1.0,0,7,5,6,1,TRACKING\n2,1.1,1,8,5,6,0.25,LOST\n"
    path.write_text(text.replace(",", delimiter))
    assert read_boxes(path, origin=1).tolist() == [[0, 7, 5, 6], [1, 8, 5, 6]]
    table = read_track_table(path)
    assert (table.frame_numbers[1], table.confidence[1], table.states[1]) == (2, 0.25, "LOST")
    path.write_text("frame,x,y,w,h\n1,1,1,5,5\n")
    assert read_track_table(path) is None


def test_optional_columns_are_constant_within_file(tmp_path):
    def read_fields(text):
        (tmp_path / "table.txt").write_text(text)
        return [fields for _, fields in read_rows(tmp_path / "table.txt", ("x", "y"), ("a", "b"))]

    assert read_fields("1,2,3\n4,5,6") == [["1", "2", "3"], ["4", "5", "6"]]
    assert read_fields("b,bb_top,bb_left\n1,2,3") == [["3", "2", "", "1"]]
    with pytest.raises(InputError, match="line 2: expected x, y, a but"):
        read_fields("1,2,3\n4,5")
