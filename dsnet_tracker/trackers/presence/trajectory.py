"""The target's trusted boxes, and where they predict it while it is occluded."""

import math
from collections import deque

import numpy as np

from dsnet_tracker.core.results import Box
from dsnet_tracker.trackers.camera_motion import Homography, project_box

_WINDOW_FRAMES = 20
"""The velocity is the mean over this many frames."""
_VELOCITY_LIFETIME = 40.0
"""The time constant, in frames, with which the extrapolated velocity decays."""
_ASPECT_LIFETIME = 50.0
"""The time constant, in frames, of the mean aspect ratio."""
_POSITION_SIGMA, _POSITION_SIGMA_RATE = 0.4, 0.03
"""In target sizes, and in target sizes per frame."""
_LOG_SIZE_SIGMA, _LOG_SIZE_SIGMA_RATE = 0.25, 0.005
_PRIOR_LIFETIME = 60.0
"""The time constant, in frames, with which the position prior loses its weight."""


class Trajectory:
    """Recent boxes by frame index, in the pixels of the image that holds the last of them."""

    def __init__(self, box: Box, frame_index: int) -> None:
        self._boxes = deque([(frame_index, box)])
        self._log_aspect = math.log(box.w / box.h)
        self._homography: Homography | None = None
        """From that image to the present one. Composing keeps a position that is out of view."""

    def add_box(self, box: Box, frame_index: int) -> None:
        """Add a box that is known to be on the target."""
        if self._homography is not None:
            self._boxes = deque(
                (index, self._project_to_present(old)) for index, old in self._boxes
            )
            self._homography = None
        rate = -math.expm1((self._boxes[-1][0] - frame_index) / _ASPECT_LIFETIME)
        self._log_aspect += min(rate, 0.2) * (math.log(box.w / box.h) - self._log_aspect)
        self._boxes.append((frame_index, box))
        while frame_index - self._boxes[0][0] > _WINDOW_FRAMES:
            self._boxes.popleft()

    def apply_homography(self, homography: Homography) -> None:
        """Account for a change of the camera's pose or resolution."""
        composed = homography if self._homography is None else homography @ self._homography
        self._homography = composed / (np.abs(composed).max() or 1)

    def predict_box(self, frame_index: int) -> Box:
        """Extrapolate at a decaying constant velocity. The result may lie outside the image."""
        (first_index, first), (last_index, last) = self._boxes[0], self._boxes[-1]
        elapsed = _VELOCITY_LIFETIME * -math.expm1((last_index - frame_index) / _VELOCITY_LIFETIME)
        # The offset shrinks the velocity of a short trajectory, which is mostly noise.
        factor = elapsed / (last_index - first_index + 1)
        x, y = (b + factor * (b - a) for a, b in zip(first.center, last.center, strict=True))
        # A box shrinks under occlusion and widens over an occluder, so the last size is biased.
        height = max(last.h, sum(box.h for _, box in self._boxes) / len(self._boxes))
        size = height * math.exp(self._log_aspect), height
        return self._project_to_present(Box.from_center((x, y), size))

    def score_box(self, box: Box, frame_index: int) -> float:
        """Return the position prior of `box`: 1 at the prediction of a recent loss, else less."""
        elapsed, predicted = frame_index - self._boxes[-1][0], self.predict_box(frame_index)
        distance = math.dist(box.center, predicted.center) / math.sqrt(predicted.w * predicted.h)
        distance /= _POSITION_SIGMA + _POSITION_SIGMA_RATE * elapsed
        mismatch = math.log(box.h / predicted.h) / (
            _LOG_SIZE_SIGMA + _LOG_SIZE_SIGMA_RATE * elapsed
        )
        return math.exp(-0.5 * (distance**2 + mismatch**2) - elapsed / _PRIOR_LIFETIME)

    def _project_to_present(self, box: Box) -> Box:
        return box if self._homography is None else project_box(box, self._homography)
