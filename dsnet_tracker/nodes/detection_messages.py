"""Conversion of detections to `vision_msgs` messages."""

from collections.abc import Iterable
from typing import Any

from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from dsnet_tracker.pipeline.selection import Detection


def make_detections_message(detections: Iterable[Detection], stamp: int, frame_id: str) -> Any:
    """Return a `Detection2DArray` for the image at `stamp` nanoseconds."""
    message = Detection2DArray()
    message.header.stamp.sec, message.header.stamp.nanosec = divmod(stamp, 10**9)
    message.header.frame_id = frame_id
    for box, class_id, score in detections:
        result = ObjectHypothesisWithPose()
        result.hypothesis.class_id, result.hypothesis.score = class_id, float(score)
        detection = Detection2D(header=message.header, results=[result])
        center = detection.bbox.center.position
        center.x, center.y = map(float, box.center)
        detection.bbox.size_x, detection.bbox.size_y = map(float, box.size)
        message.detections.append(detection)
    return message
