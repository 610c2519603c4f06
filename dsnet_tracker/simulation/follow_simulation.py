"""The simulated robot on a course: sensor data out, velocity commands in."""

import math
from collections import deque

import cv2
import numpy as np
from pydantic import Field

from dsnet_tracker.core.results import Box
from dsnet_tracker.core.settings import Settings
from dsnet_tracker.simulation.course import Course
from dsnet_tracker.simulation.robot import DifferentialDriveRobot
from dsnet_tracker.simulation.scene import RenderedFrame, Scene

_DETECTION_PERIOD, _DETECTION_LATENCY = 1.0, 0.3  # seconds
_DETECTION_NOISE = 0.02  # standard deviation, as a fraction of the box's size
_MIN_DETECTED_FRACTION = 0.5
_IMAGE_NOISE = 2.0  # grey levels
_DEPTH_NOISE = 0.003  # metres at 1 m; it grows with the square of the range, as in stereo
_MAX_DEPTH = 8.0  # metres
_VIEW_DISTANCE = 30.0  # metres; objects beyond it are not rendered


class SimulationSettings(Settings):
    seed: int = Field(0, ge=0)
    """Selects the course, the passers-by and the sensor noise."""
    duration: float = Field(120.0, gt=0, le=3600)
    """Simulated seconds."""
    rate: float = Field(15.0, ge=10, le=25)
    """Camera frames per second."""
    width: int = Field(640, ge=160, le=1920)
    """Image width in pixels; the aspect ratio is 4:3."""
    depth: bool = True
    """Whether the camera delivers depth."""


class FollowSimulation:
    """Call `render_frame`, then `advance`, once per camera frame."""

    def __init__(self, settings: SimulationSettings) -> None:
        self.settings = settings
        self.course = Course(settings.seed, settings.duration)
        self.robot = DifferentialDriveRobot()
        self.scene = Scene(settings.width, settings.width * 3 // 4)
        self.frame_index = 0
        self._random = np.random.default_rng(settings.seed)
        width, height = self.scene.camera.size
        # Each frame takes its noise from a random offset into this, which is cheaper than drawing.
        self._noise = self._random.standard_normal((2 * height, width, 3), np.float32)
        self._pending_detections: deque[tuple[int, list[Box]]] = deque()

    @property
    def time(self) -> float:
        """Seconds since the start."""
        return self.frame_index / self.settings.rate

    @property
    def is_finished(self) -> bool:
        return self.time >= self.settings.duration

    def get_stamp(self, frame_index: int) -> int:
        """Return a frame's stamp in nanoseconds. It starts at 1 s, since ROS takes 0 for unset."""
        return 10**9 + round(frame_index * 1e9 / self.settings.rate)

    def advance(self) -> None:
        """Move the robot and the people on to the next frame."""
        self.robot.advance(1 / self.settings.rate)
        self.frame_index += 1

    def render_frame(self) -> RenderedFrame:
        """Return the camera's image and depth, with sensor noise, and the ground truth."""
        pose = self.robot.pose
        people = self.course.get_people(self.time)
        frame = self.scene.render(
            [person for person in people if math.dist(person[:2], pose[:2]) < _VIEW_DISTANCE]
            + [w for w in self.course.walls if math.dist(w.start, pose[:2]) < _VIEW_DISTANCE],
            pose,
        )
        if self.frame_index % round(_DETECTION_PERIOD * self.settings.rate) == 0:
            self._pending_detections.append((self.frame_index, self._detect_people(frame)))
        height = len(frame.image)
        noise = self._noise[self._random.integers(height) :][:height]
        image = cv2.addWeighted(frame.image, 1, noise, _IMAGE_NOISE, 0, dtype=cv2.CV_8U)
        z = frame.depth.astype(np.float32) / 1000
        z = np.where(z < _MAX_DEPTH, z + _DEPTH_NOISE * z * z * noise[..., 0], 0)
        return frame._replace(image=np.asarray(image, np.uint8), depth=(z * 1000).astype(np.uint16))

    def pop_detections(self) -> tuple[int, list[Box]] | None:
        """Return the stamp and person boxes of the simulated detector, once its latency is over."""
        latency = _DETECTION_LATENCY * self.settings.rate
        if (
            self._pending_detections
            and self._pending_detections[0][0] + latency <= self.frame_index
        ):
            frame_index, boxes = self._pending_detections.popleft()
            return self.get_stamp(frame_index), boxes
        return None

    def _detect_people(self, frame: RenderedFrame) -> list[Box]:
        """Return the true boxes of the visible people, with noise, clipped to the image."""
        boxes = []
        for box in (p.box for p in frame.people if p.visible >= _MIN_DETECTED_FRACTION):
            corners = np.array([box[:2], np.add(box[:2], box.size)])
            corners += self._random.normal(0, _DETECTION_NOISE, (2, 2)) * box.size
            start, end = corners.clip(0, self.scene.camera.size)
            boxes.append(Box(*start.tolist(), *(end - start).tolist()))
        return boxes
