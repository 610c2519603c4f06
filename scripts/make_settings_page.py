"""Print docs/settings.md from the settings' own declarations."""

import json
from collections.abc import Iterable

from dsnet_tracker.core.settings import SettingEntry
from dsnet_tracker.trackers.registry import TRACKERS
from dsnet_tracker.trackers.settings import TrackerSettings
from dsnet_tracker.training.identity.settings import IdentityTrainSettings
from dsnet_tracker.training.settings import TrainSettings

INTRODUCTION = """# Settings

Give a setting in a YAML file (`--config`), with `--set name=value`, or as a keyword of
`create_tracker`. [The node](node.md) has the trackers' settings as parameters. `config/paper/`
holds the papers' own values. The confidence is calibrated for the defaults: after a large change,
[fit it again](trackers.md#confidence).

`scripts/run python scripts/make_settings_page.py > docs/settings.md` writes this page."""


def format_table(title: str, columns: dict[str, Iterable[SettingEntry]]) -> str:
    """Return a Markdown table: a row per setting, and a column of defaults per key."""
    entries = [{entry.name: entry for entry in column} for column in columns.values()]
    lines = [f"## {title}", "", f"| Setting | {' | '.join(columns)} | Meaning |"]
    lines.append("|---" * (len(columns) + 2) + "|")
    for name, first in entries[0].items():
        defaults = " | ".join(f"`{json.dumps(column[name].value)}`" for column in entries)
        lines.append(f"| `{name}` | {defaults} | {first.field.description} |")
    return "\n".join(lines)


shared = {entry.name for entry in TrackerSettings().list_entries()}
declared = {name: list(settings().list_entries()) for name, settings in TRACKERS.items()}
common = {
    name: [entry for entry in entries if entry.name in shared] for name, entries in declared.items()
}
sections = [INTRODUCTION, format_table("All trackers", dict(common))]
for name, entries in declared.items():
    sections.append(
        format_table(name, {"Default": (entry for entry in entries if entry.name not in shared)})
    )
sections.append(format_table("Training", {"Default": TrainSettings().list_entries()}))
sections.append(
    format_table(
        "Identity training", {"Default": IdentityTrainSettings().list_entries("identity.")}
    )
)
print("\n\n".join(sections))
