"""A top-down map of a following run, to show beside the camera's image."""

import cmath
import math
from collections import deque

import cv2
import numpy as np

from dsnet_tracker.core.results import Image
from dsnet_tracker.simulation.follow_simulation import FollowSimulation
from dsnet_tracker.simulation.robot import ROBOT_RADIUS
from dsnet_tracker.simulation.scene import PERSON_WIDTH

_EXTENT = 12.0  # metres across the map
_BACKGROUND, _GRID, _FIELD_OF_VIEW = (246, 244, 242), (226, 223, 220), (240, 226, 208)  # BGR
_WALL, _TARGET, _OTHER, _ROBOT = (85, 95, 110), (50, 55, 205), (150, 150, 150), (190, 110, 30)


class MapView:
    """Draws the robot at the centre, with the world's x axis pointing up."""

    def __init__(self, simulation: FollowSimulation) -> None:
        self._simulation = simulation
        self._size = simulation.scene.camera.size[1]
        self._robot_trail: deque[complex] = deque(maxlen=400)
        self._target_trail: deque[complex] = deque(maxlen=400)

    def draw_beside(self, camera_image: Image) -> Image:
        """Return the BGR `camera_image` with the map on its right. Call it once per frame."""
        simulation, size = self._simulation, self._size
        pose, camera = simulation.robot.pose, simulation.scene.camera
        robot, target = complex(*pose[:2]), simulation.course.get_target_position(simulation.time)
        self._robot_trail.append(robot)
        self._target_trail.append(target)
        canvas, scale = np.full((size, size, 3), _BACKGROUND, np.uint8), size / _EXTENT

        def to_pixels(*points: complex) -> list[list[int]]:
            offsets = (np.array(points) - robot) * scale
            pixels = size / 2 - np.column_stack([offsets.imag, offsets.real])
            return list(pixels.round().astype(int).tolist())

        def draw_line(points: list[complex], color: tuple[int, ...], width: float) -> None:
            pixels, thickness = np.array(to_pixels(*points)), max(round(width * scale), 1)
            cv2.polylines(canvas, [pixels], False, color, thickness, cv2.LINE_AA)

        def draw_disc(center: complex, color: tuple[int, ...], radius: float) -> None:
            cv2.circle(canvas, to_pixels(center)[0], round(radius * scale), color, -1, cv2.LINE_AA)

        half_angle = math.atan(camera.size[0] / 2 / camera.focal[0])
        edges = (robot + cmath.rect(2 * _EXTENT, pose.yaw + s * half_angle) for s in (-1, 1))
        cv2.fillConvexPoly(canvas, np.array(to_pixels(robot, *edges)), _FIELD_OF_VIEW, cv2.LINE_AA)
        for offset in range(-7, 8):
            column, row = to_pixels(complex(round(pose.x), round(pose.y)) + offset * (1 + 1j))[0]
            cv2.line(canvas, (column, 0), (column, size), _GRID)
            cv2.line(canvas, (0, row), (size, row), _GRID)
        for wall in simulation.course.walls:
            draw_line([complex(*wall.start), complex(*wall.end)], _WALL, 0.15)
        draw_line([*self._target_trail], _TARGET, 0.03)
        draw_line([*self._robot_trail], _ROBOT, 0.03)
        for person in simulation.course.get_people(simulation.time):
            color = _TARGET if person.look == "target" else _OTHER
            draw_disc(complex(*person[:2]), color, PERSON_WIDTH / 2)
        draw_disc(robot, _ROBOT, ROBOT_RADIUS)
        draw_line([robot, robot + cmath.rect(2 * ROBOT_RADIUS, pose.yaw)], _ROBOT, 0.08)
        text = f"{simulation.time:.1f} s   {abs(target - robot):.2f} m   "
        text += f"{simulation.robot.linear:.2f} m/s"
        origin, font = (size // 30, size - size // 30), cv2.FONT_HERSHEY_SIMPLEX
        cv2.putText(canvas, text, origin, font, size / 800, _WALL, 1, cv2.LINE_AA)
        return np.hstack([camera_image, canvas])
