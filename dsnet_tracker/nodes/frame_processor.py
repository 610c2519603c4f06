"""The path of an image through the node: from its topic, through the pipeline, to the outputs."""

import contextlib
import functools
import importlib
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Box
from dsnet_tracker.geometry.boxes import validate_box
from dsnet_tracker.geometry.camera import is_rectified_topic
from dsnet_tracker.geometry.transforms import CameraPose
from dsnet_tracker.io.image_stream import ImageStreamDecoder, LazyImage
from dsnet_tracker.io.message_definitions import COMPRESSED_VIDEO_TYPE, FFMPEG_PACKET_TYPE
from dsnet_tracker.localization.depth_surface import Depth
from dsnet_tracker.messages.conversion import OUTPUT_TYPES, deserialize, get_message_typestore
from dsnet_tracker.messages.reports import Report
from dsnet_tracker.nodes.detection_input import ReceivedDetections
from dsnet_tracker.nodes.diagnostics import NodeDiagnostics
from dsnet_tracker.nodes.publishers import OutputPublishers
from dsnet_tracker.nodes.runner import ThrottledLogger
from dsnet_tracker.nodes.sensor_inputs import CameraInfoInput, DepthInput
from dsnet_tracker.nodes.settings import NodeSettings
from dsnet_tracker.nodes.subscriptions import AdaptiveSubscription
from dsnet_tracker.nodes.transform_listener import TransformListener
from dsnet_tracker.nodes.worker import PipelineWorker, ReceivedMessage
from dsnet_tracker.pipeline.frame_buffer import BufferedFrame
from dsnet_tracker.pipeline.frames import Frame
from dsnet_tracker.pipeline.pipeline import Pipeline
from dsnet_tracker.pipeline.target_files import get_target_path

TIMER_PERIOD = 0.1
"""Seconds between calls of `FrameProcessor.detect_executor_stall`."""


@dataclass
class InitialSelection:
    """`initial_box` and `initial_class` until they are used. It outlives cleanup and configure."""

    box: tuple[float, float, float, float] | None
    class_id: str


class FrameProcessor:
    """Public methods run in the executor's thread, and only the worker modifies the pipeline."""

    def __init__(self, node: Node, settings: NodeSettings, initial: InitialSelection) -> None:
        self._node, self.settings, self.initial_selection = node, settings, initial
        self.logger = ThrottledLogger(node)
        self._camera_info = CameraInfoInput(self.logger.log_warning)
        self._depth = DepthInput(self.logger.log_warning)
        image_types = [Image, CompressedImage]
        self._image_subscription = AdaptiveSubscription(
            node, "image", image_types + _load_video_types(), self._on_image
        )
        self._info_subscription = AdaptiveSubscription(
            node, "camera_info", [CameraInfo], self._camera_info.add_message, latched=True
        )
        self.subscriptions = [
            self._info_subscription,
            AdaptiveSubscription(node, "depth", image_types, self._depth.add_message),
            self._image_subscription,
        ]
        cv2.setNumThreads(settings.threads)
        self.pipeline = Pipeline(settings.make_tracker_factory(), settings)
        if settings.initial_target:
            path = get_target_path(settings.target_directory, settings.initial_target)
            self.pipeline.load_target(path, follow=True)
        for name in *OUTPUT_TYPES.values(), "sensor_msgs/msg/Image", "sensor_msgs/msg/CameraInfo":
            get_message_typestore().get_msgdef(name)  # compiles its codec before the first frame
        self._decoder = ImageStreamDecoder()
        self.diagnostics = NodeDiagnostics()
        self._publishers = OutputPublishers(node, bool(settings.fixed_frame))
        self._transforms = (
            TransformListener(node, self.logger.log_warning) if settings.fixed_frame else None
        )
        self.detections: ReceivedDetections | None = None
        """The newest detections. The worker passes each message to the pipeline once."""
        self._applied_detections: ReceivedDetections | None = None
        self._frame_id, self.is_active = "", False
        self._last_report_time = self._last_executor_time = self._backlog_end_time = 0.0
        self.worker = PipelineWorker(self._process_queue, self.logger.log_exception)

    def activate(self) -> None:
        self._last_report_time = self._last_executor_time = time.monotonic()
        self.match_publishers()
        self.is_active = True

    def deactivate(self) -> None:
        self.is_active = False
        for subscription in self.subscriptions:
            subscription.close()
        self.worker.run_job(lambda: self._report_timeout("the node is not active"))

    def find_past_depth(self, stamp: int) -> Depth | None:
        """Return the depth of the image at `stamp` nanoseconds, if it is still buffered."""
        return self._depth.find_past_depth(stamp, self._frame_id, self.settings)

    def close(self) -> None:
        if self.is_active:
            self.deactivate()
        self.worker.close()
        self._publishers.close()
        if self._transforms:
            self._transforms.close()

    def apply_settings(self, settings: NodeSettings) -> None:
        """Adopt new settings, or raise and keep the old ones."""
        if not settings.has_same_tracker(self.settings):
            factory = settings.make_tracker_factory()
            self.worker.run_job(lambda: self.pipeline.switch_tracker(factory))
            cv2.setNumThreads(settings.threads)
            self._node.get_logger().info(f"running {settings.tracker} on {self.pipeline.device}")
        self.settings = self.pipeline.settings = settings

    def match_publishers(self) -> None:
        for subscription in self.subscriptions:
            subscription.match_publishers()

    def detect_executor_stall(self) -> None:
        """After a stall of the executor, the images in the DDS queue are of unknown age."""
        now = time.monotonic()
        if now - self._last_executor_time > TIMER_PERIOD + self.settings.max_frame_age:
            self._backlog_end_time = now + TIMER_PERIOD / 2
        self._last_executor_time = now

    def _on_image(self, type_name: str, data: bytes) -> None:
        self.detect_executor_stall()
        self.diagnostics.received += 1
        is_backlog = self._last_executor_time < self._backlog_end_time
        receive_time = 0 if is_backlog else time.monotonic_ns()
        self.worker.enqueue_image(ReceivedMessage(type_name, data, receive_time))

    def _process_queue(self, messages: list[ReceivedMessage], overflow_count: int) -> None:
        """Process the newest image, and buffer the others, since a detection may refer to them."""
        if not self.is_active:
            return
        images = self._decoder.flush() if overflow_count else []
        for type_name, data, receive_time in messages:
            with self._reject_on_error():
                images += self._decoder.add_message(deserialize(data, type_name), receive_time)
        self.diagnostics.dropped += overflow_count + len(images[:-1])
        for skipped in images[:-1]:
            frame = BufferedFrame(skipped.stamp, skipped.load, skipped.byte_count)
            self.pipeline.frame_buffer.add_frame(frame, self.settings.history)
        if images and _compute_age(images[-1]) > self.settings.max_frame_age:
            self.diagnostics.dropped += 1
        elif images:
            with self._reject_on_error():
                self._process_image(images[-1])
                return
        if time.monotonic() - self._last_report_time > self.settings.frame_timeout:
            subscription = self._image_subscription
            cause = f"no usable image on {subscription.name}: {subscription.describe_publishers()}"
            self.logger.log_warning(cause)
            self._report_timeout(cause)

    @contextlib.contextmanager
    def _reject_on_error(self) -> Iterator[None]:
        """Count and log an exception, so that one bad frame never ends the node."""
        try:
            yield
        except Exception as error:
            self.diagnostics.rejected += 1
            if isinstance(error, InputError):
                self.logger.log_warning(f"skipped an image: {error}")
            else:
                self.logger.log_exception(error)

    def _process_image(self, received: LazyImage) -> None:
        frame = self._decode_frame(received)
        detections = self.detections
        if detections and detections is not self._applied_detections and self.pipeline.targets:
            self._applied_detections = detections
            self.pipeline.add_detections(*detections.content)
        report = self.pipeline.process_frame(frame, self._pop_initial_box(frame), self._get_time())
        self._publish_report(report, "")
        node_seconds = _compute_age(received)
        tracker_seconds = self.pipeline.tracking_seconds
        latency = (self._node.get_clock().now().nanoseconds - frame.stamp) / 1e9
        self.diagnostics.timings.append((latency, tracker_seconds, node_seconds - tracker_seconds))
        self.diagnostics.processed += 1
        self._last_report_time = received.receive_time * 1e-9
        self._publishers.publish_debug_image(report, frame.frame_id, frame.image)
        if report.followed and report.followed.note:
            topic = f" on {self._info_subscription.name}" if frame.camera is None else ""
            self.logger.log_warning(f"no pose: {report.followed.note}{topic}")
        if not (frame.stamp and frame.frame_id):
            self.logger.log_warning(
                "the images have no stamp or no frame_id, so Nav2 and TF cannot use the pose"
            )

    def _decode_frame(self, received: LazyImage) -> Frame:
        settings, stamp, frame_id = self.settings, received.stamp, received.frame_id
        image, self._frame_id = received.load(), frame_id
        is_rectified = settings.image_geometry == "rectified" or (
            settings.image_geometry == "auto" and is_rectified_topic(self._image_subscription.name)
        )
        camera = self._camera_info.get_camera(is_rectified)
        depth = functools.partial(
            self._depth.find_depth, stamp, received.receive_time, frame_id, settings
        )
        return Frame(image, stamp, camera, depth, self._lookup_camera_pose(stamp), frame_id)

    def _lookup_camera_pose(self, stamp: int) -> CameraPose | None:
        fixed_frame = self.settings.fixed_frame
        if self._transforms is None:
            self.diagnostics.transform_status = "not used: fixed_frame is empty"
            return None
        pose = self._transforms.buffer.lookup_camera_pose(fixed_frame, self._frame_id, stamp)
        self.diagnostics.transform_status = (
            fixed_frame
            if pose and pose.is_fixed
            else f"not used: no current TF from optical frame {self._frame_id!r} to {fixed_frame!r}"
        )
        return pose

    def _pop_initial_box(self, frame: Frame) -> Box | None:
        box, self.initial_selection.box = self.initial_selection.box, None
        try:
            return validate_box(box, frame.image.shape[1], frame.image.shape[0]) if box else None
        except InputError as error:
            self._node.get_logger().error(f"initial_box is not used: {error}")
            return None

    def _report_timeout(self, cause: str) -> None:
        self._last_report_time = time.monotonic()
        stamp = self._node.get_clock().now().nanoseconds
        self._publish_report(self.pipeline.report_timeout(stamp, self._get_time(), cause), cause)

    def _publish_report(self, report: Report, stale_reason: str) -> None:
        self._publishers.publish_report(report, self._frame_id, self.settings.target_frame)
        self.diagnostics.report, self.diagnostics.stale_reason = report, stale_reason
        logger = self._node.get_logger()
        for target_id, previous, current, cause in report.state_changes:
            logger.info(f"target {target_id}: {previous.name} -> {current.name}: {cause}")
        for target_id in report.expired_ids:
            timeout = self.settings.give_up_after
            logger.warning(f"gave up target {target_id}: not TRACKING for {timeout:g} s")

    def _get_time(self) -> float:
        """Return the seconds that `give_up_after` counts. The wall clock may jump."""
        clock = self._node.get_clock()
        return float(
            clock.now().nanoseconds / 1e9 if clock.ros_time_is_active else time.monotonic()
        )


def _compute_age(image: LazyImage) -> float:
    """Return the seconds since the node received `image`."""
    return (time.monotonic_ns() - image.receive_time) * 1e-9


def _load_video_types() -> list[Any]:
    """Return the video packet types whose message packages are installed."""
    types = []
    for type_name in FFMPEG_PACKET_TYPE, COMPRESSED_VIDEO_TYPE:
        package, _, class_name = type_name.split("/")
        with contextlib.suppress(ImportError, AttributeError):
            types.append(getattr(importlib.import_module(f"{package}.msg"), class_name))
    return types
