import numpy as np
import pytest
from crowds import write_crowd_video
from hypothesis import given
from hypothesis import strategies as st

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.datasets.mot import compute_unoccluded_fraction, read_mot_annotations
from dsnet_tracker.evaluation.crowd import (
    CrowdRunScore,
    aggregate_crowd_scores,
    load_crowd_sequences,
    score_crowd_run,
)

LEFT, RIGHT, BACKGROUND = (20, 50, 40, 100), (200, 50, 40, 100), (120, 0, 40, 40)
BOXES = st.tuples(st.integers(-9, 30), st.integers(-9, 30), st.integers(1, 25), st.integers(1, 25))


@given(BOXES, st.lists(BOXES, max_size=5))
def test_unoccluded_fraction_matches_a_pixel_count(box, other_boxes):
    def rasterize(x, y, w, h):
        rows, columns = np.ogrid[:24, :32]
        return (x <= columns) & (columns < x + w) & (y <= rows) & (rows < y + h)

    mask = rasterize(*box)
    for other in other_boxes:
        if other[1] + other[3] > box[1] + box[3]:
            mask &= ~rasterize(*other)
    others = np.array(other_boxes, float).reshape(-1, 4)
    fraction = compute_unoccluded_fraction(np.array(box, float), others, (32, 24))
    assert fraction == pytest.approx(mask.sum() / (box[2] * box[3]), abs=1e-8)


def test_run_starts_when_visible_and_tall_and_ends_100_frames_after_the_last_box(tmp_path):
    entering = {
        0: (20, 50, 40, 79),  # Under 80 px.
        1: (*LEFT, 0.89),  # The label's visibility.
        2: (285, 50, 40, 100),  # 12.5% outside the image.
        3: (165, 40, 40, 100),  # 11% behind person 2.
    }
    people = {
        1: entering | dict.fromkeys(range(4, 35), LEFT),
        2: dict.fromkeys(range(3, 33), RIGHT),  # Only 29 labelled frames after the first.
    }
    write_crowd_video(tmp_path / "street", 140, people)
    (sequence,) = load_crowd_sequences(tmp_path)
    assert (sequence.name, sequence.video) == ("street-1", "street")
    assert [sequence.frames[index].name for index in (0, -1)] == ["000005.jpg", "000135.jpg"]
    assert sequence.boxes[0].tolist() == list(LEFT)
    assert sequence.get_other_boxes(0).tolist() == [list(RIGHT)]
    assert sequence.visibility.tolist() == [1] * 31 + [0] * 100
    assert len(sequence.slice_frames(slice(None, None, 10)).get_other_boxes(3)) == 0


@pytest.fixture(scope="module")
def sequence(tmp_path_factory):
    """A target that is visible in frames 0 to 30, half visible up to 35, and then gone."""
    target = dict.fromkeys(range(31), LEFT) | dict.fromkeys(range(31, 36), (*LEFT, 0.5))
    directory = tmp_path_factory.mktemp("crowd")
    write_crowd_video(directory / "a", 50, {1: target, 2: dict.fromkeys(range(50), RIGHT)})
    return load_crowd_sequences(directory, ["a-1"])[0]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("T" * 36 + "." * 14, (False, 35, 0, 1)),
        ("T" * 16 + "." * 25 + "O" * 9, (False, 24, 9, 0.5)),
        ("T" * 16 + "." * 24 + "O" * 10, (True, 25, 10, 0.5)),
        ("T" + "O" * 9 + "." + "O" * 9 + "B" * 30, (False, 48, 18, 0)),
    ],
)
def test_switch_needs_ten_consecutive_frames_and_recall_counts_visible_frames(
    sequence, pattern, expected
):
    """T, O and B are TRACKING on the target, the other person and the background."""
    boxes = [{"T": LEFT, "B": BACKGROUND}.get(letter, RIGHT) for letter in pattern]
    is_tracking = np.array([letter != "." for letter in pattern])
    assert score_crowd_run(sequence, np.array(boxes, float), is_tracking) == expected


def test_other_person_frames_are_pooled_and_recall_is_averaged_over_runs():
    runs = [(True, 90, 20, 0.5), (False, 10, 0, 1), (False, 0, 0, None), (False, 0, 0, 0)]
    assert aggregate_crowd_scores([CrowdRunScore(*run) for run in runs]) == {
        "runs": 4,
        "identity_switch_rate": 0.25,
        "other_person_rate": 0.2,
        "visible_recall": 0.5,
    }


def test_ignored_people_are_others_but_vehicles_are_not(tmp_path):
    rows = "1,1,1,1,5,5,1,1,0.4\n1,2,1,1,5,5,0,7,1\n1,3,1,1,5,5,0,3,1\n"
    (tmp_path / "gt.txt").write_text(rows)
    annotations = read_mot_annotations(tmp_path / "gt.txt")
    assert annotations.track_ids.tolist() == [1, 2]
    assert annotations.is_target.tolist() == [True, False]
    assert annotations.visibility.tolist() == [0.4, 1]
    (tmp_path / "gt.txt").write_text("1,1,1,1,5,5,1,4.2,0.3,0\n")  # MOT15: a world position.
    assert read_mot_annotations(tmp_path / "gt.txt").visibility.tolist() == [1]


def test_missing_frame_is_rejected(tmp_path):
    write_crowd_video(tmp_path / "a", 6, {1: dict.fromkeys(range(3), LEFT)})
    (tmp_path / "a/img1/000002.jpg").unlink()
    with pytest.raises(InputError, match=r"frame after 000001\.jpg is missing"):
        load_crowd_sequences(tmp_path)
