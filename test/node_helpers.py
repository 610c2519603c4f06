"""Helper functions shared by the node tests."""

import itertools

import numpy as np

from dsnet_tracker.simulation.scene import Scene, Thing

SCENE = Scene()
VIEW = SCENE.render([Thing(4, 0.5)])
TICK = 10**9 // 30
_frame_indices = itertools.count()


def get_next_stamp():
    return 10**12 + next(_frame_indices) * TICK


def track_view(harness, view=VIEW, camera=SCENE.camera, depth=None):
    """Publish the view as the next frame, and return the node's targets."""
    return harness.process_frame(view.image, get_next_stamp(), camera, depth).targets


def start_target(harness, view=VIEW, camera=SCENE.camera):
    """Follow the view's target, and return its id."""
    track_view(harness, view, camera)
    response = harness.select_target("replace_target", view.box)
    assert response.success, response.message
    return response.id


def get_box(target):
    return target.box.x, target.box.y, target.box.width, target.box.height


def to_array(vector):
    return np.array([vector.x, vector.y, vector.z])


def get_position(target):
    assert target.has_pose, target.note
    return to_array(target.pose.pose.position)


def wait_for_log(harness, text):
    """Wait until the node has logged `text`, and return the number of occurrences."""
    return harness.wait_until(lambda: harness.tracker.log.count(text), f"{text!r} in the log")
