"""A subscription that matches the type and the QoS of its publishers."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.serialization import serialize_message

from dsnet_tracker.core.errors import SettingsError
from dsnet_tracker.io.message_definitions import COMPRESSED_VIDEO_TYPE, FFMPEG_PACKET_TYPE

_FIXED_POLICIES = QoSOverridingOptions([QoSPolicyKind.HISTORY, QoSPolicyKind.DEPTH])
_VIDEO_TYPES = FFMPEG_PACKET_TYPE, COMPRESSED_VIDEO_TYPE
_AUTOMATIC = "best_available"
# Lyrical's rmw_fastrtps delivers no message with a byte array to a raw subscription (fixed by its
# pull request 881, which 9.4.9 lacks). Distribution names are in alphabetical order.
_USE_RAW = os.environ.get("ROS_DISTRO", "") < "lyrical"


class AdaptiveSubscription:
    """Takes the publishers' type and reliability, and passes on (type name, serialized message).

    A best-effort reader loses large images, and a reliable one does not match a best-effort
    camera. Humble has no best_available policy, and later distributions resolve it only once.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        types: Sequence[Any],
        callback: Callable[[str, bytes], None],
        latched: bool = False,
    ) -> None:
        """`latched` also requests a message that was published once, before the node started."""
        self._node, self._topic, self._callback, self._latched = node, topic, callback, latched
        self._types = {f"{t.__module__.split('.')[0]}/msg/{t.__name__}": t for t in types}
        self.name: str = node.resolve_topic_name(topic)
        self._reliability = self._read_override("reliability", ["reliable", "best_effort"])
        self._durability = self._read_override("durability", ["volatile", "transient_local"])
        self._subscription: Any = None
        self._configuration = next(iter(self._types)), "reliable", "volatile"
        self.publishers: list[Any] = []

    def match_publishers(self) -> None:
        """Subscribe, or resubscribe if the publishers have changed."""
        self.publishers = self._node.get_publishers_info_by_topic(self.name)
        type_name, reliability, durability = self._configuration
        if endpoints := [info for info in self.publishers if info.topic_type in self._types]:
            if all(info.topic_type != type_name for info in endpoints):
                type_name = endpoints[0].topic_type
            profiles = [info.qos_profile for info in endpoints]
            reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in profiles)
            is_latched = all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in profiles)
            reliability = "reliable" if reliable else "best_effort"
            durability = "transient_local" if is_latched and self._latched else "volatile"
        configuration = type_name, self._reliability or reliability, self._durability or durability
        if self._subscription is not None and configuration == self._configuration:
            return
        self.close()
        self._configuration = configuration
        qos = QoSProfile(
            depth=30 if type_name in _VIDEO_TYPES else 5,  # a lost packet corrupts later frames
            reliability=ReliabilityPolicy[configuration[1].upper()],
            durability=DurabilityPolicy[configuration[2].upper()],
        )
        # A raw subscription neither deserializes a skipped frame nor copies a used one.
        self._subscription = self._node.create_subscription(
            self._types[type_name],
            self._topic,
            lambda data: self._callback(type_name, data if _USE_RAW else serialize_message(data)),
            qos,
            raw=_USE_RAW,
            qos_overriding_options=_FIXED_POLICIES,
        )

    def close(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None

    def describe_publishers(self) -> str:
        """Return what the ROS graph says about why no message arrives."""
        type_names = sorted({info.topic_type for info in self.publishers})
        if not type_names:
            return "nothing publishes it"
        if self._configuration[0] not in type_names:
            if type_names[0] in _VIDEO_TYPES and type_names[0] not in self._types:
                return f"its type {type_names[0]} is not installed: install its message package"
            return f"its type is {type_names[0]}, not {' or '.join(self._types)}"
        return f"it has a publisher, and is read as {self._configuration[1]}"

    def _read_override(self, policy: str, choices: list[str]) -> str:
        """Return the QoS override parameter of `policy`, or "" to match the publisher."""
        name = f"qos_overrides.{self.name}.subscription.{policy}"
        if not self._node.has_parameter(name):
            text = f"{', '.join(choices)}, or {_AUTOMATIC} to match the publisher"
            descriptor = ParameterDescriptor(description=text, read_only=True, dynamic_typing=True)
            self._node.declare_parameter(name, _AUTOMATIC, descriptor)
        value = self._node.get_parameter(name).value
        if value not in [*choices, _AUTOMATIC]:
            raise SettingsError(
                f"parameter '{name}' cannot be {value!r}: use {' or '.join(choices)}"
            )
        return "" if value == _AUTOMATIC else str(value)
