"""Subscriptions to `/tf` and `/tf_static` that fill a `TransformBuffer`."""

import functools
from collections.abc import Callable

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.localization.transform_buffer import TransformBuffer
from dsnet_tracker.messages.conversion import deserialize

_PROFILES = {  # as in tf2_ros
    "/tf": QoSProfile(depth=100),
    "/tf_static": QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL),
}


class TransformListener:
    """Listens from its construction until `close`. Any thread may read `buffer`."""

    def __init__(self, node: Node, log_warning: Callable[[str], None]) -> None:
        self.buffer = TransformBuffer()
        self._node, self._log_warning = node, log_warning
        self._subscriptions = [
            node.create_subscription(
                TFMessage, topic, functools.partial(self._on_message, topic), profile, raw=True
            )
            for topic, profile in _PROFILES.items()
        ]

    def close(self) -> None:
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def _on_message(self, topic: str, data: bytes) -> None:
        try:
            self.buffer.add_message(deserialize(data, "tf2_msgs/msg/TFMessage"), topic != "/tf")
        except InputError as error:
            self._log_warning(f"skipped a transform on {topic}: {error}")
