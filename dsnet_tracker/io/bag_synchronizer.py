"""Combining each image of a bag with the calibration, depth, TF and ground truth of its stamp."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.geometry.camera import Camera, is_rectified_topic
from dsnet_tracker.io.bag_reader import BagMessage
from dsnet_tracker.io.encodings import decode_depth
from dsnet_tracker.io.image_stream import ImageStreamDecoder, LazyImage, get_stamp
from dsnet_tracker.io.recordings import RecordedFrame
from dsnet_tracker.io.stamp_matching import DEFAULT_TOLERANCE, StampMatcher
from dsnet_tracker.io.truth_messages import extract_true_box, extract_true_position
from dsnet_tracker.localization.depth_surface import Depth
from dsnet_tracker.localization.transform_buffer import TransformBuffer, TransformUnavailableError

MAX_DELAY, MAX_QUEUE_BYTES = 10**9, 64 * 2**20
"""Images are queued for messages recorded after them, up to this many nanoseconds and bytes."""
TRANSFORM_DELAY = 10**8
"""Nanoseconds for which images are queued so that TF can pass their stamps."""
_MATCHED_ROLES = ("camera_info", "depth", "box", "pose")


class SynchronizerOptions(NamedTuple):
    """See `open_bag` for the first three fields."""

    depth_unit: float | None
    fixed_frame: str
    truth_frame: str | None
    frame_rate: float


class BagSynchronizer:
    """Queues images until the other topics have reached their stamps. Use it for one pass."""

    def __init__(
        self, topics: dict[str, str], options: SynchronizerOptions, warn: Callable[[str], None]
    ) -> None:
        """`topics` is the result of `select_topics`. `warn` receives errors in secondary topics."""
        self._topics, self._options, self._warn = topics, options, warn
        self._truth_tolerance = min(DEFAULT_TOLERANCE, round(0.5e9 / options.frame_rate) - 1)
        self._matchers = {role: StampMatcher[Any]() for role in _MATCHED_ROLES if role in topics}
        self._decoder, self._transforms = ImageStreamDecoder(), TransformBuffer()
        self._images: deque[LazyImage] = deque()
        self._has_true_position, self._truth_error = False, ""

    def generate_frames(self, messages: Iterable[BagMessage]) -> Iterator[RecordedFrame]:
        """Yield one frame per image message. Frames before corrupt data precede its error."""
        try:
            for message in messages:
                self._add_message(message)
                while self._images and self._is_ready(self._images[0], message.receive_time):
                    yield self._build_frame(self._images.popleft())
                oldest = self._images[0] if self._images else message
                for matcher in self._matchers.values():
                    matcher.discard_before(oldest.receive_time - MAX_DELAY)
        except InputError:
            yield from self._drain_queue()
            raise
        yield from self._drain_queue()
        if self._truth_error and not self._has_true_position:
            self._warn(f"no true position could be transformed: {self._truth_error}")

    def _add_message(self, message: BagMessage) -> None:
        topic, receive_time, content = message
        if topic == self._topics["image"]:
            self._images += self._decoder.add_message(content, receive_time)
        for role, matcher in self._matchers.items():
            if topic == self._topics[role]:
                matcher.add_message(content, get_stamp(content), receive_time)
        for role in "tf", "tf_static":
            if topic == self._topics.get(role):
                try:
                    self._transforms.add_message(content, is_static=role == "tf_static")
                except InputError as error:
                    self._warn(f"{topic}: {error}")

    def _drain_queue(self) -> Iterator[RecordedFrame]:
        self._images += self._decoder.flush()
        while self._images:
            yield self._build_frame(self._images.popleft())

    def _is_ready(self, image: LazyImage, current_time: int) -> bool:
        delay = current_time - image.receive_time
        if delay > MAX_DELAY or sum(each.byte_count for each in self._images) > MAX_QUEUE_BYTES:
            return True
        if delay < TRANSFORM_DELAY and not self._topics.keys().isdisjoint(("tf", "tf_static")):
            return False
        for role, matcher in self._matchers.items():
            lag = matcher.get_lag(image.stamp, image.receive_time)
            if lag is None or (lag > 0 and role != "camera_info"):  # Calibration may be latched.
                return False
        return True

    def _find_message(self, role: str, image: LazyImage, tolerance: float) -> Any:
        matcher = self._matchers.get(role)
        match = None if matcher is None else matcher.find_nearest(image.stamp, image.receive_time)
        return match[0] if match and match[1] <= tolerance else None

    def _build_frame(self, image: LazyImage) -> RecordedFrame:
        depth_message = self._find_message("depth", image, DEFAULT_TOLERANCE)
        box_message = self._find_message("box", image, self._truth_tolerance)
        return RecordedFrame(
            image.stamp,
            image.load,
            camera=self._parse_camera(self._find_message("camera_info", image, math.inf)),
            load_depth=depth_message and partial(self._load_depth, depth_message),
            true_box=box_message and extract_true_box(box_message),
            true_position=self._find_true_position(image),
            frame_id=image.frame_id,
            receive_time=image.receive_time,
            camera_pose=self._transforms.lookup_camera_pose(
                self._options.fixed_frame, image.frame_id, image.stamp
            ),
        )

    def _find_true_position(self, image: LazyImage) -> tuple[float, float, float] | None:
        """Return the true position in the image's frame, in metres."""
        if self._options.truth_frame:
            source_frame, position = self._options.truth_frame, (0.0, 0.0, 0.0)
        elif message := self._find_message("pose", image, self._truth_tolerance):
            source_frame, position = message.header.frame_id, extract_true_position(message)
        else:
            return None
        try:
            transform = self._transforms.lookup_transform(image.frame_id, source_frame, image.stamp)
        except TransformUnavailableError as error:
            if self._topics.keys().isdisjoint(("tf", "tf_static")):
                raise InputError(
                    f"true poses are in frame '{source_frame}', not in the image's, "
                    f"'{image.frame_id}', and the bag has no TF"
                ) from None
            self._truth_error = str(error)
            return None
        self._has_true_position = True
        x, y, z = transform.transform_points(position).tolist()
        return x, y, z

    def _parse_camera(self, camera_info: Any) -> Camera | None:
        if camera_info is None:
            return None
        try:
            return Camera.from_info(camera_info, is_rectified_topic(self._topics["image"]))
        except InputError as error:
            self._warn(f"{self._topics['camera_info']}: {error}")
            return None

    def _load_depth(self, message: Any) -> Depth | None:
        try:
            return decode_depth(message, self._options.depth_unit)
        except InputError as error:
            self._warn(f"{self._topics['depth']}: {error}")
            return None
