import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsnet_tracker.core.results import Box
from dsnet_tracker.localization.depth_surface import segment_depth

SIZE, BOX = (320, 240), Box(100, 40, 100, 160)


def make_depth(target_depth=2.0, columns=slice(120, 180)):
    depth = np.full(SIZE[::-1], 6.0, np.float32)
    depth[40:200, columns] = target_depth
    return depth


def find_foreground(depth, box=BOX):
    return segment_depth(depth, box, SIZE).foreground


@pytest.mark.parametrize("hole", [0, np.nan, np.inf, -np.inf])
def test_scattered_holes_are_ignored(hole):
    depth = make_depth()
    depth[np.random.default_rng(0).random(depth.shape) < 0.6] = hole
    assert find_foreground(depth).depth == 2


def test_unit_and_resolution_do_not_change_depth():
    depth = make_depth()
    for variant in (
        (depth * 1000).astype(np.uint16),
        depth[::2, ::2],
        depth.repeat(3, 0).repeat(3, 1),
    ):
        assert find_foreground(variant).depth == pytest.approx(2)


def test_narrow_target_is_selected_over_background():
    assert find_foreground(make_depth(columns=slice(140, 160))).depth == 2


def test_lateral_occluder_is_not_foreground():
    depth = make_depth()
    depth[:, :140] = 1.0
    assert find_foreground(depth).depth == 2


@pytest.mark.parametrize("columns", [slice(120, 180), slice(140, 160)])
def test_background_around_hole_is_not_foreground(columns):
    assert find_foreground(make_depth(0, columns)) is None


@settings(derandomize=True)
@given(*[st.floats(-400, 400)] * 2, *[st.floats(1, 900)] * 2)
def test_any_box_on_wall_gives_wall_depth(x, y, w, h):
    assert find_foreground(make_depth(6.0), Box(x, y, w, h)).depth == 6
