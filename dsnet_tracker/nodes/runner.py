"""The main loop of a node program, and throttled logging."""

import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import InvalidParameterException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from dsnet_tracker.core.errors import DSNetError

THROTTLE_PERIOD = 10.0
"""Seconds before a warning with the same key is logged again."""


class NodeFinished(Exception):
    """Raised by a callback to exit the program with code 0."""


class ThrottledLogger:
    """Throttles warnings by their text. rclpy throttles by line of code, not by cause."""

    def __init__(self, node: Node) -> None:
        self._logger = node.get_logger()
        self._log_times: dict[str, float] = {}

    def log_warning(self, text: str) -> None:
        """Log `text`, unless a warning with the same opening words was logged recently."""
        # Numbers and quoted values vary from frame to frame, and are no part of the key.
        key, now = "".join(filter(str.isalpha, text.split("'")[0][:60])), time.monotonic()
        if now - self._log_times.get(key, -THROTTLE_PERIOD) >= THROTTLE_PERIOD:
            self._log_times[key] = now
            self._logger.warning(text)

    def log_exception(self, error: Exception) -> None:
        self.log_warning(f"unexpected {type(error).__name__}:\n{traceback.format_exc()}")


def create_steady_timer(node: Node, seconds: float, callback: Callable[[], None]) -> Any:
    """Return a timer with a period of `seconds` that also runs while simulated time is paused."""
    return node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def _can_write_logs() -> bool:
    configured_path = (
        os.environ.get("ROS_LOG_DIR") or f"{os.environ.get('ROS_HOME') or '~/.ros'}/log"
    )
    directory = Path(os.path.expanduser(configured_path)).absolute()
    return os.access(next(filter(os.path.exists, (directory, *directory.parents))), os.W_OK)


def run_node(make_node: Callable[[], Node]) -> int:
    """Spin until SIGINT or SIGTERM, and return the exit code. The node must have a steady timer."""
    stop = threading.Event()
    for signal_number in signal.SIGINT, signal.SIGTERM:
        signal.signal(signal_number, lambda *_: stop.set())
    # rclpy refuses to start without its log file. The console and /rosout need none.
    log_arguments = [] if _can_write_logs() else ["--ros-args", "--disable-external-lib-logs"]
    rclpy.init(args=sys.argv + log_arguments, signal_handler_options=SignalHandlerOptions.NO)
    node = None
    try:
        node, executor = make_node(), SingleThreadedExecutor()
        executor.add_node(node)
        logger = ThrottledLogger(node)
        while not stop.is_set():
            try:
                executor.spin_once()
            except (NodeFinished, DSNetError):
                raise
            except Exception as error:  # such as rclpy's own, at an invalid lifecycle transition
                logger.log_exception(error)
    except NodeFinished:
        pass
    except (DSNetError, InvalidParameterException) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    finally:
        for signal_number in signal.SIGINT, signal.SIGTERM:
            signal.signal(signal_number, signal.SIG_IGN)  # under ros2 launch, Ctrl-C comes twice
        if node is not None:
            node.destroy_node()
        rclpy.try_shutdown()
    return 0
