from pathlib import Path

import numpy as np
import pytest
from labelled import write_sequence

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.datasets.sequences import Sequence
from dsnet_tracker.evaluation.protocols import Protocol, make_cases
from dsnet_tracker.evaluation.selection import select_sequences


def make_static_sequence(frame_count):
    frames = [Path(f"{index}.jpg") for index in range(frame_count)]
    return Sequence("a", frames, np.tile([100.0, 50, 20, 40], (frame_count, 1)), "a")


def test_tre_has_twenty_starts_on_present_frames():
    sequence = make_static_sequence(200)
    sequence.boxes[50:90] = np.nan
    cases = make_cases(Protocol.TRE, sequence, [sequence])
    assert len({case.name for case in cases}) == 20
    assert [len(cases[index].sequence.frames) for index in (0, -1)] == [200, 20]
    assert {case.initial_box for case in cases} == {(100, 50, 20, 40)}
    assert len(make_cases(Protocol.TRE, make_static_sequence(5), [])) == 1


def test_sre_shifts_by_a_tenth_and_scales_about_the_center():
    boxes = {
        case.name: case.initial_box
        for case in make_cases(Protocol.SRE, make_static_sequence(5), [])
    }
    assert len(set(boxes.values())) == 12
    assert boxes["a_left"] == pytest.approx((98, 50, 20, 40))
    assert boxes["a_topRight"] == pytest.approx((100, 46, 22, 44))
    assert boxes["a_scale_8"] == pytest.approx((102, 54, 16, 32))


def test_cutaway_splices_another_video_and_shifts_the_target(tmp_path):
    truth = write_sequence(tmp_path / "a_1", 56)
    write_sequence(tmp_path / "a_2", 40)
    with pytest.raises(InputError, match="second video"):
        make_cases(
            Protocol.CUTAWAY, (sequences := select_sequences([tmp_path]).sequences)[0], sequences
        )
    write_sequence(tmp_path / "b", 30, seed=1)
    first, short, _ = sequences = select_sequences([tmp_path]).sequences
    assert make_cases(Protocol.CUTAWAY, short, sequences) == []
    (case,) = make_cases(Protocol.CUTAWAY, first, sequences)
    spliced = case.sequence
    assert spliced.present.tolist() == [True] * 40 + [False] * 30 + [True] * 16
    assert {frame.parts[-3] for frame in spliced.frames[40:70]} == {"b"}
    assert spliced.boxes[70, 0] == truth[40, 0] + 160 // 3

    def crop_target(index):
        x, y, w, h = spliced.boxes[index].astype(int)
        return case.read_frame(index)[y : y + h, x : x + w]

    np.testing.assert_array_equal(crop_target(85), crop_target(0))


def test_selection_starts_tiger1_at_frame_6_and_others_at_the_first_box(tmp_path):
    (tmp_path / "tiger1.txt").write_text("".join(f"{n},1,5,5\n" for n in range(1, 355)))
    (tmp_path / "late.txt").write_text("0,0,0,0\n" + "".join(f"{n},1,5,5\n" for n in range(1, 8)))
    late, tiger = select_sequences([tmp_path], allow_box_files=True).sequences
    assert (tiger.name, tiger.boxes[0, 0], len(tiger.boxes), len(late.boxes)) == (
        "Tiger1",
        5,
        349,
        7,
    )
    late, tiger = select_sequences(
        [tmp_path], frame_stride=3, got10k=True, allow_box_files=True
    ).sequences
    assert (tiger.boxes[0, 0], late.boxes[:, 0].tolist()) == (0, [0, 3, 6])


@pytest.mark.parametrize("location", ["initOmit/walk.txt", "Walk/init_omit.txt"])
def test_tre_starts_as_otb_does_with_an_omit_file(tmp_path, location):
    write_sequence(tmp_path / "Walk", 100, first=301)
    (tmp_path / "initOmit").mkdir()
    (tmp_path / location).write_text("301 305\n321\t350\n")
    (sequence,) = select_sequences([tmp_path]).sequences
    starts = [int(case.sequence.frames[0].stem) for case in make_cases(Protocol.TRE, sequence, [])]
    allowed = [*range(306, 321), *range(351, 382)]
    assert starts == [allowed[int(step * len(allowed) / 19)] for step in range(19)] + [381]
    (tmp_path / location).write_text("305 301\n")
    with pytest.raises(InputError, match="line 1: expected frame numbers first <= last"):
        make_cases(Protocol.TRE, sequence, [])
