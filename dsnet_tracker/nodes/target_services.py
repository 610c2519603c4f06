"""Target selection: the services, clicks, and `initial_class`."""

import functools
import time
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import Point
from rclpy.node import Node
from rclpy.qos import QoSProfile
from rclpy.serialization import deserialize_message
from vision_msgs.msg import Detection2DArray

from dsnet_tracker.core.errors import DSNetError, InputError
from dsnet_tracker.core.results import Box, State
from dsnet_tracker.messages.reports import to_nanoseconds
from dsnet_tracker.nodes.detection_input import ReceivedDetections
from dsnet_tracker.nodes.frame_processor import FrameProcessor
from dsnet_tracker.nodes.subscriptions import AdaptiveSubscription
from dsnet_tracker.pipeline.segmentation import segment_box_at
from dsnet_tracker.pipeline.selection import Detection, find_detection_at, select_detection
from dsnet_tracker.pipeline.target_files import MAX_LABEL_LENGTH, get_target_path
from dsnet_tracker.srv import DropTarget, FollowTarget, LoadTarget, SaveTarget, SelectTarget

_SERVICE_QOS = QoSProfile(depth=1000)  # the default of 10 drops the rest of a burst unanswered


class TargetServices:
    """Callbacks run in the executor's thread, and submit their work to the pipeline's worker."""

    def __init__(self, node: Node, processor: FrameProcessor) -> None:
        self._node, self._processor, self._pipeline = node, processor, processor.pipeline
        self._initial, self._logger = processor.initial_selection, processor.logger
        self._detections: ReceivedDetections | None = None
        self._detection_subscription = AdaptiveSubscription(
            node, "detections", [Detection2DArray], self._on_detections
        )
        processor.subscriptions += [
            self._detection_subscription,
            AdaptiveSubscription(node, "click", [Point], self._on_click),
        ]
        self._services = [
            node.create_service(
                service_type,
                name,
                functools.partial(self._handle_request, handler),
                qos_profile=_SERVICE_QOS,
            )
            for name, service_type, handler in (
                ("add_target", SelectTarget, self._add_target),
                ("replace_target", SelectTarget, self._replace_target),
                ("drop_target", DropTarget, self._drop_target),
                ("follow_target", FollowTarget, self._follow_target),
                ("save_target", SaveTarget, self._save_target),
                ("load_target", LoadTarget, self._load_target),
            )
        ]

    def close(self) -> None:
        for service in self._services:
            self._node.destroy_service(service)

    def _handle_request(
        self, handler: Callable[[Any], int | None], request: Any, response: Any
    ) -> Any:
        try:
            if not self._processor.is_active:
                raise InputError("the node is not active")
            if handler in (self._add_target, self._load_target):  # without waiting for a frame
                self._pipeline.check_capacity()
            if target_id := self._processor.worker.run_job(lambda: handler(request)):
                response.id = target_id
            response.success = True
        except DSNetError as error:
            response.message = str(error)
        except Exception as error:  # the caller still gets a response
            self._logger.log_exception(error)
            response.message = repr(error)
        return response

    def _on_click(self, _: str, data: bytes) -> None:
        point = deserialize_message(data, Point)
        request = SelectTarget.Request(point=[point.x, point.y])
        response = self._handle_request(self._replace_target, request, SelectTarget.Response())
        if not response.success:
            self._logger.log_warning(f"the click is not used: {response.message}")

    def _on_detections(self, _: str, data: bytes) -> None:
        self._detections = self._processor.detections = ReceivedDetections(data)
        if self._initial.class_id:
            request = SelectTarget.Request(class_id=self._initial.class_id)
            response = self._handle_request(self._replace_target, request, SelectTarget.Response())
            if not response.success:
                self._logger.log_warning(f"waiting for initial_class: {response.message}")

    def _add_target(self, request: Any) -> int:
        if request.id:
            raise InputError("add_target chooses the id itself; use replace_target")
        return self._select_target(request, 0, request.follow)

    def _replace_target(self, request: Any) -> int:
        replaced_id = request.id or self._pipeline.followed_id
        return self._select_target(request, replaced_id, request.follow or not request.id)

    def _follow_target(self, request: Any) -> None:
        self._pipeline.follow_target(request.id)

    def _drop_target(self, request: Any) -> None:
        for target_id in [request.id] if request.id else list(self._pipeline.targets):
            self._pipeline.drop_target(target_id)
        if not request.id:
            self._initial.class_id = ""

    def _save_target(self, request: Any) -> None:
        path = get_target_path(self._processor.settings.target_directory, request.name)
        if not (target_id := request.id or self._pipeline.followed_id):
            raise InputError("no target is followed: give an id")
        try:
            if path.exists() and not request.overwrite:
                raise InputError(f"a target named {request.name!r} exists: set overwrite")
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"cannot use target_directory {path.parent}: {error.strerror}"
            ) from None
        self._pipeline.save_target(target_id, path)
        self._node.get_logger().info(f"target {target_id} is saved as {path}")

    def _load_target(self, request: Any) -> int:
        path = get_target_path(self._processor.settings.target_directory, request.name)
        target_id = self._pipeline.load_target(path, follow=request.follow)
        if request.follow:
            self._initial.class_id = ""
        self._node.get_logger().info(f"target {target_id} is loaded from {path}")
        return target_id

    def _select_target(self, request: Any, replaced_id: int, follow: bool) -> int:
        box = Box(request.box.x, request.box.y, request.box.width, request.box.height)
        if any(box) + bool(request.point) + bool(request.class_id) != 1:
            raise InputError("give exactly one of box, point and class_id")
        if len(request.label) > MAX_LABEL_LENGTH:
            raise InputError(f"the label is longer than {MAX_LABEL_LENGTH} characters")
        stamp, detection = to_nanoseconds(request.stamp), None
        size = (request.height, request.width) if request.height or request.width else None
        detections, detection_stamp = self._get_recent_detections()
        if request.class_id:
            if detections is None:
                raise InputError(f"no recent detections on {self._detection_subscription.name}")
            taken = [
                target.result.box
                for target in self._pipeline.targets.values()
                if target.id != replaced_id and target.result.state is not State.LOST
            ]
            image = self._pipeline.frame_buffer.get_frames_since(detection_stamp)[0].load_image()
            settings = self._processor.settings
            detection = select_detection(
                detections,
                request.class_id,
                (image.shape[1], image.shape[0]),
                settings.selection_policy,
                taken,
                self._processor.find_past_depth(detection_stamp),
            )
        elif request.point:
            if len(request.point) != 2:
                raise InputError("point must be two numbers x, y")
            if detections and stamp in (0, detection_stamp):
                detection = find_detection_at(detections, *request.point)
            if detection is None:
                image = self._pipeline.frame_buffer.get_frames_since(stamp)[0].load_image()
                box = segment_box_at(image, *request.point)
                # The region may be a jacket: with the person's height it would seem far away.
                size = size or (0.0, 0.0)
        label = request.label
        if detection:
            box, stamp = detection.box, detection_stamp
            label = label or detection.class_id[:MAX_LABEL_LENGTH]
        target_id = self._pipeline.select_target(
            box, stamp, replace=replaced_id, follow=follow, label=label, size=size
        )
        self._pipeline.targets[target_id].class_id = detection.class_id if detection else ""
        if follow:
            self._initial.class_id = ""
        text = "target {} starts at ({:.0f}, {:.0f}, {:.0f}, {:.0f})".format(target_id, *box)
        caveat = "; a point gives no outline, so only depth gives its range" * (size == (0, 0))
        self._node.get_logger().info(text + caveat)
        return target_id

    def _get_recent_detections(self) -> tuple[list[Detection] | None, int]:
        received, max_age = self._detections, max(self._processor.settings.history, 0.5)
        if received is None or time.monotonic() - received.receive_time > max_age:
            return None, 0
        return received.content
