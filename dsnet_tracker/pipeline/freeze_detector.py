"""Detection of a camera that repeats one image bit for bit while its stamps advance."""

import math

import cv2
import numpy as np

from dsnet_tracker.core.results import Image
from dsnet_tracker.localization.camera_motion import CameraMotion

_INITIAL_PAIR_COUNT = 3
_STOP_TIME = 1.0  # seconds
_MIN_MOTION_RATE, _MAX_HIDDEN_MOTION = 0.01, 0.03  # metres plus radians, per second and in total
_TILES_PER_SIDE = 8


class FreezeDetector:
    """Tells a frozen camera from a noise-free simulator whose scene is still.

    A real camera's consecutive images differ everywhere, through sensor noise. A simulator's differ
    only where something moves, or everywhere while odometry shows that the camera moves.
    """

    def __init__(self) -> None:
        self.is_repeated = False
        """Whether the last image equals the one before it."""
        self._image: Image | None = None
        self._previous_image: Image | None = None
        """The last image that differs from `_image`."""
        self._noise_free_pair_count = self._pair_count = 0
        self._repeat_duration = self._motion_since_change = 0.0
        self._time_since_motion = math.inf
        self._was_noisy = False

    def check_frozen(
        self, image: Image, elapsed: float, motion: CameraMotion | None, timeout: float
    ) -> bool:
        """Return whether the stream has been frozen for over `timeout` seconds (0: never).

        Args:
            elapsed: Seconds since the previous image.
            motion: The camera's motion in that time, if odometry gives it.
        """
        previous, self._image = self._image, image
        if previous is None or previous.shape != image.shape:
            self._previous_image, self.is_repeated = None, False
            return False
        was_repeated = self.is_repeated
        # A caller that reuses its buffer leaves nothing to compare with.
        self.is_repeated = previous is not image and _are_equal(previous, image)
        step = motion.distance + motion.angle if motion else 0.0
        is_moving = step > _MIN_MOTION_RATE * elapsed
        self._time_since_motion = 0.0 if is_moving else self._time_since_motion + elapsed
        if self._pair_count < _INITIAL_PAIR_COUNT:
            is_noisy = _differ_everywhere(previous, image)
            self._pair_count += is_noisy is not None
            self._noise_free_pair_count += is_noisy is False
        if not self.is_repeated:
            self._previous_image, self._repeat_duration, self._motion_since_change = previous, 0, 0
            return False
        if not was_repeated:
            self._was_noisy = (
                self._previous_image is not None
                and self._noise_free_pair_count < _INITIAL_PAIR_COUNT
                and (is_moving or self._time_since_motion > _STOP_TIME)
                and bool(_differ_everywhere(self._previous_image, image))
            )
        self._repeat_duration += elapsed
        self._motion_since_change += step * is_moving
        is_stale = self._was_noisy or self._motion_since_change > _MAX_HIDDEN_MOTION
        return is_stale and 0 < timeout < self._repeat_duration


def _are_equal(first: Image, second: Image) -> bool:
    """Compare a few rows first, which decides almost every frame of a live camera."""
    stride = max(len(first) // 8, 1)
    return np.array_equal(first[::stride], second[::stride]) and np.array_equal(first, second)


def _differ_everywhere(first: Image, second: Image) -> bool | None:
    """Return whether nearly all unsaturated tiles differ, or None if all tiles are saturated."""
    size = 16 * _TILES_PER_SIDE, 16 * _TILES_PER_SIDE
    first_tiles, second_tiles = (
        cv2.resize(image, size, interpolation=cv2.INTER_NEAREST).reshape(
            _TILES_PER_SIDE, 16, _TILES_PER_SIDE, -1
        )
        for image in (first, second)
    )
    is_unsaturated = np.abs(second_tiles.mean(axis=(1, 3)) - 127.5) < 124
    if not is_unsaturated.any():
        return None
    has_changed = (first_tiles != second_tiles).any(axis=(1, 3))
    return bool(has_changed[is_unsaturated].mean() > 0.85)
