"""A seeded course for following: a target that walks, stops and turns corners, among other people.

Planar vectors are complex numbers: x + iy, in metres, in the scene's world frame.
"""

import cmath
import itertools
import math
import random
from typing import NamedTuple

import numpy as np

from dsnet_tracker.simulation.scene import PASSER_BY_LOOKS, Thing, Wall

MAX_WALKING_SPEED = 1.2
START_DISTANCE = 2.4
"""Metres from the origin, where the robot starts, to the target."""
_START_DELAY = 3.0  # seconds for which the target stands at first
_TIME_STEP, _PATH_STEP = 0.02, 0.02  # seconds, metres
_WALKING_ACCELERATION = 1.2
_CORNER_RADIUS = 0.8
_WALL_OFFSET, _WALL_LENGTH = 1.4, 2.0  # metres, at the inside of each corner
_CROSSING_LENGTH = 7.0  # metres on each side of the path


class _Crossing(NamedTuple):
    """A person who passes `position`, just behind the target, at `time`."""

    time: float
    position: complex
    velocity: complex
    look: str


class Course:
    """Straight legs of 10 to 15 m, joined by right angles around the corners of buildings."""

    def __init__(self, seed: int, duration: float) -> None:
        self._random = random.Random(seed)
        self.walls: list[Wall] = []
        self._bystanders = [Thing(7.0, -1.6, PASSER_BY_LOOKS[0])]
        self._corner_lengths = [-math.inf]
        self._path = self._build_path(MAX_WALKING_SPEED * duration)
        self._walked_lengths = self._build_schedule(duration)
        self._crossings = self._build_crossings(duration)

    def get_target_position(self, time: float) -> complex:
        return self._get_path_point(self._get_walked_length(time))

    def get_people(self, time: float) -> list[Thing]:
        """Return everyone in the scene at `time` seconds, the target first."""
        target = self.get_target_position(time)
        people = [Thing(target.real, target.imag), *self._bystanders]
        for crossing in self._crossings:
            offset = crossing.velocity * (time - crossing.time)
            if abs(offset) < _CROSSING_LENGTH:
                position = crossing.position + offset
                people.append(Thing(position.real, position.imag, crossing.look))
        return people

    def _get_walked_length(self, time: float) -> float:
        return self._walked_lengths[min(round(time / _TIME_STEP), len(self._walked_lengths) - 1)]

    def _get_path_point(self, length: float) -> complex:
        index, fraction = divmod(max(length, 0) / _PATH_STEP, 1)
        start, end = self._path[int(index) : int(index) + 2]
        return start + fraction * (end - start)

    def _build_path(self, length: float) -> list[complex]:
        """Return points `_PATH_STEP` apart. Every other leg runs along x, so none cross."""
        path, direction = [complex(START_DISTANCE)], 1 + 0j

        def extend_path(step: complex, step_count: int, rotation: complex = 1) -> None:
            for index in range(step_count):
                path.append(path[-1] + _PATH_STEP * step * rotation ** (index + 0.5))

        while len(path) * _PATH_STEP < length + 1:
            leg_length = self._random.uniform(10, 15)
            extend_path(direction, round(leg_length / _PATH_STEP))
            is_along_x = direction.real > 0.5
            side = self._random.choice([-1, 1]) if is_along_x else -round(direction.imag)
            turned = direction * side * 1j
            corner = path[-1] + _CORNER_RADIUS * direction + _WALL_OFFSET * (turned - direction)
            for end in corner - _WALL_LENGTH * direction, corner + _WALL_LENGTH * turned:
                self.walls.append(Wall((corner.real, corner.imag), (end.real, end.imag)))
            bystander = path[-1] + 2.5 * direction - turned
            look = self._random.choice(PASSER_BY_LOOKS)
            self._bystanders.append(Thing(bystander.real, bystander.imag, look))
            self._corner_lengths.append(len(path) * _PATH_STEP)
            step_count = round(math.pi / 2 * _CORNER_RADIUS / _PATH_STEP)
            extend_path(direction, step_count, cmath.rect(1, side * math.pi / 2 / step_count))
            direction = turned
        return path

    def _build_schedule(self, duration: float) -> list[float]:
        """Return the walked length at each time step. Every other walk is at full speed."""
        phases = [(0.0, _START_DELAY)]
        for index in range(math.ceil(duration / 12)):
            speed = self._random.uniform(0.5, 1.1) if index % 2 else MAX_WALKING_SPEED
            phases += [(speed, self._random.uniform(10, 20)), (0.0, self._random.uniform(2, 6))]
        lengths, speed, max_change = [0.0], 0.0, _WALKING_ACCELERATION * _TIME_STEP
        for set_speed, phase_duration in phases:
            for _ in range(round(phase_duration / _TIME_STEP)):
                speed += min(max(set_speed - speed, -max_change), max_change)
                lengths.append(lengths[-1] + speed * _TIME_STEP)
        return lengths[: round(duration / _TIME_STEP) + 1]

    def _build_crossings(self, duration: float) -> list[_Crossing]:
        """Return one crossing about every 20 s, away from the corners' walls."""
        crossings = []
        looks = itertools.cycle(self._random.sample([*PASSER_BY_LOOKS[:3], "look_alike"], 4))
        time = self._random.uniform(6, 12)
        while time < duration - 5:
            length = self._get_walked_length(time)
            corner_offsets = length - np.array(self._corner_lengths)
            if ((corner_offsets > -2.5) & (corner_offsets < 5)).any():
                time += 0.5
                continue
            target = self._get_path_point(length)
            direction = (self._get_path_point(length + 0.1) - target) / 0.1
            velocity = direction * self._random.choice([-1j, 1j]) * self._random.uniform(0.8, 1.4)
            position = target - direction * self._random.uniform(0.6, 0.9)
            crossings.append(_Crossing(time, position, velocity, next(looks)))
            time += self._random.uniform(14, 22)
        return crossings
