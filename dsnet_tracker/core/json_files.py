"""Writing JSON files atomically."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dsnet_tracker.core.files import atomic_path


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with atomic_path(path) as temporary_path:
        temporary_path.write_text(json.dumps(content, indent=1) + "\n")
