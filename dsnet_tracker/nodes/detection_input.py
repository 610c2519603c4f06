"""The newest message of a detector. It is deserialized only if it is used."""

import time
from functools import cached_property

from rclpy.serialization import deserialize_message
from vision_msgs.msg import Detection2DArray

from dsnet_tracker.core.results import Box
from dsnet_tracker.messages.reports import to_nanoseconds
from dsnet_tracker.pipeline.selection import Detection


class ReceivedDetections:
    """One serialized `vision_msgs/Detection2DArray`."""

    def __init__(self, data: bytes) -> None:
        self._data, self.receive_time = data, time.monotonic()

    @cached_property
    def content(self) -> tuple[list[Detection], int]:
        """Each detection under its best hypothesis, and the stamp in nanoseconds."""
        message = deserialize_message(self._data, Detection2DArray)
        detections = []
        for detection in message.detections:
            if hypotheses := [result.hypothesis for result in detection.results]:
                best = max(hypotheses, key=lambda hypothesis: hypothesis.score)
                bbox, center = detection.bbox, detection.bbox.center.position
                box = Box.from_center((center.x, center.y), (bbox.size_x, bbox.size_y))
                detections.append(Detection(box, best.class_id, best.score))
        return detections, to_nanoseconds(message.header.stamp)
