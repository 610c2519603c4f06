import cmath
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsnet_tracker.control.follow_controller import FollowController, FollowState
from dsnet_tracker.control.settings import ControlSettings
from dsnet_tracker.core.errors import InputError, SettingsError
from dsnet_tracker.simulation.robot import DifferentialDriveRobot

TIME_STEP = 1 / 30
DEFAULTS = ControlSettings()


class Loop:
    """The controller on the simulated base, with exact poses."""

    def __init__(self, **settings):
        self.controller = FollowController(ControlSettings(**settings))
        self.robot, self.time = DifferentialDriveRobot(), 0.0

    def get_offset(self, target):
        return (target - complex(*self.robot.pose[:2])) * cmath.rect(1, -self.robot.pose.yaw)

    def run_for(self, duration, get_target=None, clearance=None):
        commands = []
        for _ in range(round(duration / TIME_STEP)):
            if get_target:
                offset = self.get_offset(get_target(self.time))
                self.controller.update_target(offset.real, offset.imag, 0.0, self.time)
            if clearance:
                self.controller.update_clearance("scan", clearance(), self.time)
            commands.append(self.controller.compute_command(self.time))
            self.robot.set_command(*commands[-1][:2])
            self.robot.advance(TIME_STEP)
            self.time += TIME_STEP
        return commands


@pytest.mark.parametrize(("target", "heading"), [(5 + 2j, 0.0), (4 - 3j, 0.3)])
def test_converges_to_distance_and_heading(target, heading):
    loop = Loop(heading=heading)
    commands = loop.run_for(10, lambda _: target)
    assert cmath.polar(loop.get_offset(target)) == pytest.approx((2.0, heading), abs=0.1)
    assert commands[-1][:2] == (0, 0)


def test_tracks_walking_target_without_large_lag():
    loop = Loop()
    loop.run_for(8, lambda time: 2 + 1.2 * time)
    assert abs(loop.get_offset(2 + 1.2 * loop.time)) == pytest.approx(2.0, abs=0.25)


@given(st.lists(st.complex_numbers(max_magnitude=20), min_size=1, max_size=6))
def test_commands_respect_limits(targets):
    loop = Loop()
    commands = [c for target in targets for c in loop.run_for(1, lambda _, t=target: t)]
    linear, angular = np.array([(0, 0)] + [command[:2] for command in commands]).T
    assert linear.min() >= 0 and linear.max() <= DEFAULTS.max_speed
    assert np.abs(angular).max() <= DEFAULTS.max_angular_speed
    assert np.diff(linear).max() <= DEFAULTS.max_acceleration * TIME_STEP + 1e-9
    assert np.diff(linear).min() >= -DEFAULTS.max_deceleration * TIME_STEP - 1e-9
    assert np.abs(np.diff(angular)).max() <= DEFAULTS.max_angular_acceleration * TIME_STEP + 1e-9


def test_loss_stops_driving_and_turns_to_last_bearing():
    loop = Loop()
    assert loop.run_for(1, lambda _: 10)[-1].linear > 1
    loop.run_for(TIME_STEP, lambda _: 6 + 3j)
    commands = loop.run_for(3)
    assert {command.linear for command in commands[round(0.2 / TIME_STEP) - 1 :]} == {0}
    assert commands[10].state is FollowState.SEARCHING and commands[10].angular > 0
    assert commands[-1][:3] == (0, 0, FollowState.WAITING)
    assert cmath.phase(loop.get_offset(6 + 3j)) == pytest.approx(0, abs=0.1)


def test_search_ends_at_timeout():
    loop = Loop(search_timeout=0.5, max_angular_speed=0.1)
    loop.run_for(1, lambda _: 1 + 2j)
    commands = loop.run_for(1)
    assert commands[15].angular == 0.1 and commands[21].angular == 0


def test_brakes_before_obstacle():
    loop = Loop()
    commands = loop.run_for(8, lambda _: 20, clearance=lambda: 5 - loop.robot.pose.x)
    assert 5 - loop.robot.pose.x == pytest.approx(DEFAULTS.stop_distance, abs=0.1)
    assert commands[-1].linear == pytest.approx(0, abs=0.01)


def test_sudden_obstacle_and_sensor_timeout_stop_at_once():
    loop = Loop()
    loop.run_for(1, lambda _: 20, clearance=lambda: math.inf)
    command = loop.run_for(TIME_STEP, lambda _: 20, clearance=lambda: 0.5)[0]
    assert command[:3] == (0, 0, FollowState.BLOCKED) and "obstacle" in command.reason
    assert loop.run_for(1, lambda _: 20, clearance=lambda: math.inf)[-1].linear > 1
    command = loop.run_for(0.6, lambda _: 20)[-1]
    assert command.linear == 0 and "no usable scan data" in command.reason


def test_held_robot_at_set_distance_gets_zero_speed():
    controller = FollowController()
    for index in range(150):
        controller.update_target(2.4 if index < 120 else 2.0, 0, 0, index * TIME_STEP)
        command = controller.compute_command(index * TIME_STEP)
    assert command.linear < 0.2


def test_clock_reset_stops():
    loop = Loop()
    loop.run_for(1, lambda _: 20)
    assert loop.controller.compute_command(0.0)[:3] == (0, 0, FollowState.WAITING)


@pytest.mark.parametrize(("x", "age"), [(math.nan, 0), (math.inf, 0), (3, 0.31), (3, -5)])
def test_invalid_pose_is_rejected(x, age):
    controller = FollowController()
    with pytest.raises(InputError, match="the pose"):
        controller.update_target(x, 0, age, 1.0)
    assert controller.compute_command(1.0).state is FollowState.WAITING


def test_distance_must_exceed_stop_distance():
    with pytest.raises(SettingsError, match=r"stop_distance \(0.7\) must be less than distance"):
        ControlSettings.parse({"distance": 0.5})
