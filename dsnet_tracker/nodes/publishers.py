"""The tracker node's output topics. A message is built only if its topic has a subscriber."""

from collections.abc import Iterator
from typing import Any

from geometry_msgs.msg import Pose, PoseStamped, PoseWithCovarianceStamped, TransformStamped
from nav_msgs.msg import Odometry
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Float32, Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose
from visualization_msgs.msg import Marker, MarkerArray

from dsnet_tracker.core.results import Image, State
from dsnet_tracker.localization.estimates import Estimate
from dsnet_tracker.messages import conversion
from dsnet_tracker.messages.reports import Report
from dsnet_tracker.msg import TargetArray
from dsnet_tracker.pipeline.annotation import draw_report

PUBLISHED_TOPICS = {
    "targets": (TargetArray, 10),
    "target/pose": (PoseStamped, 1),
    "target/confidence": (Float32, 10),
    "target/odometry": (Odometry, 10),
    "target/last_seen": (
        PoseStamped,
        QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL),
    ),
    "target/prediction": (PoseWithCovarianceStamped, 10),
    "/tf": (TFMessage, 100),
    "target/detections": (Detection2DArray, 10),
    "markers": (MarkerArray, 10),
    "debug_image": (ImageMessage, 2),
}
"""Topic: type, and QoS or queue depth. All are reliable, which matches every subscriber."""
_MARKER_LIFETIME = Duration(seconds=0.5).to_msg()  # so that markers expire if the node exits


class OutputPublishers:
    def __init__(self, node: Node, listens_to_tf: bool) -> None:
        """`listens_to_tf` says that one subscriber of `/tf` is this node itself."""
        self._node, self._own_subscription_counts = node, {"/tf": int(listens_to_tf)}
        overrides = QoSOverridingOptions.with_default_policies()
        self._publishers = {
            topic: node.create_publisher(message_type, topic, qos, qos_overriding_options=overrides)
            for topic, (message_type, qos) in PUBLISHED_TOPICS.items()
        }
        self._default_frame = f"{node.get_namespace()}/target".lstrip("/")
        self._marker_ids: set[int] = set()

    def publish_report(self, report: Report, frame_id: str, target_frame: str) -> None:
        """Publish `report` in the optical frame `frame_id`. `target_frame` names the TF frames."""
        topics = {"target/last_seen"} | {  # a later subscriber receives the last one
            topic
            for topic, publisher in self._publishers.items()
            if publisher.get_subscription_count() > self._own_subscription_counts.get(topic, 0)
        }
        for topic, message in conversion.make_output_messages(report, frame_id, topics).items():
            self._publishers[topic].publish(conversion.serialize(message))
        if topics.isdisjoint(["/tf", "target/detections", "markers"]):
            return
        header = Header(frame_id=frame_id)
        header.stamp.sec, header.stamp.nanosec = divmod(report.stamp, 10**9)
        if "/tf" in topics and frame_id:
            child_frame = target_frame or self._default_frame
            if transforms := list(_make_transforms(report, header, child_frame)):
                self._publishers["/tf"].publish(TFMessage(transforms=transforms))
        if "target/detections" in topics:
            detections = list(_make_detections(report, header))
            message = Detection2DArray(header=header, detections=detections)
            self._publishers["target/detections"].publish(message)
        if "markers" in topics and (markers := list(self._make_markers(report, header))):
            self._publishers["markers"].publish(MarkerArray(markers=markers))

    def publish_debug_image(self, report: Report, frame_id: str, image: Image) -> None:
        if self._publishers["debug_image"].get_subscription_count():
            header = conversion.make_header(report.stamp, frame_id)
            message = conversion.make_image_message(draw_report(image, report), header)
            self._publishers["debug_image"].publish(conversion.serialize(message))

    def close(self) -> None:
        for publisher in self._publishers.values():
            self._node.destroy_publisher(publisher)

    def _make_markers(self, report: Report, header: Header) -> Iterator[Marker]:
        previous_ids = self._marker_ids
        self._marker_ids = {target.id for target in report.targets if target.location}
        for removed_id in previous_ids - self._marker_ids:
            for namespace in "targets", "labels":
                yield Marker(header=header, ns=namespace, id=removed_id, action=Marker.DELETE)
        for target in report.targets:
            if target.location is None:
                continue
            estimate = target.location.relative
            common = {"header": header, "id": target.id, "lifetime": _MARKER_LIFETIME}
            sphere = Marker(ns="targets", type=Marker.SPHERE, pose=_make_pose(estimate), **common)
            sphere.scale.x = sphere.scale.y = sphere.scale.z = 0.25
            sphere.color.g, sphere.color.a = 0.8, 0.9
            sphere.color.b = 0.0 if target.id == report.followed_id else 1.0
            text = Marker(ns="labels", type=Marker.TEXT_VIEW_FACING, **common)
            text.text = f"{target.id} {target.label}".strip()
            text.pose = _make_pose(
                estimate._replace(position=estimate.position + 0.3 * estimate.up)
            )
            text.scale.z, text.color = 0.2, sphere.color
            yield from (sphere, text)


def _make_pose(estimate: Estimate) -> Any:
    pose = Pose()
    _assign_pose(estimate, pose.position, pose.orientation)
    return pose


def _assign_pose(estimate: Estimate, position: Any, rotation: Any) -> None:
    position.x, position.y, position.z = estimate.position.tolist()
    rotation.x, rotation.y, rotation.z, rotation.w = estimate.compute_orientation()


def _make_transforms(report: Report, header: Header, name: str) -> Iterator[TransformStamped]:
    for target in report.targets:
        if target.location:
            for child in [f"{name}_{target.id}"] + [name] * (target.id == report.followed_id):
                stamped = TransformStamped(header=header, child_frame_id=child)
                transform = stamped.transform
                _assign_pose(target.location.relative, transform.translation, transform.rotation)
                yield stamped


def _make_detections(report: Report, header: Header) -> Iterator[Detection2D]:
    for target in report.targets:
        if target.state is State.TRACKING:
            result = ObjectHypothesisWithPose()
            result.hypothesis.class_id = target.label
            result.hypothesis.score = float(target.confidence)
            if target.location:
                estimate = target.location.relative
                result.pose.pose = _make_pose(estimate)
                result.pose.covariance = conversion.expand_covariance(estimate.covariance)
            detection = Detection2D(header=header, id=str(target.id), results=[result])
            center = detection.bbox.center.position
            center.x, center.y = map(float, target.box.center)
            detection.bbox.size_x, detection.bbox.size_y = map(float, target.box.size)
            yield detection
