"""config/fastdds.xml between two hosts: network namespaces joined by a veth pair."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROFILE = Path(__file__).parents[1] / "config/fastdds.xml"
TWO_HOSTS = """
set -e
mount -t tmpfs tmpfs /run
for host in 1 2; do ip netns add host$host; done
ip link add veth netns host1 type veth peer name veth netns host2
for host in 1 2; do
    ip -n host$host address add 10.0.0.$host/24 dev veth
    ip -n host$host link set lo up
    ip -n host$host link set veth up
    ip -n host$host route add 224.0.0.0/4 dev veth
done
run_on_host() {
    ip netns exec "$1" sh -c 'mount -t tmpfs tmpfs /dev/shm; exec "$0" -c "$1" "$2"' "${@:2}"
}
(export "${@:3}"; run_on_host host1 "$1" "$2" publisher) &
run_on_host host2 "$1" "$2" subscriber
"""
NODE = """
import pathlib, sys, time, rclpy
from std_msgs.msg import Empty

rclpy.init(args=["--ros-args", "--disable-external-lib-logs"])
node, received = rclpy.create_node(sys.argv[1]), []
if sys.argv[1] == "publisher":
    publisher = node.create_publisher(Empty, "image", 1)
    while True:
        publisher.publish(Empty())
        pathlib.Path("/run/publishing").touch()
        time.sleep(0.05)
node.create_subscription(Empty, "image", received.append, 1)
while not pathlib.Path("/run/publishing").exists():
    time.sleep(0.05)
deadline = time.monotonic() + 4
while not received and time.monotonic() < deadline:
    rclpy.spin_once(node, timeout_sec=0.1)
print("received" if received else "isolated")
"""
LOOPBACK_TRANSPORT = """
<transport_descriptor>
  <transport_id>loopback</transport_id><type>UDPv4</type>
  <interfaceWhiteList><address>127.0.0.1</address></interfaceWhiteList>
</transport_descriptor></transport_descriptors>"""


def apply_humble_localhost_only(profile):
    """Return the profile as Humble's rmw_fastrtps changes it under ROS_LOCALHOST_ONLY=1."""
    return (
        profile.replace("<useBuiltinTransports>true", "<useBuiltinTransports>false")
        .replace("</transport_descriptors>", LOOPBACK_TRANSPORT)
        .replace("</userTransports>", "<transport_id>loopback</transport_id></userTransports>")
    )


@pytest.mark.parametrize("mode", ["default", "humble_localhost_only", "localhost_range"])
def test_messages_leave_host_only_by_default(mode, tmp_path):
    pytest.importorskip("rclpy", reason="needs ROS 2: use scripts/test")
    # The PID namespace ends the publisher with the script.
    unshare = ["unshare", "--net", "--mount-proc", "--pid", "--fork", "--kill-child"]
    if not shutil.which("ip") or subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("needs iproute2, and the right to create namespaces")
    profile, path = PROFILE.read_text("utf-8"), tmp_path / "profile.xml"
    path.write_text(apply_humble_localhost_only(profile) if "humble" in mode else profile)
    is_before_kilted = os.environ.get("ROS_DISTRO", "kilted") < "kilted"
    variables = [f"{'FASTRTPS' if is_before_kilted else 'FASTDDS'}_DEFAULT_PROFILES_FILE={path}"]
    if mode == "localhost_range":
        variables.append("ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST")
        variables += ["ROS_LOCALHOST_ONLY=1"] * (os.environ.get("ROS_DISTRO") == "humble")
    result = subprocess.run(
        [*unshare, "bash", "-c", TWO_HOSTS, "bash", sys.executable, NODE, *variables],
        env=os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET", "ROS_LOCALHOST_ONLY": ""},
        capture_output=True,
        text=True,
        timeout=120,
    )
    expected = "received" if mode == "default" else "isolated"
    assert result.stdout.split() == [expected], result.stderr
