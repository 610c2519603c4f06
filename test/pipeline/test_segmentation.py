import numpy as np
import pytest

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.pipeline.segmentation import segment_box_at
from dsnet_tracker.simulation.scene import Scene, Thing

SCENE = Scene()


def test_point_on_object_gives_its_box():
    image = SCENE.render([]).image
    image[300:380, 400:520] = 200, 60, 180
    assert compute_iou(segment_box_at(image, 430, 330), (400, 300, 120, 80)) > 0.85


@pytest.mark.parametrize("gain", [1.0, 0.3])
def test_point_on_person_gives_box_on_person(gain):
    frame = SCENE.render([Thing(4, 0.5)])
    image = (frame.image * gain).astype(np.uint8)
    box = segment_box_at(image, frame.box.center[0], frame.box.y + 0.3 * frame.box.h)
    assert compute_iou(box, frame.box) > 0.25 and box.w < 1.3 * frame.box.w


@pytest.mark.parametrize("point", [(100, 440), (320, 400), (420, 330), (560, 450), (200, 350)])
def test_point_on_bare_floor_raises(point):
    with pytest.raises(InputError, match="no object"):
        segment_box_at(SCENE.render([]).image, *point)


@pytest.mark.parametrize("shape", [(480, 640), (480, 640, 3), (4, 900, 3), (1, 1)])
def test_point_on_uniform_image_raises(shape):
    with pytest.raises(InputError, match="a box"):
        segment_box_at(np.full(shape, 90, np.uint8), shape[1] / 3, shape[0] / 2)


@pytest.mark.parametrize("point", [(-1, 5), (5, 48), (np.nan, 5)])
def test_point_outside_image_raises(point):
    with pytest.raises(InputError, match="outside the 64×48 image"):
        segment_box_at(np.zeros((48, 64), np.uint8), *point)
