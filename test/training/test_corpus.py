import shutil
from pathlib import Path

import numpy as np
import pytest
from labelled import write_sequence

from dsnet_tracker.core.errors import InputError, SettingsError
from dsnet_tracker.core.settings import read_setting_values
from dsnet_tracker.training.corpus import read_corpus
from dsnet_tracker.training.samples import PairSampler
from dsnet_tracker.training.settings import TrainSettings
from dsnet_tracker.training.validation import select_validation_videos


@pytest.fixture(scope="module")
def directories(tmp_path_factory):
    root = tmp_path_factory.mktemp("corpus")
    for video in "abcd":
        for part in (1, 2):
            write_sequence(root / f"many/{video}_{part}", 3, hidden={0})
    write_sequence(root / "one/e", 2)
    return [root / "many", root / "one"]


def read_splits(directories, **values):
    return read_corpus(directories, TrainSettings.parse(values))


def test_parts_of_a_video_stay_in_one_split(directories):
    training, validation = (
        {s.video for s in part.list_videos()} for part in read_splits(directories, held_apart=0.5)
    )
    assert len(validation) == 2 and training == set("abcde") - validation
    _, named = read_splits(directories, validation_videos=["c"])
    assert [sequence.name for sequence in named.list_videos()] == ["c_1", "c_2"]
    assert read_splits(directories[1:], held_apart=0.9)[1] is None


def test_datasets_are_sampled_by_their_weights(directories):
    sampler = PairSampler(read_splits(directories, mix=[1, 3])[0], TrainSettings())
    rows = sampler.sample_pairs(2000, np.random.default_rng(0)).rows[0]
    fraction = np.mean([sampler.get_frame_path(row).parents[1].name == "e" for row in rows])
    assert fraction == pytest.approx(0.75, abs=0.03)


def test_digest_depends_on_boxes_and_not_on_paths(directories, tmp_path):
    moved = shutil.copytree(directories[1], tmp_path / "moved")
    assert (
        read_splits([moved])[0].compute_digest() == read_splits(directories[1:])[0].compute_digest()
    )
    (moved / "e/groundtruth_rect.txt").write_text("1,1,9,9\n" * 2)
    assert (
        read_splits([moved])[0].compute_digest() != read_splits(directories[1:])[0].compute_digest()
    )
    (moved / "e/groundtruth_rect.txt").write_text("1,1,3,9\n" * 2)
    with pytest.raises(InputError, match="no box of at least 5 pixels"):
        read_splits([moved])


def test_tracked_videos_are_bounded_and_start_on_the_target(directories):
    videos = select_validation_videos(read_splits(directories, validation_videos=["a", "b"])[1], 2)
    assert [(video.name, len(video.frames)) for video in videos] == [("a_1", 2), ("b_1", 2)]


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"mix": [1]}, "for each of the 2 datasets"),
        ({"mix": [1, 0]}, "a positive number"),
        ({"validation_videos": ["z"]}, "names 'z', which no dataset has"),
        ({"validation_videos": ["e"]}, "leaves nothing"),
        ({"samples.context": [4, 3]}, "the lower bound must come first"),
        ({"samples.warp": [0, 2]}, "samples.warp"),
        ({"samples.side": 100}, "multiple of 16"),
    ],
)
def test_invalid_settings_are_refused(directories, values, reason):
    with pytest.raises(SettingsError, match=reason):
        read_splits(directories, **values)


def test_yaml_boolean_off_is_read_as_a_string():
    assert (
        TrainSettings.parse(read_setting_values(None, ["mixed_precision=off"])).mixed_precision
        == "off"
    )


def test_model_card_lists_the_validation_videos():
    root = Path(__file__).parents[2]
    names = TrainSettings.parse(read_setting_values(root / "config/train.yaml")).validation_videos
    card = (root / "docs/model-card.md").read_text("utf-8")
    assert names and all(f"`{name}`" in card for name in names)
