import dataclasses
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.geometry.camera import Camera, is_rectified_topic
from dsnet_tracker.messages.conversion import make_camera_info_message, make_header

K = np.array([[500.0, 0, 322], [0, 505, 236], [0, 0, 1]])
LENSES = {
    "plumb_bob": (-0.3, 0.1, 0.001, -0.002, 0.0),
    "rational_polynomial": (0.5, -2.6, 0.0007, -0.0003, 1.5, 0.4, -2.4, 1.4),
    "equidistant": (-0.006, 0.042, -0.04, 0.007),
}


def make_info(model="plumb_bob", **changes):
    camera = Camera((640, 480), (500, 505), (322, 236), LENSES[model], model == "equidistant")
    return dataclasses.replace(make_camera_info_message(camera, make_header(0, "")), **changes)


def make_unit_ray(x, y):
    return np.array([x, y, 1]) / np.linalg.norm([x, y, 1])


def project_ray(model, ray):
    """Return OpenCV's projection of the ray, in box coordinates."""
    function = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    pixel = function(ray.reshape(1, 1, 3), np.zeros(3), np.zeros(3), K, np.array(LENSES[model]))[0]
    return pixel.ravel() + 0.5


@pytest.mark.parametrize("model", LENSES)
@given(x=st.floats(-0.6, 0.6), y=st.floats(-0.45, 0.45))
def test_unproject_inverts_lens_model(model, x, y):
    rays = Camera.from_info(make_info(model)).unproject([project_ray(model, make_unit_ray(x, y))])
    assert rays[0] == pytest.approx(make_unit_ray(x, y), abs=1e-5)


def test_fisheye_unprojects_beyond_ninety_degrees():
    camera = Camera((800, 800), (200, 200), (399.5, 399.5), fisheye=True)
    assert camera.unproject([(400 + 200 * 1.8, 400)])[0] == pytest.approx(
        [np.sin(1.8), 0, np.cos(1.8)]
    )


@pytest.mark.parametrize("fisheye", [False, True])
def test_point_outside_lens_domain_gives_nan(fisheye):
    camera = Camera((640, 480), (300, 300), (320, 240), (-0.5, 0, 0, 0), fisheye)
    assert np.isnan(camera.unproject([(639, 479)])).all()


def test_binning_and_roi():
    roi = SimpleNamespace(x_offset=100, y_offset=60, width=400, height=300)
    camera = Camera.from_info(make_info(binning_x=2, binning_y=3, roi=roi))
    assert camera.size == (200, 100)
    pixel = (project_ray("plumb_bob", make_unit_ray(0.2, -0.1)) - (100, 60)) / (2, 3)
    assert camera.unproject([pixel])[0] == pytest.approx(make_unit_ray(0.2, -0.1), abs=1e-5)


def test_rectified_image_uses_p_and_r_without_distortion():
    rotation = cv2.Rodrigues(np.array([0.01, 0.03, 0]))[0]
    p = np.array([[420.0, 0, 310, 0], [0, 420, 250, 0], [0, 0, 1, 0]])
    camera = Camera.from_info(make_info(p=p.ravel(), r=rotation.ravel()), rectified=True)
    pixel = p[:, :3] @ rotation @ make_unit_ray(0.4, 0.3)
    assert camera.unproject([pixel[:2] / pixel[2] + 0.5])[0] == pytest.approx(
        make_unit_ray(0.4, 0.3)
    )


def test_ros_1_field_names():
    fields = {name.upper() if len(name) == 1 else name: v for name, v in vars(make_info()).items()}
    assert Camera.from_info(SimpleNamespace(**fields)).distortion == LENSES["plumb_bob"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"k": np.zeros(9)}, "all zeros"),
        ({"k": np.full(9, np.nan)}, "not finite"),
        ({"distortion_model": "double_sphere"}, "double_sphere"),
    ],
)
def test_invalid_calibration_raises(changes, cause):
    with pytest.raises(InputError, match=cause):
        Camera.from_info(make_info(**changes))


def test_rectified_topics_are_recognized_by_name():
    assert is_rectified_topic("/cam/image_rect_color/compressed")
    assert is_rectified_topic("/zed/rgb/color/rect/image")
    assert not is_rectified_topic("/direct/corrected_image_raw")
