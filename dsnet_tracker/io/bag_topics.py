"""Selecting the topics of a bag that belong to one camera."""

import posixpath
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.io.encodings import get_source_encoding
from dsnet_tracker.io.image_stream import get_frame_id
from dsnet_tracker.io.message_definitions import COMPRESSED_VIDEO_TYPE, FFMPEG_PACKET_TYPE

TRUTH_BOX_TOPIC, TRUTH_POSE_TOPIC = "/truth/box", "/truth/pose"
"""The default ground-truth topics, which `make-bag` writes."""

_IMAGE_TYPES = ("sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage")
_TRANSFORM_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")
_TYPES_BY_ROLE = {
    "image": (*_IMAGE_TYPES, FFMPEG_PACKET_TYPE, COMPRESSED_VIDEO_TYPE),
    "depth": _IMAGE_TYPES,
    "camera_info": ("sensor_msgs/msg/CameraInfo",),
    "box": (
        "dsnet_tracker/msg/TargetArray",
        "vision_msgs/msg/Detection2D",
        "vision_msgs/msg/Detection2DArray",
    ),
    "pose": (
        "geometry_msgs/msg/PointStamped",
        "geometry_msgs/msg/PoseStamped",
        "geometry_msgs/msg/PoseWithCovarianceStamped",
        "nav_msgs/msg/Odometry",
    ),
}
_TRANSPORTS = ("zstd", "compressedDepth", "compressed", "ffmpeg", "foxglove")
"""The last part of an `image_transport` topic, in order of preference after the raw topic."""


class Topics(NamedTuple):
    """The requested topic for each role. None: select it automatically. "": use none."""

    image: str | None = None
    camera_info: str | None = None
    depth: str | None = None
    box: str | None = None
    pose: str | None = None


def select_topics(
    requested: Topics, message_types: Mapping[str, str], get_first_message: Callable[[str], Any]
) -> dict[str, str]:
    """Return the topic for each role that has one: the fields of `Topics`, "tf" and "tf_static".

    Args:
        requested: The user's choices.
        message_types: The type of each topic that has messages.
        get_first_message: Returns a topic's first message.

    Raises:
        InputError: A requested topic is absent, or the image topic is absent or ambiguous.
    """

    def list_topics(types: tuple[str, ...]) -> list[str]:
        return sorted(topic for topic, name in message_types.items() if name in types)

    def filter_image_frame(topics: Iterable[str]) -> list[str]:
        frame_id = get_frame_id(get_first_message(selected["image"]))
        return [t for t in topics if frame_id and get_frame_id(get_first_message(t)) == frame_id]

    available = {role: list_topics(types) for role, types in _TYPES_BY_ROLE.items()}
    selected = {
        role: _find_requested_topic(role, name, available[role])
        for role, name in requested._asdict().items()
        if name
    }
    depth_topics = [
        topic for topic in available["depth"] if _is_depth(topic, get_first_message(topic))
    ]
    if "image" not in selected:
        color_topics = [topic for topic in available["image"] if topic not in depth_topics]
        image_topics = _select_transports(color_topics or depth_topics)
        if not image_topics:
            raise InputError(f"no images, only {', '.join(message_types) or 'nothing'}")
        if len(image_topics) > 1:
            names = ", ".join(image_topics)
            raise InputError(f"several image topics; choose one with --image-topic: {names}")
        selected["image"] = image_topics[0]
    base_topic = _split_transport(selected["image"])[0]
    sibling = posixpath.join(posixpath.dirname(base_topic), "camera_info")
    # Depth in another frame is not aligned with the image, and would give wrong poses.
    other_topics = (topic for topic in depth_topics if _split_transport(topic)[0] != base_topic)
    aligned_topics = _select_transports(filter_image_frame(other_topics))
    candidates = {
        "camera_info": [sibling]
        if sibling in available["camera_info"]
        else filter_image_frame(available["camera_info"]),
        # A thermal camera's 16UC1 may share the frame, so among several the name decides.
        "depth": sorted(aligned_topics, key=lambda topic: "depth" not in topic.lower())[:1],
        "box": [topic for topic in available["box"] if topic == TRUTH_BOX_TOPIC],
        "pose": [topic for topic in available["pose"] if topic == TRUTH_POSE_TOPIC],
    }
    for role, topics in candidates.items():
        if getattr(requested, role) is None and len(topics) == 1:
            selected[role] = topics[0]
    return selected | _select_transform_topics(list_topics(_TRANSFORM_TYPES), selected["image"])


def describe_topics(topics: dict[str, str]) -> str:
    """Format the result of `select_topics` as one line."""
    roles = {"image": "", "camera_info": "none", "depth": "none"} | topics
    return "Topics: " + ", ".join(f"{role} {topic}" for role, topic in roles.items())


def _find_requested_topic(role: str, name: str, available: list[str]) -> str:
    for topic in available:
        if topic.lstrip("/") == name.lstrip("/"):
            return topic
    type_names = " or ".join(name.rpartition("/")[2] for name in _TYPES_BY_ROLE[role])
    raise InputError(
        f"no {type_names} on {name}; such topics here: {', '.join(available) or 'none'}"
    )


def _is_depth(topic: str, message: Any) -> bool:
    encoding = get_source_encoding(message)
    return (
        encoding in ("16uc1", "32fc1")
        or "compressedDepth" in getattr(message, "format", "")
        or (
            encoding == "mono16" and "depth" in topic.lower()
        )  # Otherwise it is thermal or infrared.
    )


def _split_transport(topic: str) -> tuple[str, int]:
    """Return a topic's base topic, and the rank of its transport: 0 for raw."""
    base_topic, _, transport = topic.rpartition("/")
    return (
        (base_topic, 1 + _TRANSPORTS.index(transport)) if transport in _TRANSPORTS else (topic, 0)
    )


def _select_transports(topics: list[str]) -> list[str]:
    """Keep the preferred transport of each base topic."""
    preferred: dict[str, str] = {}
    for topic in sorted(topics, key=_split_transport):
        preferred.setdefault(_split_transport(topic)[0], topic)
    return list(preferred.values())


def _select_transform_topics(topics: list[str], image_topic: str) -> dict[str, str]:
    """Select TF in the namespace nearest to the image's, since robots may share frame names."""
    selected = {}
    for role in "tf", "tf_static":
        candidates = [topic for topic in topics if posixpath.basename(topic) == role]
        enclosing = [topic for topic in candidates if image_topic.startswith(topic[: -len(role)])]
        if enclosing or len(candidates) == 1:
            selected[role] = max(enclosing or candidates, key=len)
    return selected
