"""The simulator node: a robot with a camera and a person detector, in lockstep with the others."""

import functools
import itertools
import json
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from geometry_msgs.msg import TwistStamped
from pydantic import Field
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, Image
from std_srvs.srv import SetBool
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray

from dsnet_tracker.control.settings import ControlSettings
from dsnet_tracker.core.results import Box
from dsnet_tracker.geometry.transforms import load_rotation_class
from dsnet_tracker.io.encodings import decode_image
from dsnet_tracker.io.video_writer import open_video_writer
from dsnet_tracker.messages import conversion
from dsnet_tracker.messages.reports import to_nanoseconds
from dsnet_tracker.msg import TargetArray
from dsnet_tracker.nodes.detection_messages import make_detections_message
from dsnet_tracker.nodes.parameters import ParameterManager
from dsnet_tracker.nodes.runner import NodeFinished, create_steady_timer, run_node
from dsnet_tracker.pipeline.selection import Detection
from dsnet_tracker.simulation.follow_metrics import FollowScorer
from dsnet_tracker.simulation.follow_simulation import FollowSimulation, SimulationSettings
from dsnet_tracker.simulation.map_view import MapView
from dsnet_tracker.simulation.odometry import compute_camera_pose

FRAME_ID = "camera_optical_frame"
COMMAND_TOPIC = "simulated_cmd_vel"
"""Not `cmd_vel`, so that the simulator never enables a follower that drives a real base."""
_RESPONSE_TIMEOUT = 2.0  # wall-clock seconds, after which the simulation goes on without a node
_LOG_PERIOD = 2.0  # simulated seconds


class SimulatorSettings(SimulationSettings):
    distance: float = Field(ControlSettings().distance, gt=0)
    """The follower's setting in metres, for the score."""
    real_time_factor: float = Field(1.0, gt=0)
    """The most simulated seconds per second."""
    video: str = ""
    """A video of the camera's view and a map. An existing file is kept. Empty: none."""


class SimulatorNode(Node):
    """Publishes a frame, waits for the tracker, advances `/clock`, and waits for the follower."""

    def __init__(self) -> None:
        super().__init__("simulator")
        self._settings = settings = ParameterManager(
            self, SimulatorSettings, SimulatorSettings.model_fields
        ).settings
        self._simulation = FollowSimulation(settings)
        self._scorer = FollowScorer(self._simulation, settings.distance)
        self._map_view, self._exit_stack = MapView(self._simulation), ExitStack()
        FollowSimulation(settings).render_frame()  # paints the textures before the clock starts
        load_rotation_class()
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._outputs = {
            "/clock": self.create_publisher(Clock, "/clock", 5),
            "/tf": self.create_publisher(TFMessage, "/tf", 100),
            "/tf_static": self.create_publisher(TFMessage, "/tf_static", latched),
            "camera_info": self.create_publisher(CameraInfo, "camera_info", 5),
            "depth": self.create_publisher(Image, "depth", 5),
            "image": self.create_publisher(Image, "image", 5),
            "detections": self.create_publisher(Detection2DArray, "detections", 5),
        }
        input_types = {COMMAND_TOPIC: TwistStamped, "targets": TargetArray}
        if settings.video:
            input_types["debug_image"] = Image
            self._video_path = find_unused_path(Path(settings.video))
            self._write_video_frame = self._exit_stack.enter_context(
                open_video_writer(self._video_path, settings.rate)
            )
        for topic, message_type in input_types.items():
            self.create_subscription(
                message_type, topic, functools.partial(self._on_response, topic), 5
            )
        self._responses: dict[str, Any] = {}
        self._responsive_topics = set(input_types)
        self._awaited_topics = set[str]()
        self._enable_client = self.create_client(SetBool, "follower/enable")
        self._next_step = self._start_when_connected
        self._earliest_step_time = self._request_time = self._frame_time = 0.0
        create_steady_timer(self, 0.01, self._step_if_ready)

    def destroy_node(self) -> None:
        self._exit_stack.close()
        super().destroy_node()

    @property
    def _stamp(self) -> int:
        return self._simulation.get_stamp(self._simulation.frame_index)

    def _on_response(self, topic: str, message: Any) -> None:
        self._responsive_topics.add(topic)
        if topic == COMMAND_TOPIC:
            self._simulation.robot.set_command(message.twist.linear.x, message.twist.angular.z)
        if to_nanoseconds(message.header.stamp) == self._stamp:
            self._responses[topic] = message
            self._step_if_ready()

    def _step_if_ready(self) -> None:
        now = time.monotonic()
        missing = (self._awaited_topics & self._responsive_topics) - self._responses.keys()
        if now >= (self._request_time + _RESPONSE_TIMEOUT if missing else self._earliest_step_time):
            self._responsive_topics -= missing
            self._next_step()
            self._request_time = time.monotonic()

    def _start_when_connected(self) -> None:
        self._publish_clock()
        topics = [self.resolve_topic_name(topic) for topic in self._responsive_topics]
        if (
            all(map(self.count_publishers, topics))
            and self._outputs["image"].get_subscription_count()
            and self._enable_client.service_is_ready()
        ):
            self._enable_client.call_async(SetBool.Request(data=True))
            self._next_step, self._earliest_step_time = self._publish_frame, time.monotonic() + 1
        else:
            self.get_logger().info("waiting for the tracker and the follower", once=True)

    def _publish_frame(self) -> None:
        simulation, self._frame_time = self._simulation, time.monotonic()
        self._frame = frame = simulation.render_frame()
        header = conversion.make_header(self._stamp, FRAME_ID)
        camera_pose = compute_camera_pose(simulation.robot.pose)
        messages = conversion.make_scene_tf_messages(self._stamp, FRAME_ID, camera_pose)
        if simulation.frame_index:
            del messages["/tf_static"]
        camera = simulation.scene.camera
        messages["camera_info"] = conversion.make_camera_info_message(camera, header)
        if self._settings.depth:
            messages["depth"] = conversion.make_image_message(frame.depth, header)
        messages["image"] = conversion.make_image_message(frame.image, header)
        for topic, message in messages.items():
            self._outputs[topic].publish(conversion.serialize(message))
        if detected := simulation.pop_detections():
            stamp, boxes = detected
            detections = (Detection(box, "person", 0.9) for box in boxes)
            self._outputs["detections"].publish(
                make_detections_message(detections, stamp, FRAME_ID)
            )
        self._awaited_topics, self._next_step = {"targets", "debug_image"}, self._advance_clock

    def _advance_clock(self) -> None:
        self._record_frame()
        self._responses.clear()
        self._simulation.advance()
        if self._simulation.is_finished:
            metrics = self._scorer.compute_metrics()._asdict()
            self.get_logger().info(f"result: {json.dumps(metrics)}")
            if self._settings.video:
                self.get_logger().info(f"video: {self._video_path}")
            raise NodeFinished
        self._publish_clock()
        is_in_lockstep = self._responsive_topics >= {"targets", COMMAND_TOPIC}
        factor = min(self._settings.real_time_factor, float("inf") if is_in_lockstep else 1.0)
        self._earliest_step_time = self._frame_time + 1 / (self._settings.rate * factor)
        self._awaited_topics, self._next_step = {COMMAND_TOPIC}, self._publish_frame

    def _publish_clock(self) -> None:
        message = Clock()
        message.clock.sec, message.clock.nanosec = divmod(self._stamp, 10**9)
        self._outputs["/clock"].publish(message)

    def _record_frame(self) -> None:
        simulation, located_box = self._simulation, None
        if targets := self._responses.get("targets"):
            for target in targets.targets:
                if target.id == targets.followed_id and target.has_pose:
                    box = target.box
                    located_box = Box(box.x, box.y, box.width, box.height)
        self._scorer.add_frame(self._frame, located_box)
        if self._settings.video:
            annotated = self._responses.get("debug_image")
            image = decode_image(annotated) if annotated else self._frame.image
            self._write_video_frame(self._map_view.draw_beside(image))
        if simulation.frame_index % round(_LOG_PERIOD * self._settings.rate) == 0:
            target_position = simulation.course.get_target_position(simulation.time)
            distance = abs(target_position - complex(*simulation.robot.pose[:2]))
            self.get_logger().info(
                f"{simulation.time:5.1f} s: distance {distance:.2f} m, "
                f"speed {simulation.robot.linear:.2f} m/s{'' if located_box else ', no pose'}"
            )


def find_unused_path(path: Path) -> Path:
    """Return `path`, or else the first of NAME-2, NAME-3, … that does not exist."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(option for option in itertools.chain([path], numbered) if not option.exists())


def main() -> int:
    return run_node(SimulatorNode)


if __name__ == "__main__":
    sys.exit(main())
