import numpy as np
import pytest

from dsnet_tracker.simulation.course import MAX_WALKING_SPEED, Course
from dsnet_tracker.simulation.follow_metrics import FollowScorer
from dsnet_tracker.simulation.follow_simulation import FollowSimulation, SimulationSettings
from dsnet_tracker.simulation.robot import DifferentialDriveRobot
from dsnet_tracker.simulation.scene import Viewpoint


@pytest.mark.parametrize("seed", range(3))
def test_course_has_full_speed_stops_corners_and_crossings(seed):
    course, times = Course(seed, 120), np.arange(5, 120, 0.2)
    steps = np.diff([course.get_target_position(time) for time in times])
    assert np.abs(steps).max() / 0.2 == pytest.approx(MAX_WALKING_SPEED, rel=0.01)
    assert (steps == 0).any() and np.ptp(np.angle(steps[steps != 0])) > 1.5
    assert np.count_nonzero(np.diff([len(course.get_people(time)) for time in times]) > 0) >= 3


def test_robot_brakes_after_command_timeout():
    robot = DifferentialDriveRobot()
    robot.set_command(1.0, 0.0)
    robot.advance(2)
    assert robot.linear == pytest.approx(0, abs=1e-3) and 0.3 < robot.pose.x < 0.6


def test_scorer_detects_wrong_person_contact_and_unrecovered_loss():
    simulation = FollowSimulation(SimulationSettings(width=160, duration=10))
    scorer, frame = FollowScorer(simulation, 2.0), simulation.render_frame()
    scorer.add_frame(frame, frame.box)
    assert scorer.compute_metrics()[1:] == (0, 1.0, 1.0, 0, 0)
    scorer.add_frame(frame, next(p.box for p in frame.people if p.thing.look != "target"))
    simulation.robot.pose = Viewpoint(2.0, 0.0, 3.0)
    scorer.add_frame(simulation.render_frame(), None)
    metrics = scorer.compute_metrics()
    assert metrics.min_clearance < 0 and metrics.wrong_person_frames == 1
    assert (metrics.occlusion_count, metrics.recovery_count) == (1, 0)
