"""The trackers by name. This module does not import torch."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dsnet_tracker.core.errors import SettingsError
from dsnet_tracker.models.settings import DEFAULT_WEIGHTS
from dsnet_tracker.trackers.hcf.settings import HcfSettings
from dsnet_tracker.trackers.settings import CcoSettings, DcfSettings, TrackerSettings

if TYPE_CHECKING:
    from dsnet_tracker.trackers.base import Tracker
    from dsnet_tracker.trackers.step.method import TrackingMethod

TRACKERS: dict[str, type[TrackerSettings]] = {
    "msc_dcf": DcfSettings,
    "msc_cco": CcoSettings,
    "hcf": HcfSettings,
}
DEFAULT_TRACKER = "msc_dcf"
MAX_THREADS = 256


def create_tracker(
    name: str = DEFAULT_TRACKER,
    device: str = "auto",
    threads: int = 1,
    weights: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> "Tracker":
    """Return a tracker whose graphs are loaded and warm.

    `device` is `auto`, `cpu`, `cuda` or `cuda:N`. `threads` is the number of CPU threads that run
    the graphs. `weights` is a model file from `dsnet-tracker train`, in place of the shipped one.
    `settings` are the tracker's own, nested or with dotted names.
    """
    method = create_method(name, settings)
    if not isinstance(threads, int) or not 1 <= threads <= MAX_THREADS:
        raise SettingsError(f"threads must be from 1 to {MAX_THREADS}, not {threads!r}")

    from dsnet_tracker.trackers.base import Tracker
    from dsnet_tracker.trackers.engine import TrackingEngine

    engine = TrackingEngine(method, Path(weights or DEFAULT_WEIGHTS), device, threads)
    return Tracker(name, method.settings, engine)


def create_method(name: str, settings: Mapping[str, Any]) -> "TrackingMethod[Any]":
    """Return the tracking method `name` with validated `settings`, or raise `SettingsError`."""
    if name not in TRACKERS:
        raise SettingsError(f"unknown tracker '{name}': choose {', '.join(TRACKERS)}")

    from dsnet_tracker.trackers.cco.method import CcoMethod
    from dsnet_tracker.trackers.dcf.method import DcfMethod
    from dsnet_tracker.trackers.hcf.method import HcfMethod

    methods: dict[str, type[TrackingMethod[Any]]] = {
        "msc_dcf": DcfMethod,
        "msc_cco": CcoMethod,
        "hcf": HcfMethod,
    }
    return methods[name](TRACKERS[name].parse(settings))
