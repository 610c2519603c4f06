import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labelled import render_moving_square

from dsnet_tracker import State, create_tracker
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.io.encodings import decode_image
from dsnet_tracker.io.images import read_image
from dsnet_tracker.io.intensity import MAX_GAIN_STEP, IntensityScaler
from dsnet_tracker.io.video import open_video
from dsnet_tracker.messages.conversion import make_header, make_image_message

RAMP = np.tile(np.linspace(0, 1, 64), (48, 1))


def make_ramp(low, high):
    return (low + RAMP * (high - low)).round().astype(np.uint16)


def test_thermal_image_spans_8_bits_despite_defective_pixels(tmp_path):
    pixels = make_ramp(22_000, 22_500)
    pixels[5, 5], pixels[20, 30] = 0, 65535
    cv2.imwrite(str(tmp_path / "thermal.png"), pixels)
    message = make_image_message(pixels, make_header(0, ""))
    for image in decode_image(message), read_image(tmp_path / "thermal.png")[..., 0]:
        assert np.abs(image[-1] - 255 * RAMP[-1]).max() <= 2


def test_small_hot_object_does_not_flatten_thermal_image():
    pixels = make_ramp(22_000, 22_500)
    pixels[1:4, 1:4] = 60_000
    assert np.ptp(IntensityScaler().convert_to_uint8(pixels)[-1]) > 80


def test_thermal_sequence_is_tracked(tmp_path):
    images, boxes = render_moving_square(15)
    for index, image in enumerate(images):
        thermal = 22_000 + 5 * index + image.mean(axis=2) * 500 / 255
        cv2.imwrite(str(tmp_path / f"{index}.png"), thermal.astype(np.uint16))
    tracker, (first_image, *later_images) = create_tracker(), open_video(tmp_path).images
    tracker.init(first_image, boxes[0])
    results = [tracker.update(image) for image in later_images]
    assert {result.state for result in results} == {State.TRACKING}
    assert compute_iou([result.box for result in results], boxes[1:]).min() > 0.7


@given(st.sampled_from([255, 511, 1023, 2047, 4095, 16383, 32767]), st.floats(0, 0.9))
def test_single_frame_scaling_is_continuous(high, low_fraction):
    ramp = make_ramp(low_fraction * high, high)
    below, above = (IntensityScaler().convert_to_uint8(ramp + step) for step in (0, 1))
    assert np.abs(below.astype(int) - above).max() <= 5


def test_gain_changes_smoothly_when_bright_region_appears():
    scaler, dim, bright = IntensityScaler(), make_ramp(0, 1000), make_ramp(0, 1000)
    bright[:10] = 4000
    levels = np.array([scaler.convert_to_uint8(p)[-1, -1] for p in [dim] + [bright] * 60], float)
    assert (levels[:-1] / levels[1:]).max() <= MAX_GAIN_STEP + 0.02
    assert levels[[0, -1]] == pytest.approx([249, 62], abs=1)


def test_blank_frames_keep_window_and_offset_jump_resets_it():
    scaler, pixels = IntensityScaler(), make_ramp(22_000, 22_500)
    expected = scaler.convert_to_uint8(pixels)
    for _ in range(50):
        assert not scaler.convert_to_uint8(np.zeros_like(pixels)).any()
    np.testing.assert_array_equal(scaler.convert_to_uint8(pixels), expected)
    assert np.abs(scaler.convert_to_uint8(pixels + 9000).astype(int) - expected).max() <= 1
