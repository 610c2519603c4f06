"""Follow anything that was shown once: `create_tracker`, then `init` and `update`."""

import pkgutil

# The generated ROS messages (dsnet_tracker.msg, .srv) may lie in another directory of this name.
__path__ = pkgutil.extend_path(__path__, __name__)

from dsnet_tracker.core.errors import DSNetError
from dsnet_tracker.core.results import Box, Result, State
from dsnet_tracker.trackers.registry import create_tracker

__version__ = "0.2.0"
__all__ = ["Box", "DSNetError", "Result", "State", "create_tracker"]
