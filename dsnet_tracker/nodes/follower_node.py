"""The follower node: target poses and obstacle sensors in, velocity commands out."""

import os
import sys
import time
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped
from pydantic import Field
from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, LaserScan
from std_srvs.srv import SetBool

from dsnet_tracker.control.follow_controller import FollowController, FollowState, VelocityCommand
from dsnet_tracker.control.obstacles import measure_depth_clearance, measure_scan_clearance
from dsnet_tracker.control.settings import ControlSettings
from dsnet_tracker.core.errors import InputError
from dsnet_tracker.geometry.camera import is_rectified_topic
from dsnet_tracker.geometry.transforms import Transform, load_rotation_class
from dsnet_tracker.io.encodings import decode_depth
from dsnet_tracker.localization.transform_buffer import TransformUnavailableError, is_body_frame
from dsnet_tracker.messages.conversion import deserialize
from dsnet_tracker.messages.reports import to_nanoseconds
from dsnet_tracker.nodes.parameters import ParameterManager
from dsnet_tracker.nodes.runner import ThrottledLogger, create_steady_timer, run_node
from dsnet_tracker.nodes.sensor_inputs import CameraInfoInput
from dsnet_tracker.nodes.subscriptions import AdaptiveSubscription
from dsnet_tracker.nodes.transform_listener import TransformListener

CONTROL_PERIOD = 1 / 30
"""Seconds between commands."""
_STOP_COMMAND_COUNT = 3  # zero commands after disabling, in case a best-effort one is lost
_DEFAULT_CAMERA_MOUNT = Transform(
    np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]]), np.array([0, 0, 0.2])
)
"""Without TF: level and facing forward, and so low that the floor is never an obstacle."""


class FollowerSettings(ControlSettings):
    base_frame: str = "base_link"
    """The robot's frame: x forward, z up."""
    depth_unit: float = Field(0.0, ge=0)
    """Metres per stored depth value. 0: REP 118's millimetres (16UC1) or metres (32FC1)."""
    cmd_vel_type: Literal["auto", "twist", "twist_stamped"] = "auto"
    """auto: TwistStamped from Kilted on and Twist before, as in Nav2."""


class FollowerNode(Node):
    """Publishes nothing until `~/enable` is called, so that it can share `cmd_vel` with teleop."""

    def __init__(self) -> None:
        super().__init__("follower")
        self._parameter_manager = ParameterManager(
            self, FollowerSettings, ["cmd_vel_type"], self._apply_settings
        )
        self._controller = FollowController(self._settings)
        self._log_warning = ThrottledLogger(self).log_warning
        self._is_enabled, self._remaining_stop_commands = False, 0
        self._command = VelocityCommand(0.0, 0.0, FollowState.WAITING, "no pose")
        self._last_stamps: dict[str, int] = {}
        self._transforms = TransformListener(self, self._log_warning).buffer
        self._connected_frames = set[str]()
        load_rotation_class()  # its import would delay the first commands
        self._camera_info = CameraInfoInput(self._log_warning)
        self._subscriptions_by_topic = {
            "camera_info": AdaptiveSubscription(
                self, "camera_info", [CameraInfo], self._camera_info.add_message, latched=True
            ),
            "target/pose": self._subscribe("target/pose", [PoseStamped], self._on_pose),
            "depth": self._subscribe("depth", [Image, CompressedImage], self._on_depth),
            "scan": self._subscribe("scan", [LaserScan], self._on_scan),
        }
        self._is_stamped = self._settings.cmd_vel_type == "twist_stamped" or (
            self._settings.cmd_vel_type == "auto"
            and os.environ.get("ROS_DISTRO", "kilted") >= "kilted"
        )
        self._publisher = self.create_publisher(
            TwistStamped if self._is_stamped else Twist, "cmd_vel", 1
        )
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.create_service(SetBool, "~/enable", self._on_enable)
        if self.get_parameter("use_sim_time").value:
            self.create_timer(CONTROL_PERIOD, self._publish_command)
        else:
            create_steady_timer(self, CONTROL_PERIOD, self._publish_command)
        create_steady_timer(self, 0.2, self._match_publishers)
        create_steady_timer(self, 1.0, self._publish_diagnostics)
        service_name = self.resolve_service_name("~/enable")
        self.get_logger().info(f"disabled until {service_name} is called with data: true")

    def destroy_node(self) -> None:
        if self._is_enabled or self._remaining_stop_commands:
            self._publish_velocity(0.0, 0.0)
            self._publisher.wait_for_all_acked(Duration(seconds=0.5))
        super().destroy_node()

    @property
    def _settings(self) -> FollowerSettings:
        return self._parameter_manager.settings

    def _apply_settings(self, settings: FollowerSettings) -> None:
        self._controller.settings = settings

    def _get_time(self) -> float:
        """Return seconds for timeouts. The system clock may jump, so it is not used."""
        clock = self.get_clock()
        return float(
            clock.now().nanoseconds / 1e9 if clock.ros_time_is_active else time.monotonic()
        )

    def _subscribe(
        self, topic: str, types: list[Any], on_message: Callable[[Any, float], None]
    ) -> AdaptiveSubscription:
        """Subscribe `on_message(message, age in seconds)`, for new stamps while enabled."""

        def on_data(type_name: str, data: bytes) -> None:
            if topic != "target/pose":
                self._controller.require_sensor(topic)
            if not self._is_enabled:
                return
            try:
                message = deserialize(data, type_name)
                stamp = to_nanoseconds(message.header.stamp)
                if stamp != self._last_stamps.get(topic):
                    self._last_stamps[topic] = stamp
                    on_message(message, (self.get_clock().now().nanoseconds - stamp) / 1e9)
            except InputError as error:
                self._log_warning(f"ignored a message on {topic}: {error}")

        return AdaptiveSubscription(self, topic, types, on_data)

    def _match_publishers(self) -> None:
        for subscription in self._subscriptions_by_topic.values():
            subscription.match_publishers()

    def _on_enable(self, request: Any, response: Any) -> Any:
        if self._is_enabled and not request.data:
            self._remaining_stop_commands = _STOP_COMMAND_COUNT
            self._controller.stop()
            self._publish_velocity(0.0, 0.0)
        self._is_enabled = request.data
        response.success, response.message = True, "enabled" if request.data else "disabled"
        self.get_logger().info(response.message)
        return response

    def _on_pose(self, message: Any, age: float) -> None:
        mount = self._lookup_camera_mount(message.header)
        position = message.pose.position
        x, y, _ = mount.transform_points([position.x, position.y, position.z]).tolist()
        self._controller.update_target(x, y, age, self._get_time())

    def _on_depth(self, message: Any, age: float) -> None:
        topic_name = self._subscriptions_by_topic["depth"].name
        camera = self._camera_info.get_camera(is_rectified_topic(topic_name))
        if camera is None:
            raise InputError("there is no usable CameraInfo for it")
        mount = self._lookup_camera_mount(message.header)
        depth = decode_depth(message, self._settings.depth_unit)
        clearance = measure_depth_clearance(depth, camera, mount, self._settings)
        self._controller.update_clearance("depth", clearance, self._get_time(), age)

    def _on_scan(self, message: Any, age: float) -> None:
        mount = self._lookup_mount(message.header)
        clearance = measure_scan_clearance(message, mount, self._settings)
        self._controller.update_clearance("scan", clearance, self._get_time(), age)

    def _lookup_camera_mount(self, header: Any) -> Transform:
        mount = self._lookup_mount(header) or _DEFAULT_CAMERA_MOUNT
        if header.frame_id != self._settings.base_frame and is_body_frame(header.frame_id, mount):
            raise InputError(
                f"frame {header.frame_id!r} has z up; expected an optical frame, with z forward"
            )
        return mount

    def _lookup_mount(self, header: Any) -> Transform | None:
        """Return the pose of the header's frame in `base_frame`; None if TF has never had it."""
        try:
            mount = self._transforms.lookup_transform(
                self._settings.base_frame, header.frame_id, to_nanoseconds(header.stamp)
            )
        except TransformUnavailableError as error:
            if header.frame_id in self._connected_frames:
                raise
            self._log_warning(f"using the default sensor mount: {error}")
            return None
        self._connected_frames.add(header.frame_id)
        return mount

    def _publish_command(self) -> None:
        if self._is_enabled:
            self._command = self._controller.compute_command(self._get_time())
            self._publish_velocity(self._command.linear, self._command.angular)
            if self._command.state in (FollowState.BLOCKED, FollowState.WAITING):
                self._log_warning(f"stopped: {self._command.reason}")
        elif self._remaining_stop_commands:
            self._remaining_stop_commands -= 1
            self._publish_velocity(0.0, 0.0)

    def _publish_velocity(self, linear: float, angular: float) -> None:
        message = TwistStamped()
        message.header.stamp = self.get_clock().now().to_msg()
        message.header.frame_id = self._settings.base_frame
        message.twist.linear.x, message.twist.angular.z = float(linear), float(angular)
        self._publisher.publish(message if self._is_stamped else message.twist)

    def _publish_diagnostics(self) -> None:
        subscribers = self.get_subscriptions_info_by_topic(self._publisher.topic_name)
        for type_name in {subscriber.topic_type for subscriber in subscribers}:
            if type_name.endswith("Stamped") != self._is_stamped:
                self._log_warning(f"a subscriber of cmd_vel expects {type_name}: set cmd_vel_type")
        state = self._command.state.value if self._is_enabled else "disabled"
        reason = self._command.reason if self._is_enabled else ""
        status = DiagnosticStatus(
            name=f"{self.get_fully_qualified_name()[1:]}: following",
            level=DiagnosticStatus.WARN if reason else DiagnosticStatus.OK,
            message=reason or state,
            values=[KeyValue(key="state", value=state)],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(message)


def main() -> int:
    return run_node(FollowerNode)


if __name__ == "__main__":
    sys.exit(main())
