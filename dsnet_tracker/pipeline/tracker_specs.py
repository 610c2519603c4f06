"""Picklable descriptions of the trackers in a run, ours and the baselines."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dsnet_tracker.core.errors import SettingsError
from dsnet_tracker.core.settings import read_setting_values
from dsnet_tracker.trackers.baseline_trackers import BASELINE_TRACKERS
from dsnet_tracker.trackers.registry import DEFAULT_TRACKER, TRACKERS


@dataclass(frozen=True)
class TrackerSpec:
    """The arguments that create a tracker, in this process or in a worker."""

    label: str
    """The tracker's name in reports, and the name of its result directory."""
    tracker: str
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)
    weights: Path | None = None
    device: str = "auto"
    threads: int = 1
    peer_models: Path | None = None
    """The directory with the baselines' ONNX files."""


def parse_tracker_specs(
    names: Sequence[str], config: Path | None, overrides: Sequence[str], template: TrackerSpec
) -> list[TrackerSpec]:
    """Make a validated spec for each name.

    Args:
        names: Tracker names or YAML files. An empty name, or no name, selects the tracker that
            `config` names, or else the default.
        config: A YAML file of settings for all of our trackers.
        overrides: `NAME=VALUE` settings, which take precedence over the files.
        template: Supplies all fields but `label`, `tracker` and `settings`.
    """
    specs = []
    for name in names or [""]:
        path = Path(name) if name.lower().endswith((".yaml", ".yml")) else None
        settings = read_setting_values(config) | read_setting_values(path, overrides)
        configured_tracker = str(settings.pop("tracker", DEFAULT_TRACKER))
        tracker = (configured_tracker if path or not name else name).lower()
        if tracker in TRACKERS:
            TRACKERS[tracker].parse(settings)
        elif tracker not in BASELINE_TRACKERS:
            choices = ", ".join([*TRACKERS, *BASELINE_TRACKERS])
            raise SettingsError(f"unknown tracker '{tracker}': choose from {choices}")
        label = path.stem if path else tracker
        if path and label in TRACKERS:  # config/paper/msc_dcf.yaml is not the default msc_dcf.
            label = f"{path.resolve().parent.name}-{label}"
        specs.append(replace(template, label=label, tracker=tracker, settings=settings))
    validate_labels([spec.label for spec in specs])
    return specs


def validate_labels(labels: list[str]) -> None:
    """Raise `SettingsError` unless the labels are unique and usable as directory names."""
    for label in labels:
        if not re.fullmatch(r"[^./][^/]*", label):
            raise SettingsError(f"'{label}' cannot name a result directory")
        if labels.count(label) > 1:
            raise SettingsError(f"two trackers are named '{label}'")
