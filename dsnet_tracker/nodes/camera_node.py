"""A camera node for demos and tests: the built-in scene, a video, a directory or a device."""

import itertools
import math
import sys
from collections.abc import Iterator
from typing import NamedTuple

from geometry_msgs.msg import PointStamped
from pydantic import Field
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage

from dsnet_tracker.core.results import Image as Pixels
from dsnet_tracker.core.settings import Settings
from dsnet_tracker.geometry.camera import Camera
from dsnet_tracker.geometry.transforms import CameraPose
from dsnet_tracker.io.video import DEFAULT_FRAME_RATE, Video, open_video
from dsnet_tracker.messages import conversion
from dsnet_tracker.nodes.parameters import ParameterManager
from dsnet_tracker.nodes.runner import NodeFinished, create_steady_timer, run_node
from dsnet_tracker.simulation.odometry import compute_camera_pose, compute_demo_viewpoint
from dsnet_tracker.simulation.scene import RenderedFrame, Scene, demo_things

PUBLISHED_TOPICS = {
    "camera_info": CameraInfo,
    "depth": Image,
    "true_position": PointStamped,
    "image": Image,
}


class CameraSettings(Settings):
    source: str = Field("scene", coerce_numbers_to_str=True)
    """scene, a video file, an image directory, or a camera's index or device file."""
    rate: float = Field(0.0, ge=0, le=1000)
    """Frames a second. 0: the source's own."""
    loop: bool = False
    """Start a video again at its end, where the node otherwise exits."""
    width: int = Field(640, ge=64, le=4096)
    """Width of the scene in pixels."""
    height: int = Field(480, ge=64, le=4096)
    """Height of the scene in pixels."""
    moving_camera: bool = False
    """Drive and pan the scene's camera, and publish its odometry on /tf and /tf_static."""
    field_of_view: float = Field(0.0, ge=0, lt=180)
    """Degrees from side to side, for a source other than the scene. 0: publish no CameraInfo."""
    frame_id: str = "camera_optical_frame"
    """The frame in the headers."""
    wait_for: str = "tracker"
    """Hold a recording's first frame until the node of this name subscribes. Empty: do not wait."""


class _SourceFrame(NamedTuple):
    image: Pixels
    camera: Camera | None
    rendered: RenderedFrame | None = None
    camera_pose: CameraPose | None = None


class CameraNode(Node):
    def __init__(self) -> None:
        super().__init__("camera")
        self._settings = settings = ParameterManager(
            self, CameraSettings, CameraSettings.model_fields
        ).settings
        self._topic_publishers = {
            name: self.create_publisher(message_type, name, 5)
            for name, message_type in PUBLISHED_TOPICS.items()
        }
        self._awaited_node = settings.wait_for
        self._has_sent_static_tf = False
        self._frames: Iterator[_SourceFrame]
        if settings.source == "scene":
            rate = settings.rate or DEFAULT_FRAME_RATE
            self._frames = self._render_frames(rate)
            if settings.moving_camera:
                latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
                self._topic_publishers["/tf_static"] = self.create_publisher(
                    TFMessage, "/tf_static", latched
                )
                self._topic_publishers["/tf"] = self.create_publisher(TFMessage, "/tf", 100)
        else:
            video = open_video(settings.source)
            rate = settings.rate or video.frame_rate
            self._frames = self._read_frames(video)
            if video.frame_count is None:  # a live camera's buffer would go stale
                self._awaited_node = ""
        create_steady_timer(self, 1 / rate, self._publish_frame)

    def _render_frames(self, rate: float) -> Iterator[_SourceFrame]:
        scene = Scene(self._settings.width, self._settings.height)
        for index in itertools.count():
            seconds = index / rate
            viewpoint = compute_demo_viewpoint(seconds) if self._settings.moving_camera else None
            rendered = scene.render(demo_things(seconds), viewpoint)
            camera_pose = compute_camera_pose(viewpoint) if viewpoint else None
            yield _SourceFrame(rendered.image, scene.camera, rendered, camera_pose)

    def _read_frames(self, video: Video) -> Iterator[_SourceFrame]:
        half_fov_tangent = math.tan(math.radians(self._settings.field_of_view) / 2)
        while True:
            for image in video.images:
                height, width = image.shape[:2]
                focal, center = (
                    width / 2 / (half_fov_tangent or 1),
                    ((width - 1) / 2, (height - 1) / 2),
                )
                camera = (
                    Camera((width, height), (focal, focal), center) if half_fov_tangent else None
                )
                yield _SourceFrame(image, camera)
            if not self._settings.loop:
                return
            video = open_video(self._settings.source)

    def _publish_frame(self) -> None:
        if self._awaited_node:
            subscribers = self.get_subscriptions_info_by_topic(self.resolve_topic_name("image"))
            if all(subscriber.node_name != self._awaited_node for subscriber in subscribers):
                self.get_logger().info(f"waiting for the node '{self._awaited_node}'", once=True)
                return
            self._awaited_node = ""
        if (frame := next(self._frames, None)) is None:
            self.get_logger().info(f"{self._settings.source} has ended")
            raise NodeFinished
        image, camera, rendered, camera_pose = frame
        stamp, frame_id = self.get_clock().now().nanoseconds, self._settings.frame_id
        header = conversion.make_header(stamp, frame_id)
        if camera_pose:
            messages = conversion.make_scene_tf_messages(stamp, frame_id, camera_pose)
            if not self._has_sent_static_tf:
                self._topic_publishers["/tf_static"].publish(
                    conversion.serialize(messages["/tf_static"])
                )
                self._has_sent_static_tf = True
            self._publish_if_subscribed("/tf", messages["/tf"])
        if camera:
            self._publish_if_subscribed(
                "camera_info", conversion.make_camera_info_message(camera, header)
            )
        if rendered:
            self._publish_if_subscribed(
                "depth", conversion.make_image_message(rendered.depth, header)
            )
        if rendered and rendered.position:
            point = conversion.make_message("geometry_msgs/msg/Point", *rendered.position)
            self._publish_if_subscribed(
                "true_position",
                conversion.make_message("geometry_msgs/msg/PointStamped", header, point),
            )
        self._publish_if_subscribed("image", conversion.make_image_message(image, header))

    def _publish_if_subscribed(self, topic: str, message: object) -> None:
        if self._topic_publishers[topic].get_subscription_count():
            self._topic_publishers[topic].publish(conversion.serialize(message))


def main() -> int:
    return run_node(CameraNode)


if __name__ == "__main__":
    sys.exit(main())
