"""The target file."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsnet_tracker import Box
from dsnet_tracker.core.errors import InputError
from dsnet_tracker.models.identity_format import DEFAULT_IDENTITY_WEIGHTS
from dsnet_tracker.trackers.presence.saved_target import SavedTarget, read_target, write_target

PIXELS = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 3), np.uint8)
TARGET = SavedTarget(PIXELS[0], Box(2, 2, 4, 4), PIXELS, Box(5, 6, 7, 8), (64, 48), {"label": "é"})


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("targets") / "operator.target"
    write_target(path, TARGET)
    return path


def test_file_round_trips_and_only_its_owner_can_read_it(path):
    np.testing.assert_equal(tuple(read_target(path)), tuple(TARGET))
    assert path.stat().st_mode & 0o077 == 0


@given(st.integers(0, 400), st.binary(max_size=3))
def test_damaged_file_is_read_or_refused(path, index, replacement):
    content, damaged = path.read_bytes(), path.with_name("damaged.target")
    damaged.write_bytes(content[:index] + replacement + content[index + 1 :])
    try:
        assert read_target(damaged).patches.shape == PIXELS.shape
    except InputError as error:
        assert "damaged.target" in str(error)


def test_other_files_are_refused_with_the_cause(path):
    newer = path.with_name("newer.target")
    newer.write_bytes(path.read_bytes().replace(b'version\\": 1', b'version\\": 9'))
    for other, cause in (
        (newer, "format version 9"),
        (DEFAULT_IDENTITY_WEIGHTS, "identity model file"),
        (path.with_name("absent"), "no target file"),
    ):
        with pytest.raises(InputError, match=cause):
            read_target(other)
