"""Settings files and a bag that release 0.1.0 (commit c51bd92) wrote still load."""

from pathlib import Path

import numpy as np
import pytest
from rosbags.rosbag2 import Reader

from dsnet_tracker.core.settings import read_setting_values
from dsnet_tracker.io.bags import open_bag
from dsnet_tracker.messages.conversion import get_message_typestore
from dsnet_tracker.trackers.registry import TRACKERS

FIXTURE_DIRECTORY = Path(__file__).parent / "fixtures/version1"


@pytest.mark.parametrize("name", ["msc_dcf", "msc_cco", "hcf"])
def test_every_setting_keeps_its_key_and_value(name):
    values = read_setting_values(FIXTURE_DIRECTORY / f"settings/{name}.yaml")
    settings = TRACKERS[values.pop("tracker")].parse(values)
    parsed = {entry.name: entry.value for entry in settings.list_entries()}
    np.testing.assert_equal({key: parsed[key] for key in values}, values)


def test_bag_gives_its_images_stamps_and_boxes():
    with open_bag(FIXTURE_DIRECTORY / "bag") as (recording, _):
        frames = list(recording.frames)
    assert [frame.load_image().mean() for frame in frames] == [10, 20, 30]
    assert [frame.stamp for frame in frames] == [1_000_000_000, 1_033_333_333, 1_066_666_667]
    expected_boxes = [[2, 3, 5, 6], [np.nan] * 4, [3, 4, 5, 6]]
    np.testing.assert_array_equal([frame.true_box for frame in frames], expected_boxes)


def test_recorded_message_types_are_unchanged():
    with Reader(FIXTURE_DIRECTORY / "bag") as reader:
        (connection,) = reader.topics["/truth/box"].connections
        assert connection.digest == get_message_typestore().hash_rihs01(connection.msgtype)
