"""A TF tree with a short history, for live topics and for bags. It does not need ROS."""

import bisect
import math
import operator
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.geometry.transforms import CameraPose, Transform, load_rotation_class

DEFAULT_FIXED_FRAME = "odom"
HISTORY_DURATION = 10 * 10**9
"""Nanoseconds of samples that are kept for each frame."""
MAX_EXTRAPOLATION = 10**8
"""Nanoseconds by which a lookup may lie outside the samples of a frame."""
MAX_SAMPLE_INTERVAL = 11 * 10**8
"""Nanoseconds between two samples above which they are not interpolated."""
MAX_FRAMES, MAX_SAMPLES = 1000, 2000
_MAX_TRANSLATION = 1e9  # metres
_BODY_FRAME_COSINE = math.cos(math.radians(45))
_BASE_FRAMES = ("base_link", "base_footprint")  # REP 105: their z axis points up
_get_stamp = operator.attrgetter("stamp")


class TransformUnavailableError(InputError):
    """TF does not connect two frames at the requested time. The message names the cause."""


def is_body_frame(frame_id: str, transform: Transform) -> bool:
    """Whether a camera's frame, at this pose in a z-up frame, is evidently not an optical frame."""
    return bool(transform.rotation[2, 2] > _BODY_FRAME_COSINE) and "optical" not in frame_id


class _Sample:
    """One transform of a frame. The matrix is computed only if a lookup uses it."""

    def __init__(self, stamp: int, translation: Sequence[float], quaternion: Sequence[float]):
        self.stamp, self.translation, self.quaternion = stamp, translation, quaternion

    @cached_property
    def transform(self) -> Transform:
        return Transform.from_quaternion(self.quaternion, self.translation)


class _Link:
    """The samples of one child frame in its parent, in stamp order."""

    def __init__(self, parent: str, child: str, is_static: bool) -> None:
        self.parent, self.child, self.is_static = parent, child, is_static
        self.samples: list[_Sample] = []

    def add_sample(self, sample: _Sample) -> None:
        samples = self.samples
        # A stamp far in the past means that the clock was reset, as when a bag loops.
        if self.is_static or (samples and sample.stamp < samples[-1].stamp - MAX_SAMPLE_INTERVAL):
            samples.clear()
        index = bisect.bisect_left(samples, sample.stamp, key=_get_stamp)
        is_repeated = index < len(samples) and samples[index].stamp == sample.stamp
        samples[index : index + is_repeated] = [sample]
        while len(samples) > MAX_SAMPLES or samples[0].stamp < sample.stamp - HISTORY_DURATION:
            del samples[0]

    def interpolate_transform(self, stamp: int) -> Transform:
        samples = self.samples
        if self.is_static:
            return samples[0].transform
        index = bisect.bisect_left(samples, stamp, key=_get_stamp)
        if index < len(samples) and samples[index].stamp == stamp and stamp:
            return samples[index].transform
        index = max(min(index, len(samples) - 1), 1)
        before, after = samples[index - 1], samples[min(index, len(samples) - 1)]
        interval, offset = after.stamp - before.stamp, stamp - before.stamp
        overshoot = max(-offset, offset - interval)
        if not stamp or overshoot > MAX_EXTRAPOLATION or interval > MAX_SAMPLE_INTERVAL:
            raise TransformUnavailableError(
                f"TF has no transform from {self.parent!r} to {self.child!r} near stamp "
                f"{stamp / 1e9:.3f}; its samples span {samples[0].stamp / 1e9:.3f} to "
                f"{samples[-1].stamp / 1e9:.3f}"
            )
        if overshoot > interval:
            # A longer baseline keeps extrapolation from amplifying stamp jitter.
            if offset < 0 or not interval:
                return before.transform
            index = bisect.bisect_right(samples, after.stamp - overshoot, key=_get_stamp)
            before = samples[max(index - 1, 0)]
        fraction = (stamp - before.stamp) / (after.stamp - before.stamp)
        start, end, rotation_class = before.transform, after.transform, load_rotation_class()
        step = rotation_class.from_quat(before.quaternion).inv()
        step = (step * rotation_class.from_quat(after.quaternion)).as_rotvec()
        return Transform(
            start.rotation @ rotation_class.from_rotvec(fraction * step).as_matrix(),
            start.translation + fraction * (end.translation - start.translation),
        )


class TransformBuffer:
    """Stores `/tf` and `/tf_static`, and interpolates transforms. Thread-safe; memory is bounded.

    Stamps are nanoseconds. A leading slash in a frame name is ignored, as in tf2.
    """

    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}
        self._lock = threading.Lock()

    def add_message(self, message: Any, is_static: bool = False) -> None:
        """Add a deserialized `tf2_msgs/TFMessage`, or ROS 1's `tf/tfMessage`.

        Raises:
            InputError: A transform is invalid. The valid transforms have been added.
        """
        errors = []
        for stamped in message.transforms:
            header, offset = stamped.header, stamped.transform.translation
            rotation = stamped.transform.rotation
            try:
                self.add_transform(
                    header.frame_id,
                    stamped.child_frame_id,
                    header.stamp.sec * 10**9 + header.stamp.nanosec,
                    (offset.x, offset.y, offset.z),
                    (rotation.x, rotation.y, rotation.z, rotation.w),
                    is_static,
                )
            except InputError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def add_transform(
        self,
        parent: str,
        child: str,
        stamp: int,
        translation: Sequence[float],
        quaternion: Sequence[float],
        is_static: bool = False,
    ) -> None:
        """Add the pose of frame `child` in frame `parent`.

        Args:
            translation: (x, y, z) in metres.
            quaternion: (x, y, z, w), of unit length.
            is_static: Whether the transform holds at every stamp.
        """
        parent, child = parent.lstrip("/"), child.lstrip("/")
        name = f"the transform from {parent!r} to {child!r}"
        if not parent or not child or parent == child:
            raise InputError(f"{name} needs two different, non-empty frame names")
        if not math.hypot(*translation) < _MAX_TRANSLATION:
            raise InputError(f"{name} has translation {tuple(translation)}; expected finite metres")
        if not abs(math.hypot(*quaternion) - 1) < 0.05:
            raise InputError(f"{name} has quaternion {tuple(quaternion)}; expected unit length")
        with self._lock:
            link = self._links.pop(child, None)
            if link is None or (link.parent, link.is_static) != (parent, is_static):
                link = _Link(parent, child, is_static)
            if len(self._links) >= MAX_FRAMES:  # evict the least recently updated dynamic frame
                del self._links[min(self._links, key=lambda frame: self._links[frame].is_static)]
            self._links[child] = link
            link.add_sample(_Sample(stamp, translation, quaternion))

    def lookup_transform(self, target_frame: str, source_frame: str, stamp: int) -> Transform:
        """Return the pose of `source_frame` in `target_frame` at `stamp`.

        Raises:
            TransformUnavailableError: The frames are not connected, or no sample is near `stamp`.
        """
        with self._lock:
            chains = []
            source_path, target_path = self._get_path(source_frame), self._get_path(target_frame)
            common = next((frame for frame in source_path if frame in target_path), None)
            if common is None:
                raise TransformUnavailableError(
                    f"TF does not connect {source_frame!r} to {target_frame!r}"
                )
            for path in source_path, target_path:
                chain = Transform()
                for frame in path[: path.index(common)]:
                    chain = self._links[frame].interpolate_transform(stamp) @ chain
                chains.append(chain)
        return chains[1].compute_inverse() @ chains[0]

    def lookup_camera_pose(
        self, fixed_frame: str, camera_frame: str, stamp: int
    ) -> CameraPose | None:
        """Return the pose of the optical frame `camera_frame` in `fixed_frame` at `stamp`.

        Without that transform, return its pose in the robot's base frame, which gives only the up
        direction. Without either, or if `camera_frame` is evidently not optical, return None.
        """
        with self._lock:
            path = self._get_path(camera_frame)
        for frame_id, is_fixed in self._list_reference_frames(fixed_frame.lstrip("/"), path):
            try:
                transform = self.lookup_transform(frame_id, camera_frame, stamp)
            except TransformUnavailableError:
                continue
            # A driver that stamps images with a body frame (z up) would seem to look at the zenith.
            if is_body_frame(camera_frame, transform):
                return None
            return CameraPose(transform, frame_id, is_fixed)
        return None

    @staticmethod
    def _list_reference_frames(fixed_frame: str, path: list[str]) -> Iterator[tuple[str, bool]]:
        if fixed_frame and fixed_frame != path[0]:
            yield fixed_frame, True
        # The farthest ancestor first: an arm or a camera may have a base_link of its own.
        yield from ((frame, False) for frame in path[:0:-1] if frame.endswith(_BASE_FRAMES))

    def _get_path(self, frame: str) -> list[str]:
        """Return `frame` and its ancestors up to the root, or up to a cycle."""
        path = [frame.lstrip("/")]
        while (link := self._links.get(path[-1])) and link.parent not in path:
            path.append(link.parent)
        return path
