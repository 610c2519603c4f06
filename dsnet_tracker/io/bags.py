"""Opening a ROS 1 or ROS 2 bag as a recording."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.typesys.store import Typestore

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.io.bag_reader import BagReader, is_bag
from dsnet_tracker.io.bag_synchronizer import BagSynchronizer, SynchronizerOptions
from dsnet_tracker.io.bag_topics import Topics, select_topics
from dsnet_tracker.io.recording_names import get_recording_name
from dsnet_tracker.io.recordings import RecordedFrame, Recording
from dsnet_tracker.io.video import DEFAULT_FRAME_RATE
from dsnet_tracker.io.video_packets import is_key_packet, is_video_packet
from dsnet_tracker.localization.transform_buffer import DEFAULT_FIXED_FRAME

__all__ = ["is_bag", "open_bag"]


@contextmanager
def open_bag(
    path: Path,
    topics: Topics | None = None,
    warn: Callable[[str], None] = lambda _: None,
    known_types: Typestore | None = None,
    *,
    depth_unit: float | None = None,
    fixed_frame: str | None = None,
    truth_frame: str | None = None,
) -> Iterator[tuple[Recording, dict[str, str]]]:
    """Yield the bag's frames, streamed, and the topic that was selected for each role.

    Args:
        path: A bag directory or storage file.
        topics: The requested topics. None: select all automatically.
        warn: Receives a message for each unusable calibration, depth image or transform.
        known_types: Message types for a bag that carries no definitions.
        depth_unit: Metres per stored depth value. None or 0: as REP 118 has it.
        fixed_frame: The TF frame of each frame's `camera_pose`. None: `DEFAULT_FIXED_FRAME`.
        truth_frame: A TF frame whose origin is the true position, instead of a pose topic.

    Raises:
        InputError: The bag cannot be opened, or, during iteration, is corrupt from there on.
    """
    if depth_unit and not 0 < depth_unit < math.inf:
        raise InputError(f"the depth unit is {depth_unit}; expected metres per value, above 0")
    topics = topics or Topics()
    if truth_frame and topics.pose:
        raise InputError("give either --truth-frame or --pose-topic")
    with ExitStack() as stack:
        reader = BagReader(path, stack, known_types)
        selected = _select_topics(reader, topics._replace(pose="") if truth_frame else topics)
        image_count, duration = (
            reader.message_counts[selected["image"]],
            reader.get_duration() / 1e9,
        )
        has_rate = image_count > 1 and duration > 1e-3
        frame_rate = (image_count - 1) / duration if has_rate else DEFAULT_FRAME_RATE
        skipped_count = _count_leading_packets(reader, selected["image"])
        fixed_frame = DEFAULT_FIXED_FRAME if fixed_frame is None else fixed_frame
        options = SynchronizerOptions(depth_unit, fixed_frame, truth_frame, frame_rate)
        messages = reader.read_messages(set(selected.values()))
        frames = BagSynchronizer(selected, options, warn).generate_frames(messages)
        frames = itertools.islice(_check_count(frames, image_count, path), skipped_count, None)
        name = get_recording_name(path)
        yield Recording(name, frames, frame_rate, image_count - skipped_count), selected


def _select_topics(reader: BagReader, requested: Topics) -> dict[str, str]:
    @cache
    def get_first_message(topic: str) -> Any:
        for message in reader.read_messages([topic]):
            return message.content
        raise InputError(f"{reader.path} is truncated: it has none of its messages on {topic}")

    try:
        return select_topics(requested, reader.message_types, get_first_message)
    except InputError as error:
        is_named = str(reader.path) in str(error)
        raise error if is_named else InputError(f"{reader.path}: {error}") from None


def _count_leading_packets(reader: BagReader, topic: str) -> int:
    """Count the video packets before the first key frame. They are not frames of the recording."""
    for count, message in enumerate(reader.read_messages([topic])):
        if not is_video_packet(message.content) or is_key_packet(message.content):
            return count
    raise InputError(f"{reader.path} has no video key frame on {topic}")


def _check_count(
    frames: Iterator[RecordedFrame], expected_count: int, path: Path
) -> Iterator[RecordedFrame]:
    count = 0
    for frame in frames:
        count += 1
        yield frame
    if count < expected_count:
        raise InputError(f"{path} is truncated: it holds {count} of its {expected_count} images")
