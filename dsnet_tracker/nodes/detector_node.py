"""The detector node: runs an object detector on the newest image, at a low rate and priority."""

import os
import sys
import time

import torch
from pydantic import Field
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image
from vision_msgs.msg import Detection2DArray

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.detection.detector import DetectorSettings, ObjectDetector
from dsnet_tracker.io.image_stream import ImageStreamDecoder, LazyImage
from dsnet_tracker.messages.conversion import deserialize
from dsnet_tracker.nodes.detection_messages import make_detections_message
from dsnet_tracker.nodes.parameters import ParameterManager
from dsnet_tracker.nodes.runner import ThrottledLogger, create_steady_timer, run_node
from dsnet_tracker.nodes.subscriptions import AdaptiveSubscription

_POLL_PERIOD = 0.02  # seconds
_MIN_PAUSE = 0.1  # seconds after an inference, in which the images queued meanwhile are replaced
_NICENESS = 10


class DetectorNodeSettings(DetectorSettings):
    rate: float = Field(1.0, gt=0, le=100)
    """The most detections per second."""
    max_duty_cycle: float = Field(0.5, gt=0, le=1)
    """The largest fraction of the time that is spent detecting. A slow model lowers the rate."""
    threads: int = Field(1, ge=1, le=64)
    """CPU threads for the model."""


class DetectorNode(Node):
    def __init__(self) -> None:
        super().__init__("detector")
        read_only = [*DetectorSettings.model_fields, "threads"]
        self._parameter_manager = ParameterManager(self, DetectorNodeSettings, read_only)
        settings = self._parameter_manager.settings
        torch.set_num_threads(settings.threads)
        self.get_logger().info(f"loading {settings.model}")
        self._detector, self._log_warning = (
            ObjectDetector(settings),
            ThrottledLogger(self).log_warning,
        )
        self._decoder = ImageStreamDecoder()
        self._newest_image: LazyImage | None = None
        self._next_detection_time = 0.0
        self._publisher = self.create_publisher(Detection2DArray, "detections", 5)
        image = AdaptiveSubscription(self, "image", [Image, CompressedImage], self._on_image)
        create_steady_timer(self, 0.2, image.match_publishers)
        create_steady_timer(self, _POLL_PERIOD, self._detect_if_due)
        self.get_logger().info(f"running on {self._detector.device}")
        # On Linux this lowers only this thread and those that it starts, which run the model.
        os.nice(_NICENESS)

    def _on_image(self, type_name: str, data: bytes) -> None:
        if not self._publisher.get_subscription_count():
            self._newest_image = None
            return
        try:
            for image in self._decoder.add_message(deserialize(data, type_name)):
                self._newest_image = image
        except InputError as error:
            self._log_warning(f"skipped an image: {error}")

    def _detect_if_due(self) -> None:
        start_time, settings = time.monotonic(), self._parameter_manager.settings
        if self._newest_image is None or start_time < self._next_detection_time:
            return
        image, self._newest_image = self._newest_image, None
        try:
            detections = self._detector.detect_objects(image.load())
            self._publisher.publish(
                make_detections_message(detections, image.stamp, image.frame_id)
            )
        except InputError as error:
            self._log_warning(f"skipped an image: {error}")
        finally:
            duration = time.monotonic() - start_time
            self._next_detection_time = start_time + max(
                1 / settings.rate, duration / settings.max_duty_cycle, duration + _MIN_PAUSE
            )


def main() -> int:
    return run_node(DetectorNode)


if __name__ == "__main__":
    sys.exit(main())
