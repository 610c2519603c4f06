from functools import partial

import numpy as np
import pytest
from crowds import write_crowd_video
from labelled import write_sequence

from dsnet_tracker import State, create_tracker
from dsnet_tracker.evaluation.crowd import load_crowd_sequences
from dsnet_tracker.evaluation.selection import select_sequences
from tools import identity_checks

BOX = 20, 50, 40, 100


def test_lighting_changes_saturate_and_keep_three_channels():
    image = np.full((2, 2, 3), (100, 100, 200), np.uint8)
    changes = identity_checks.LIGHTING_CHANGES
    assert {name: change(image)[0, 0].tolist() for name, change in changes.items()} == {
        "gain 0.3": [30, 30, 60],
        "gain 2.2": [220, 220, 255],
        "warm": [70, 100, 255],
        "grey": [130, 130, 130],
    }


def test_lighting_change_is_applied_to_frames_40_to_55(tmp_path):
    write_sequence(tmp_path / "a", 60)
    (sequence,), changed_images = select_sequences([tmp_path]).sequences, []

    def erase_image(image):
        changed_images.append(image)
        return np.zeros_like(image)

    result = identity_checks.run_lighting_case(create_tracker(device="cpu"), sequence, erase_image)
    assert (len(changed_images), result.state) == (16, State.LOST)


@pytest.mark.parametrize(("labelled_count", "is_present"), [(82, True), (40, False)])
def test_saved_target_is_found_only_if_present(tmp_path, labelled_count, is_present):
    write_crowd_video(tmp_path / "a", 82, {1: dict.fromkeys(range(labelled_count), BOX)})
    (sequence,), make_tracker = (
        load_crowd_sequences(tmp_path),
        partial(create_tracker, device="cpu"),
    )
    outcome = identity_checks.run_saved_target_case(make_tracker, sequence, tmp_path / "target")
    assert outcome == (is_present, is_present, False)
