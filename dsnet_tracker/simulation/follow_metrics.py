"""Scores of a closed-loop following run, against the simulation's ground truth."""

import math
from typing import NamedTuple

import numpy as np

from dsnet_tracker.core.results import Box
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.simulation.follow_simulation import FollowSimulation
from dsnet_tracker.simulation.robot import ROBOT_RADIUS
from dsnet_tracker.simulation.scene import PERSON_WIDTH, RenderedFrame, Wall

DISTANCE_TOLERANCE = 0.5
"""Metres."""
RECOVERY_TIMEOUT = 3.0
"""Seconds after an occlusion within which the target must have a pose again."""
_OCCLUDED_FRACTION = 0.5  # the target is occluded while less of it is visible


class FollowMetrics(NamedTuple):
    min_clearance: float
    """Metres between the robot's edge and the nearest person or wall. Negative: contact."""
    wrong_person_frames: int
    """Frames with a pose whose box fits another person, and not the target."""
    in_tolerance_fraction: float
    """The fraction of frames with the true distance within `DISTANCE_TOLERANCE` of its setting."""
    pose_fraction: float
    """The fraction of frames with a pose of the target."""
    occlusion_count: int
    recovery_count: int


class FollowScorer:
    """Accumulates `FollowMetrics` for a follower that is set to `distance` metres."""

    def __init__(self, simulation: FollowSimulation, distance: float) -> None:
        self._simulation, self._distance = simulation, distance
        self._min_clearance = math.inf
        self._wrong_person_frames = 0
        self._is_in_tolerance: list[bool] = []
        self._is_occluded: list[bool] = []
        self._has_target_pose: list[bool] = []

    def add_frame(self, frame: RenderedFrame, located_box: Box | None) -> None:
        """Score the current frame. `located_box` is the followed box, if it has a pose."""
        course, position = self._simulation.course, self._simulation.robot.pose[:2]
        distances = [math.dist(p[:2], position) for p in course.get_people(self._simulation.time)]
        wall_distance = min(_measure_distance(wall, complex(*position)) for wall in course.walls)
        clearance = min(min(distances) - PERSON_WIDTH / 2, wall_distance) - ROBOT_RADIUS
        self._min_clearance = min(self._min_clearance, clearance)
        self._is_in_tolerance.append(abs(distances[0] - self._distance) <= DISTANCE_TOLERANCE)
        self._is_occluded.append(frame.visible < _OCCLUDED_FRACTION)
        target_iou = other_iou = 0.0
        if located_box:
            target_iou = float(compute_iou(located_box, frame.box)) if frame.box else 0.0
            others = [person.box for person in frame.people if person.thing.look != "target"]
            other_iou = max((float(compute_iou(located_box, box)) for box in others), default=0.0)
        is_wrong_person = target_iou < 0.5 and other_iou > max(target_iou, 0.3)
        self._wrong_person_frames += is_wrong_person
        self._has_target_pose.append(target_iou > 0.3 and not is_wrong_person)

    def compute_metrics(self) -> FollowMetrics:
        """Return the metrics so far. An occlusion that lasts to the end counts as not recovered."""
        ends = np.flatnonzero(np.diff([*map(int, self._is_occluded), 0]) < 0) + 1
        window = round(RECOVERY_TIMEOUT * self._simulation.settings.rate)
        return FollowMetrics(
            self._min_clearance,
            self._wrong_person_frames,
            float(np.mean(self._is_in_tolerance)),
            float(np.mean(self._has_target_pose)),
            len(ends),
            sum(any(self._has_target_pose[end : end + window]) for end in ends),
        )


def _measure_distance(wall: Wall, point: complex) -> float:
    start, end = complex(*wall.start), complex(*wall.end)
    fraction = min(max(((point - start) / (end - start)).real, 0.0), 1.0)
    return abs(start + fraction * (end - start) - point)
