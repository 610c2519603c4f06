"""Node processes, isolated from the network and from other ROS graphs on this host."""

import ctypes
import fcntl
import json
import os
import random
import signal
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rclpy
import typer
from rclpy.signals import SignalHandlerOptions

from dsnet_tracker.core.errors import DSNetError

_CLONE_NEWNET, _SIOCSIFFLAGS, _IFF_UP = 0x40000000, 0x8914, 1


def run_command(command: Callable[..., None]) -> None:
    """Run a tool's command line, and print expected errors without a traceback."""
    try:
        typer.run(command)
    except (DSNetError, OSError) as error:
        sys.exit(f"error: {error}")


@contextmanager
def isolate_ros() -> Iterator[None]:
    """Start rclpy on loopback only and, where that is permitted, in a new network namespace."""
    saved_environment, libc = dict(os.environ), ctypes.CDLL(None)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.pop("ROS_STATIC_PEERS", None)
    os.environ.pop("ROS_DISCOVERY_SERVER", None)
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    # Shared memory crosses network namespaces, so the domain id is random as well.
    os.environ["ROS_DOMAIN_ID"] = str(random.SystemRandom().randrange(50, 100))
    with open("/proc/thread-self/ns/net", "rb") as original_namespace:
        # This moves the calling thread, and so every thread and process that it starts.
        if is_unshared := libc.unshare(_CLONE_NEWNET) == 0:
            with socket.socket() as control_socket:
                fcntl.ioctl(control_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
        try:
            yield
        finally:
            rclpy.try_shutdown()
            if is_unshared:
                libc.setns(original_namespace.fileno(), _CLONE_NEWNET)
            os.environ.clear()
            os.environ.update(saved_environment)


class NodeProcess:
    """A module of `dsnet_tracker.nodes`, run until the `with` block or this process ends."""

    def __init__(self, program: str, parameters: Mapping[str, Any], *ros_arguments: str) -> None:
        # The kernel terminates the node even if this process is killed.
        command = ["setpriv", "--pdeathsig", "TERM"]
        command += [sys.executable, "-m", f"dsnet_tracker.nodes.{program}", "--ros-args"]
        command += ["--disable-external-lib-logs", *ros_arguments]
        for name, value in parameters.items():
            command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
        self._log_directory = tempfile.TemporaryDirectory()
        self._log_path = Path(self._log_directory.name, "log")
        with self._log_path.open("wb") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=subprocess.STDOUT)

    def __enter__(self) -> "NodeProcess":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._log_directory.cleanup()

    @property
    def log(self) -> str:
        return self._log_path.read_text("utf-8", "replace")

    @property
    def memory_megabytes(self) -> float:
        """Private resident megabytes: without libraries, and without Fast DDS's shared memory."""
        status = Path(f"/proc/{self.process.pid}/status").read_text("utf-8")
        return int(status.split("RssAnon:")[1].split()[0]) / 1024

    def check_running(self) -> None:
        if self.process.poll() is not None:
            raise DSNetError(f"the node ended with code {self.process.returncode}:\n{self.log}")

    def stop(self) -> int:
        """Send SIGINT, and return the exit code."""
        self.process.send_signal(signal.SIGINT)
        try:
            return self.process.wait(30)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()
