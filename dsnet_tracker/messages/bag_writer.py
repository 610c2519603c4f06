"""Writing ROS 2 bags: single messages, or a whole recording with its ground truth."""

import errno
import math
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import cv2
from rosbags import interfaces
from rosbags.rosbag2 import StoragePlugin, Writer

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.progress import ProgressObserver
from dsnet_tracker.core.results import State
from dsnet_tracker.io.bag_topics import TRUTH_BOX_TOPIC, TRUTH_POSE_TOPIC
from dsnet_tracker.io.recordings import RecordedFrame, Recording
from dsnet_tracker.messages import conversion
from dsnet_tracker.messages.conversion import get_message_typestore, make_message, serialize
from dsnet_tracker.messages.reports import Report, TargetState

STATIC_TRANSFORM_TOPIC = "/tf_static"
_UNLIMITED = interfaces.QosTime(0, 0)
_TRANSIENT_LOCAL_QOS = interfaces.Qos(
    history=interfaces.QosHistory.KEEP_LAST,
    depth=1,
    reliability=interfaces.QosReliability.RELIABLE,
    durability=interfaces.QosDurability.TRANSIENT_LOCAL,
    deadline=_UNLIMITED,
    lifespan=_UNLIMITED,
    liveliness=interfaces.QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_UNLIMITED,
    avoid_ros_namespace_conventions=False,
)


@contextmanager
def open_bag_writer(path: Path, sqlite: bool = False) -> Iterator[Callable[[str, int, Any], None]]:
    """Yield a function of (topic, time in nanoseconds, message) that writes into a new bag.

    Raises:
        InputError: `path` exists.
        OSError: A write failed. The bag, which would lack its index, is deleted.
    """
    if path.exists():
        raise InputError(f"{path} exists, and a bag is never overwritten")
    # Version 8 stores QoS in the form that Humble reads too.
    plugin = StoragePlugin.SQLITE3 if sqlite else StoragePlugin.MCAP
    writer = Writer(path, version=8, storage_plugin=plugin)
    connections: dict[str, interfaces.Connection] = {}

    def write_message(topic: str, time: int, message: Any) -> None:
        with _delete_on_write_error(writer):
            if not connections:
                writer.open()
            if topic not in connections:
                connections[topic] = writer.add_connection(
                    topic,
                    message.__msgtype__,
                    typestore=get_message_typestore(),
                    offered_qos_profiles=[_TRANSIENT_LOCAL_QOS] * (topic == STATIC_TRANSFORM_TOPIC),
                )
            writer.write(connections[topic], time, serialize(message))

    try:
        yield write_message
    finally:
        if writer.storage:
            with _delete_on_write_error(writer):
                writer.close()


@contextmanager
def _delete_on_write_error(writer: Writer) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        with suppress(OSError, sqlite3.Error):
            writer.abort()
        shutil.rmtree(writer.path, ignore_errors=True)
        number, reason = getattr(error, "errno", errno.EIO), getattr(error, "strerror", str(error))
        raise OSError(number, reason, str(writer.path)) from None


def write_recording_bag(
    path: Path,
    recording: Recording,
    jpeg: bool = False,
    sqlite: bool = False,
    observer: ProgressObserver | None = None,
) -> None:
    """Write a sequence or the built-in scene under the topic names that the node subscribes to.

    Args:
        path: The bag directory to create.
        recording: The frames. Camera poses, if any, are those of the built-in scene's robot.
        jpeg: Whether to write CompressedImage instead of Image.
        sqlite: Whether to store as SQLite instead of MCAP.
        observer: Receives the progress in frames.
    """
    observer = observer or ProgressObserver()
    observer.start_task(recording.frame_count)
    with open_bag_writer(path, sqlite) as write_message:
        for index, frame in enumerate(recording.frames):
            for topic, message in _generate_messages(frame, jpeg):
                if index == 0 or topic != STATIC_TRANSFORM_TOPIC:
                    write_message(topic, frame.stamp, message)
            observer.advance_task(1)


def _generate_messages(frame: RecordedFrame, jpeg: bool) -> Iterator[tuple[str, Any]]:
    header, image = conversion.make_header(frame.stamp, frame.frame_id), frame.load_image()
    if frame.camera_pose:
        transforms = conversion.make_scene_tf_messages(
            frame.stamp, frame.frame_id, frame.camera_pose
        )
        yield from transforms.items()
    if frame.camera:
        yield "/camera_info", conversion.make_camera_info_message(frame.camera, header)
    if frame.load_depth:
        yield "/depth", conversion.make_image_message(frame.load_depth(), header)
    if jpeg:
        fields = header, "bgr8; jpeg compressed bgr8", cv2.imencode(".jpg", image)[1].ravel()
        yield "/image/compressed", make_message("sensor_msgs/msg/CompressedImage", *fields)
    else:
        yield "/image", conversion.make_image_message(image, header)
    if box := frame.true_box:
        targets = () if math.isnan(box.x) else (TargetState(1, "", box, 1, State.TRACKING),)
        report = Report(frame.stamp, (image.shape[1], image.shape[0]), targets, len(targets))
        yield TRUTH_BOX_TOPIC, conversion.make_output_messages(report, frame.frame_id)["targets"]
    if frame.true_position:
        point = make_message("geometry_msgs/msg/Point", *frame.true_position)
        yield TRUTH_POSE_TOPIC, make_message("geometry_msgs/msg/PointStamped", header, point)
