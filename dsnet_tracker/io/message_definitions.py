"""Message types outside ROS's core set, for bags and topics that carry no definitions."""

from rosbags.interfaces.typing import Typesdict
from rosbags.typesys import get_types_from_msg
from rosbags.typesys.store import Typestore

FFMPEG_PACKET_TYPE = "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"
COMPRESSED_VIDEO_TYPE = "foxglove_msgs/msg/CompressedVideo"

# The fields of each type, in wire order. vision_msgs has had this layout since 4.0 (Humble).
_FIELDS = {
    FFMPEG_PACKET_TYPE: (
        "std_msgs/Header header, int32 width, int32 height, string encoding, uint64 pts, "
        "uint8 flags, bool is_bigendian, uint8[] data"
    ),
    COMPRESSED_VIDEO_TYPE: (
        "builtin_interfaces/Time timestamp, string frame_id, uint8[] data, string format"
    ),
    "vision_msgs/msg/Point2D": "float64 x, float64 y",
    "vision_msgs/msg/Pose2D": "Point2D position, float64 theta",
    "vision_msgs/msg/BoundingBox2D": "Pose2D center, float64 size_x, float64 size_y",
    "vision_msgs/msg/ObjectHypothesis": "string class_id, float64 score",
    "vision_msgs/msg/ObjectHypothesisWithPose": (
        "ObjectHypothesis hypothesis, geometry_msgs/PoseWithCovariance pose"
    ),
    "vision_msgs/msg/Detection2D": (
        "std_msgs/Header header, ObjectHypothesisWithPose[] results, BoundingBox2D bbox, string id"
    ),
    "vision_msgs/msg/Detection2DArray": "std_msgs/Header header, Detection2D[] detections",
}


def register_external_types(typestore: Typestore) -> None:
    """Add the video packet and `vision_msgs` types to a store of the core types. Idempotent."""
    types: Typesdict = {}
    for name, fields in _FIELDS.items():
        if name not in typestore.types:
            types |= get_types_from_msg(fields.replace(", ", "\n"), name)
    if types:
        typestore.register(types)
