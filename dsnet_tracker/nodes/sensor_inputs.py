"""The calibration and the depth image that belong to a colour image."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import Any

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.geometry.camera import Camera
from dsnet_tracker.io.encodings import decode_depth
from dsnet_tracker.io.image_stream import get_stamp
from dsnet_tracker.io.stamp_matching import StampMatcher
from dsnet_tracker.localization.depth_surface import Depth
from dsnet_tracker.messages.conversion import deserialize
from dsnet_tracker.nodes.settings import NodeSettings

_STAMP_END_OFFSET = 12  # bytes into a serialized message that starts with a header
_MIN_LAG, _MAX_LAG = 10**7, 10**9
"""Nanoseconds. Depth that lags by less is a match, and depth that lags by more has stopped."""


class CameraInfoInput:
    """The newest CameraInfo. It comes with every frame, and is parsed only when it changes."""

    def __init__(self, log_warning: Callable[[str], None]) -> None:
        self._log_warning = log_warning
        self._newest: tuple[str, bytes] | None = None
        self._parsed_key: tuple[bytes, bool] | None = None
        self._camera: Camera | None = None
        self._error = ""

    def add_message(self, type_name: str, data: bytes) -> None:
        self._newest = type_name, data

    def get_camera(self, is_rectified: bool) -> Camera | None:
        """Return the camera model, or None if no usable CameraInfo has arrived."""
        if self._newest is None:
            return None
        type_name, data = self._newest
        if (key := (data[_STAMP_END_OFFSET:], is_rectified)) != self._parsed_key:
            self._parsed_key = key
            try:
                self._camera = Camera.from_info(deserialize(data, type_name), is_rectified)
            except InputError as error:
                self._camera, self._error = None, str(error)
        if self._camera is None:
            self._log_warning(self._error)
        return self._camera


class DepthInput:
    """The last few depth images. The executor adds them, and the worker matches them."""

    def __init__(self, log_warning: Callable[[str], None]) -> None:
        self._log_warning = log_warning
        self._matcher = StampMatcher[Any](max_count=12)
        self._condition = threading.Condition()

    def add_message(self, type_name: str, data: bytes) -> None:
        try:
            message = deserialize(data, type_name)
        except InputError as error:
            self._log_warning(f"skipped a depth image: {error}")
            return
        with self._condition:
            self._matcher.add_message(message, get_stamp(message), time.monotonic_ns())
            self._condition.notify()

    def find_past_depth(self, stamp: int, frame_id: str, settings: NodeSettings) -> Depth | None:
        """Return the aligned depth for an earlier image, if it is still buffered."""
        with self._condition:
            messages = self._matcher.list_near(stamp, settings.depth_tolerance * 1e9)
        for message in messages:
            if settings.depth_any_frame or message.header.frame_id in ("", frame_id):
                with contextlib.suppress(InputError):  # `find_depth` logs the cause
                    return decode_depth(message, settings.depth_unit)
        return None

    def find_depth(
        self, stamp: int, receive_time: int, frame_id: str, settings: NodeSettings
    ) -> Depth | None:
        """Return the depth for a colour image, waiting up to `depth_wait` seconds for it.

        `stamp` and the monotonic `receive_time` are nanoseconds.
        """

        def is_pending() -> bool:
            return _MIN_LAG < (self._matcher.get_lag(stamp, receive_time) or 0) < _MAX_LAG

        with self._condition:
            self._condition.wait_for(lambda: not is_pending(), settings.depth_wait)
            match = self._matcher.find_nearest(stamp, receive_time)
        if match is None:
            return None
        message, offset = match
        try:
            if offset > settings.depth_tolerance * 1e9:
                raise InputError(f"the nearest is {offset / 1e9:.3f} s from the colour image")
            depth_frame = message.header.frame_id
            if depth_frame and frame_id not in ("", depth_frame) and not settings.depth_any_frame:
                raise InputError(
                    f"its frame is {depth_frame!r}, not {frame_id!r}: use aligned depth"
                )
            return decode_depth(message, settings.depth_unit)
        except InputError as error:
            self._log_warning(f"skipped a depth image: {error}")
            return None
