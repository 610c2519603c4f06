import itertools

import numpy as np
import pytest

from dsnet_tracker.simulation.odometry import compute_camera_pose, compute_demo_viewpoint
from dsnet_tracker.simulation.scene import (
    PASSER_BY_LOOKS,
    PERSON_HEIGHT,
    Scene,
    Thing,
    Viewpoint,
    Wall,
    demo_things,
)


@pytest.mark.parametrize("size", [(640, 480), (1280, 720)])
def test_ground_truth_matches_rendered_pixels(size):
    scene, viewpoint = Scene(*size), Viewpoint(1.0, -0.5, 0.3)
    frame, empty = scene.render([Thing(4.5, 1.2)], viewpoint), scene.render([], viewpoint)
    rows, columns = np.nonzero((frame.image != empty.image).any(axis=2))
    drawn_box = columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1
    assert drawn_box == pytest.approx(frame.box, abs=4)
    x, y = frame.box.center
    assert frame.depth[int(y), int(x)] == round(frame.position[2] * 1000)
    direction = frame.position / np.linalg.norm(frame.position)
    assert scene.camera.unproject([(x, y)])[0] == pytest.approx(direction)
    world_position = compute_camera_pose(viewpoint).transform.transform_points(frame.position)
    assert world_position == pytest.approx((4.5, 1.2, PERSON_HEIGHT / 2))


def test_demo_target_changes_range_and_is_occluded():
    scene = Scene(160, 120)
    frames = [scene.render(demo_things(index / 2)) for index in range(40)]
    assert np.ptp([frame.position[2] for frame in frames]) > 2
    assert frames[0].visible == frames[-1].visible == 1
    assert min(frame.visible for frame in frames) == 0


def test_moving_demo_camera_keeps_target_inside_image():
    scene = Scene(160, 120)
    for seconds in np.arange(0, 40, 0.3):
        box = scene.render(demo_things(seconds), compute_demo_viewpoint(seconds)).box
        assert box.x > 0 and box.x + box.w < 160


@pytest.mark.parametrize("position", [(-3, 0), (0.25, 1.4)])
def test_target_outside_field_of_view_is_not_drawn(position):
    frame, empty = (Scene(160, 120).render(things) for things in ([Thing(*position)], []))
    assert frame.box is None and np.array_equal(frame.image, empty.image)


def test_wall_occludes_only_what_is_behind_it():
    wall = Wall((3, 1), (3, -1), height=0.9)
    things = [Thing(4, 0), Thing(2.5, 0.7, PASSER_BY_LOOKS[0]), wall]
    frame = Scene(320, 240).render(things)
    assert [person.visible for person in frame.people] == pytest.approx([0.8 / 1.7, 1], abs=0.03)
    assert frame.depth[100, 160] == 4000 and frame.depth[150, 160] == 3000


def test_passers_by_differ_in_color():
    scene = Scene(160, 120)
    looks = "target", *PASSER_BY_LOOKS
    images = [scene.render([Thing(3, 0, look)]).image[40:90, 72:88] / 1.0 for look in looks]
    assert min(np.abs(a - b).mean() for a, b in itertools.combinations(images, 2)) > 15
