"""Crops and boxes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsnet_tracker import Box
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.geometry.crops import MAX_CROP_ASPECT, Crop, compute_window_size

sides = st.floats(2, 400)
boxes = st.builds(Box, st.floats(-500, 500), st.floats(-500, 500), sides, sides)
RAMPS = np.dstack([*np.meshgrid(np.arange(256), np.arange(256)), np.zeros((256, 256))]).astype(
    np.uint8
)


@given(boxes, boxes)
def test_box_round_trips_through_crop(window, box):
    crop = Crop(window, 64)
    assert crop.to_image(crop.to_crop(box)) == pytest.approx(box, abs=1e-6)


@given(boxes)
def test_crop_pixels_match_the_coordinate_mapping(window):
    crop = Crop(window, 64)
    pixels = crop.extract(RAMPS)
    for column, row in (0, 0), (20, 45), (63, 63):
        center = np.array(crop.to_image(Box(column, row, 1, 1)).center)
        assert pixels[row, column, :2] == pytest.approx(np.clip(center - 0.5, 0, 255), abs=1.6)


@given(sides, sides, st.floats(0, 1))
def test_window_has_expected_area_and_bounds_target_aspect(w, h, warp):
    window_width, window_height = compute_window_size((w, h), 3, warp)
    assert window_width * window_height == pytest.approx(9 * w * h)
    assert abs(np.log(w / window_width * window_height / h)) <= np.log(MAX_CROP_ASPECT) + 1e-9


@given(boxes, boxes)
def test_iou_is_symmetric_bounded_and_one_for_equal_boxes(first, second):
    assert 0 <= compute_iou(first, second) == compute_iou(second, first) <= 1
    assert compute_iou(first, first) == pytest.approx(1)
