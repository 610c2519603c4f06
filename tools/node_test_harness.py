"""A tracker node process, and a client node that publishes its inputs and calls its services."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from diagnostic_msgs.msg import DiagnosticArray
from dsnet_tracker.msg import Box as BoxMessage
from dsnet_tracker.msg import TargetArray
from dsnet_tracker.srv import SelectTarget
from rcl_interfaces.srv import SetParameters
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import LoggingSeverity
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from dsnet_tracker.core.results import Box
from dsnet_tracker.geometry.camera import Camera
from dsnet_tracker.messages import conversion
from dsnet_tracker.messages.reports import to_nanoseconds
from tools.node_process import NodeProcess

T = TypeVar("T")
FRAME_ID = "camera_optical_frame"
WAIT_TIMEOUT = 120.0
"""Seconds until `wait_until` raises. Long, because the first start exports the model."""
_MESSAGE_TYPES = {f"sensor_msgs/msg/{t.__name__}": t for t in (CameraInfo, CompressedImage, Image)}
_namespace_indices = itertools.count(1)


class NodeTestHarness(ExitStack):
    """Context manager, for use inside `private_ros`. Both nodes share a unique namespace."""

    def __init__(self, parameters: Mapping[str, Any], *ros_arguments: str) -> None:
        super().__init__()
        self.namespace = f"/harness{next(_namespace_indices)}"
        arguments = "-r", f"__ns:={self.namespace}", *ros_arguments
        parameters = {"diagnostics_period": 0.2, **parameters}
        self.tracker = self.enter_context(NodeProcess("tracker_node", parameters, *arguments))
        self._processes = [self.tracker]
        self.node = Node("harness", namespace=self.namespace, start_parameter_services=False)
        self.node.get_logger().set_level(LoggingSeverity.ERROR)  # QoS differs until it is adapted
        self.callback(self.node.destroy_node)
        self.reliable = True
        """Reliability of the publishers that are created afterwards."""
        self._publishers: dict[str, Any] = {}
        self._clients: dict[str, Any] = {}
        self._message_received = threading.Condition()
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._spinning = True
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()
        self.callback(self._stop_spinning)

    def __enter__(self) -> "NodeTestHarness":
        try:
            self.targets = self.subscribe("targets", TargetArray, wait=False)
            self._diagnostics = self.subscribe("/diagnostics", DiagnosticArray)
            self.wait_for_diagnostics()  # a reply sent before discovery would be lost
        except BaseException:
            self.close()
            raise
        return self

    @contextmanager
    def run_node(
        self, program: str, parameters: Mapping[str, Any], *ros_arguments: str
    ) -> Iterator[NodeProcess]:
        """Run another node in the namespace. `wait_until` raises if it exits."""
        arguments = "-r", f"__ns:={self.namespace}", *ros_arguments
        with NodeProcess(program, parameters, *arguments) as process:
            self._processes.append(process)
            try:
                yield process
            finally:
                self._processes.remove(process)

    def wait_until(self, condition: Callable[[], T | None], description: str = "the node") -> T:
        """Return the first truthy `condition()`; raise on timeout, or if a node exits."""
        deadline = time.monotonic() + WAIT_TIMEOUT
        with self._message_received:
            while not (value := condition()):
                for process in self._processes:
                    process.check_running()
                if time.monotonic() > deadline:
                    raise TimeoutError(f"timed out waiting for {description}:\n{self.tracker.log}")
                self._message_received.wait(0.02)
        return value

    def subscribe(
        self, topic: str, interface_type: Any, wait: bool = True, max_count: int = 5000
    ) -> deque[Any]:
        """Return a queue of the last `max_count` messages; `wait` waits for a publisher."""
        received: deque[Any] = deque(maxlen=max_count)

        def on_message(message: Any) -> None:
            with self._message_received:
                received.append(message)
                self._message_received.notify_all()

        name = self.node.create_subscription(interface_type, topic, on_message, 100).topic_name
        if wait:
            self.wait_until(lambda: self.node.count_publishers(name), f"a publisher of {topic}")
        return received

    def get_publisher(self, topic: str, interface_type: Any) -> Any:
        """Return the topic's publisher, after the tracker node has subscribed with matching QoS."""
        if topic not in self._publishers:
            policy = ReliabilityPolicy.RELIABLE if self.reliable else ReliabilityPolicy.BEST_EFFORT
            qos = QoSProfile(depth=5, reliability=policy)
            self._publishers[topic] = publisher = self.node.create_publisher(
                interface_type, topic, qos
            )
            self.wait_until(publisher.get_subscription_count, f"a subscriber of {topic}")
            for _ in range(3):  # by then the node has seen the publisher too, and adapted
                self.wait_for_diagnostics()
        return self._publishers[topic]

    def destroy_publishers(self, *topics: str) -> None:
        for topic in self._publishers.keys() & topics:
            self.node.destroy_publisher(self._publishers.pop(topic))
        # The publisher stays in the graph, with its type, until the executor releases it.
        names = [self.node.resolve_topic_name(topic) for topic in topics]
        self.wait_until(
            lambda: not any(map(self.node.count_publishers, names)), "publisher removal"
        )

    def publish(self, topic: str, message: Any) -> None:
        """Publish a message from `messages.conversion`."""
        self.get_publisher(topic, _MESSAGE_TYPES[message.__msgtype__]).publish(
            conversion.serialize(message)
        )

    def publish_frame(
        self, image: Any, stamp: int, camera: Camera | None = None, depth: Any = None
    ) -> None:
        header = conversion.make_header(stamp, FRAME_ID)
        if camera is not None:
            self.publish("camera_info", conversion.make_camera_info_message(camera, header))
        if depth is not None:
            self.publish("depth", conversion.make_image_message(depth, header))
        self.publish("image", conversion.make_image_message(image, header))

    def process_frame(
        self, image: Any, stamp: int, camera: Camera | None = None, depth: Any = None
    ) -> Any:
        """Publish one frame, and return the node's TargetArray for it."""
        self.targets.clear()
        self.publish_frame(image, stamp, camera, depth)
        return self.wait_for_targets(stamp)

    def wait_for_targets(self, stamp: int) -> Any:
        def find_message() -> Any:
            return next((m for m in self.targets if to_nanoseconds(m.header.stamp) == stamp), None)

        return self.wait_until(find_message, f"the targets at {stamp}")

    def call_service(self, service: str, interface_type: Any, **fields: Any) -> Any:
        if service not in self._clients:
            self._clients[service] = self.node.create_client(interface_type, service)
        self.wait_until(self._clients[service].service_is_ready, f"the service {service}")
        future = self._clients[service].call_async(interface_type.Request(**fields))
        self.wait_until(future.done, f"an answer from {service}")
        return future.result()

    def select_target(self, service: str, box: Box | None = None, **fields: Any) -> Any:
        x, y, width, height = map(float, box or (0, 0, 0, 0))
        box_message = BoxMessage(x=x, y=y, width=width, height=height)
        return self.call_service(service, SelectTarget, box=box_message, **fields)

    def set_parameter(self, name: str, value: Any) -> Any:
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call_service(
            "tracker/set_parameters", SetParameters, parameters=parameters
        ).results[0]

    def pop_diagnostics(self) -> list[dict[str, Any]]:
        """Return the diagnostics since the last call, each with its `level` and `message`."""
        arrays = [self._diagnostics.popleft() for _ in range(len(self._diagnostics))]
        return [
            {pair.key: pair.value for pair in status.values}
            | {"level": status.level, "message": status.message}
            for array in arrays
            for status in array.status
            if status.name.startswith(f"{self.namespace[1:]}/")
        ]

    def wait_for_diagnostics(self) -> dict[str, Any]:
        self.pop_diagnostics()
        return self.wait_until(self.pop_diagnostics, "diagnostics")[-1]

    def _spin(self) -> None:
        while self._spinning:
            self._executor.spin_once()

    def _stop_spinning(self) -> None:
        self._spinning = False
        self._executor.shutdown()
        self._thread.join()
