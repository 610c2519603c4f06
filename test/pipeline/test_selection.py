import math

import pytest

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Box
from dsnet_tracker.pipeline.selection import Detection, find_detection_at, select_detection
from dsnet_tracker.simulation.scene import Scene, Thing

SCENE = Scene()
SIZE = SCENE.camera.size


def detect_person(x, y, score=0.9, **fields):
    return Detection(SCENE.render([Thing(x, y, **fields)]).box, "Person", score)


OPERATOR, BYSTANDER = detect_person(2.2, 0.4, 0.7), detect_person(7, 0, 0.99)


@pytest.mark.parametrize("policy", ["central", "nearest", "largest", "score"])
def test_only_score_policy_prefers_distant_bystander(policy):
    selected = select_detection([BYSTANDER, OPERATOR], "person", SIZE, policy)
    assert selected == (BYSTANDER if policy == "score" else OPERATOR)


def test_default_prefers_center_over_slightly_nearer_edge():
    center, edge = detect_person(3, 0), detect_person(2.5, 1.2)
    assert select_detection([edge, center], "person", SIZE) == center
    assert select_detection([edge, center], "person", SIZE, "nearest") == edge


def test_default_waits_for_person_entering_at_side():
    entering = Detection(Box(0, 0, 128, 478), "person", 1.0)
    assert select_detection([entering, BYSTANDER], "person", SIZE) == BYSTANDER
    with pytest.raises(InputError, match="partly beyond a side"):
        select_detection([entering], "person", SIZE)


def test_depth_overrides_box_height():
    child, adult = Thing(2.5, 0.6, height=1.0, width=0.35), Thing(3.2, -0.6, "look_alike")
    frame = SCENE.render([child, adult])
    detections = [Detection(person.box, "person", 0.9) for person in frame.people]
    assert select_detection(detections, "person", SIZE, "nearest").box != frame.box
    depth = frame.depth[::2, ::2]
    assert select_detection(detections, "person", SIZE, "nearest", depth=depth).box == frame.box


def test_width_decides_between_truncated_boxes():
    near, far = (Detection(Box(x, 0, w, 480), "person", 0.9) for x, w in [(0, 300), (400, 180)])
    assert select_detection([far, near], "person", SIZE, "nearest") == near


def test_tie_raises_with_positions():
    with pytest.raises(InputError, match=r"equally good .* at x = \d+ and at x = \d+"):
        select_detection([detect_person(3, 0.6), detect_person(3.1, -0.6)], "person", SIZE)


def test_duplicate_and_invalid_detections_cause_no_tie():
    invalid = [Detection(Box(5, 5, size, size), "person", 1.0) for size in (0, math.nan)]
    detections = [detect_person(2.22, 0.4, 0.6), OPERATOR, *invalid]
    assert select_detection(detections, "person", SIZE) == OPERATOR


def test_tracked_detections_and_other_classes_are_excluded():
    tracked = [OPERATOR.box]
    assert select_detection([OPERATOR, BYSTANDER], "person", SIZE, "central", tracked) == BYSTANDER
    with pytest.raises(InputError, match="a target already"):
        select_detection([OPERATOR], "person", SIZE, "central", tracked)
    with pytest.raises(InputError, match=r"no 'dog'.*Person"):
        select_detection([OPERATOR], "dog", SIZE)


def test_point_selects_smallest_containing_detection():
    person = Detection(Box(0, 0, 90, 200), "person", 0.9)
    backpack = Detection(Box(30, 50, 30, 40), "backpack", 0.6)
    assert find_detection_at([person, backpack], 40, 60) == backpack
    assert find_detection_at([person, backpack], 150, 60) is None
