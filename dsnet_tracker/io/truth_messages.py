"""Extracting ground-truth boxes and positions from ROS messages."""

from typing import Any

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Box
from dsnet_tracker.io.recordings import ABSENT_BOX


def extract_true_box(message: Any) -> Box:
    """Return the pixel box of a TargetArray, Detection2D or Detection2DArray, or `ABSENT_BOX`."""
    if hasattr(message, "targets"):
        for target in message.targets:
            if target.id == message.followed_id and target.state == target.TRACKING:
                return Box(target.box.x, target.box.y, target.box.width, target.box.height)
        return ABSENT_BOX
    boxes = [detection.bbox for detection in getattr(message, "detections", [message])]
    if len(boxes) > 1:
        raise InputError(f"a truth message holds {len(boxes)} detections; expected at most 1")
    if not (boxes and boxes[0].size_x > 0 and boxes[0].size_y > 0):
        return ABSENT_BOX
    center = getattr(boxes[0].center, "position", boxes[0].center)  # Before vision_msgs 4: x, y.
    return Box.from_center((center.x, center.y), (boxes[0].size_x, boxes[0].size_y))


def extract_true_position(message: Any) -> tuple[float, float, float]:
    """Return the position of a stamped point, pose or Odometry, in metres in its header's frame."""
    while hasattr(message, "pose"):
        message = message.pose
    point = message.point if hasattr(message, "point") else message.position
    return point.x, point.y, point.z
