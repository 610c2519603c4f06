"""Reports as ROS 2 messages, without ROS. The node publishes these, and bags record them.

for topic, message in make_output_messages(report, frame_id).items():
    data = serialize(message)
"""

import functools
import math
import struct
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import State
from dsnet_tracker.geometry.camera import Camera, Floats
from dsnet_tracker.geometry.transforms import CameraPose, Transform
from dsnet_tracker.io.message_definitions import register_external_types
from dsnet_tracker.localization.estimates import Estimate
from dsnet_tracker.messages.reports import Report, TargetState
from dsnet_tracker.simulation.odometry import BASE_FRAME, CAMERA_MOUNT

OUTPUT_TYPES = {
    "targets": "dsnet_tracker/msg/TargetArray",
    "target/pose": "geometry_msgs/msg/PoseStamped",
    "target/confidence": "std_msgs/msg/Float32",
    "target/odometry": "nav_msgs/msg/Odometry",
    "target/last_seen": "geometry_msgs/msg/PoseStamped",
    "target/prediction": "geometry_msgs/msg/PoseWithCovarianceStamped",
}
STATE_CODES = {State.LOST: 0, State.UNCERTAIN: 1, State.TRACKING: 2}
UNMEASURED_VARIANCE = 1e6
"""The variance given for rotation, which is not measured."""
_NAN_VECTOR = (math.nan,) * 3
_ENCODINGS = {("uint8", 3): "bgr8", ("uint8", 2): "mono8", ("uint16", 2): "16UC1"}


@functools.cache
def get_message_typestore() -> Typestore:
    """Return the standard message types and this package's own."""
    store = get_typestore(Stores.ROS2_JAZZY)
    package_directory = Path(__file__).parent
    directory = (
        package_directory / "msg"
        if (package_directory / "msg").is_dir()
        else package_directory.parents[1] / "msg"
    )  # in a checkout
    for path in directory.glob("*.msg"):
        store.register(
            get_types_from_msg(path.read_text("utf-8"), f"dsnet_tracker/msg/{path.stem}")
        )
    register_external_types(store)
    return store


def serialize(message: Any) -> bytes:
    """Return the CDR encoding of a message from this module."""
    return bytes(get_message_typestore().serialize_cdr(message, message.__msgtype__))


def deserialize(data: bytes, type_name: str) -> Any:
    """Decode CDR `data` as the type `type_name`. The message's arrays are views of `data`."""
    try:
        return get_message_typestore().deserialize_cdr(data, type_name)
    except (AssertionError, SerdeError, ValueError, struct.error):
        raise InputError(f"the data is not a {type_name} message") from None


def make_output_messages(
    report: Report, frame_id: str, topics: Container[str] = OUTPUT_TYPES
) -> dict[str, Any]:
    """Return the message of each of `topics` that has one in this frame, in publishing order.

    Args:
        frame_id: The image's optical frame.
        topics: Keys of `OUTPUT_TYPES`.
    """
    header, followed, messages = make_header(report.stamp, frame_id), report.followed, {}
    location = followed.location if followed else None
    if "target/pose" in topics and location:
        messages["target/pose"] = _make_pose_stamped(location.relative, frame_id)
    if "targets" in topics:
        targets = [_make_target(target) for target in report.targets]
        fields = header, *report.size, report.followed_id, targets
        messages["targets"] = make_message("dsnet_tracker/msg/TargetArray", *fields)
    if "target/confidence" in topics:
        confidence = followed.confidence if followed else 0.0
        messages["target/confidence"] = make_message("std_msgs/msg/Float32", confidence)
    if "target/odometry" in topics and location and location.fixed:
        messages["target/odometry"] = _make_odometry(location.fixed)
    if "target/last_seen" in topics and location:
        estimate = location.fixed or location.relative
        messages["target/last_seen"] = _make_pose_stamped(estimate, frame_id)
    if "target/prediction" in topics and followed and (prediction := followed.prediction):
        messages["target/prediction"] = make_message(
            OUTPUT_TYPES["target/prediction"],
            make_header(prediction.stamp, prediction.frame_id),
            _make_pose_with_covariance(prediction),
        )
    return messages


def make_message(type_name: str, *fields: Any) -> Any:
    """Return a message of the type `type_name`, from all of its fields in declaration order."""
    message_class: Any = get_message_typestore().types[type_name]
    return message_class(*fields)


def make_header(stamp: int, frame_id: str) -> Any:
    """Return a `std_msgs/Header`. `stamp` is nanoseconds."""
    time = make_message("builtin_interfaces/msg/Time", *divmod(stamp, 10**9))
    return make_message("std_msgs/msg/Header", time, frame_id)


def make_image_message(pixels: Any, header: Any) -> Any:
    """Return BGR (h, w, 3), grey (h, w) or depth (h, w) pixels as a `sensor_msgs/Image`."""
    encoding = _ENCODINGS.get((pixels.dtype.name, pixels.ndim), "32FC1")
    rows = np.ascontiguousarray(pixels, np.float32 if encoding == "32FC1" else None)
    fields = *rows.shape[:2], encoding, 0, rows[0].nbytes, rows.view(np.uint8).ravel()
    return make_message("sensor_msgs/msg/Image", header, *fields)


def make_camera_info_message(camera: Camera, header: Any) -> Any:
    """Return a `sensor_msgs/CameraInfo` for the camera's raw images."""
    (fx, fy), (cx, cy) = camera.focal, camera.center
    projection = np.array([[fx, 0, cx, 0], [0, fy, cy, 0], [0, 0, 1, 0]], np.float64)
    distortion = np.array(camera.distortion or (0,) * 5, np.float64)
    model = "plumb_bob" if distortion.size <= 5 else "rational_polynomial"
    matrices = distortion, projection[:, :3].ravel(), np.eye(3).ravel(), projection.ravel()
    roi = make_message("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)
    fields = *camera.size[::-1], "equidistant" if camera.fisheye else model, *matrices, 0, 0, roi
    return make_message("sensor_msgs/msg/CameraInfo", header, *fields)


def make_tf_message(header: Any, child_frame_id: str, transform: Transform) -> Any:
    """Return a `tf2_msgs/TFMessage` with the pose of `child_frame_id` in the header's frame."""
    rotation = make_message("geometry_msgs/msg/Quaternion", *transform.to_quaternion())
    body = make_message(
        "geometry_msgs/msg/Transform", _make_vector(transform.translation), rotation
    )
    stamped = make_message("geometry_msgs/msg/TransformStamped", header, child_frame_id, body)
    return make_message("tf2_msgs/msg/TFMessage", [stamped])


def make_scene_tf_messages(stamp: int, frame_id: str, camera_pose: CameraPose) -> dict[str, Any]:
    """Return the built-in scene's messages for "/tf_static" (send it once) and "/tf".

    Args:
        stamp: Nanoseconds.
        frame_id: The camera's optical frame.
        camera_pose: The pose of that frame, as `compute_camera_pose` returns it.
    """
    base_pose = camera_pose.transform @ CAMERA_MOUNT.compute_inverse()
    return {
        "/tf_static": make_tf_message(make_header(stamp, BASE_FRAME), frame_id, CAMERA_MOUNT),
        "/tf": make_tf_message(make_header(stamp, camera_pose.frame_id), BASE_FRAME, base_pose),
    }


def expand_covariance(linear: Floats | None) -> Floats:
    """Return a (3, 3) covariance as the 36 values of a ROS covariance; all NaN for None."""
    if linear is None:
        return np.full(36, math.nan)
    full = UNMEASURED_VARIANCE * np.eye(6)
    full[:3, :3] = linear
    return full.ravel()


def _make_vector(values: Iterable[float] | None) -> Any:
    return make_message("geometry_msgs/msg/Vector3", *(_NAN_VECTOR if values is None else values))


def _make_pose(estimate: Estimate | None, orientation: Iterable[float] | None = None) -> Any:
    if orientation is None:
        orientation = estimate.compute_orientation() if estimate else (math.nan,) * 4
    return make_message(
        "geometry_msgs/msg/Pose",
        make_message("geometry_msgs/msg/Point", *(estimate.position if estimate else _NAN_VECTOR)),
        make_message("geometry_msgs/msg/Quaternion", *orientation),
    )


def _make_pose_stamped(estimate: Estimate, optical_frame: str) -> Any:
    header = make_header(estimate.stamp, estimate.frame_id or optical_frame)
    return make_message("geometry_msgs/msg/PoseStamped", header, _make_pose(estimate))


def _make_pose_with_covariance(
    estimate: Estimate | None, orientation: Iterable[float] | None = None
) -> Any:
    return make_message(
        "geometry_msgs/msg/PoseWithCovariance",
        _make_pose(estimate, orientation),
        expand_covariance(estimate.covariance if estimate else None),
    )


def _make_twist_with_covariance(velocity: Floats | None, covariance: Floats | None) -> Any:
    angular = _make_vector(None if velocity is None else (0, 0, 0))
    twist = make_message("geometry_msgs/msg/Twist", _make_vector(velocity), angular)
    covariance = expand_covariance(None if velocity is None else covariance)
    return make_message("geometry_msgs/msg/TwistWithCovariance", twist, covariance)


def _make_odometry(estimate: Estimate) -> Any:
    """The twist of an Odometry is in its child frame, so that is the fixed frame too."""
    if estimate.velocity is None:  # the message has no flag, and NaN would poison a filter
        twist = _make_twist_with_covariance(np.zeros(3), UNMEASURED_VARIANCE * np.eye(3))
    else:
        twist = _make_twist_with_covariance(estimate.velocity, estimate.velocity_covariance)
    header = make_header(estimate.stamp, estimate.frame_id)
    pose = _make_pose_with_covariance(estimate, (0, 0, 0, 1))
    return make_message("nav_msgs/msg/Odometry", header, estimate.frame_id, pose, twist)


def _make_target(target: TargetState) -> Any:
    estimate = target.location.relative if target.location else None
    velocity = estimate.velocity if estimate else None
    return get_message_typestore().types["dsnet_tracker/msg/Target"](
        id=target.id,
        label=target.label,
        state=STATE_CODES[target.state],
        confidence=target.confidence,
        box=make_message("dsnet_tracker/msg/Box", *target.box),
        has_bearing=target.bearing is not None,
        bearing=_make_vector(target.bearing),
        has_pose=estimate is not None,
        range_source=int(target.location.source) if target.location else 0,
        pose=_make_pose_with_covariance(estimate),
        has_velocity=velocity is not None,
        velocity=_make_twist_with_covariance(
            velocity, estimate.velocity_covariance if estimate else None
        ),
        note=target.note,
    )
