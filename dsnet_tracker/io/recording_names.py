"""Names for the result files of videos and bags."""

import itertools
import json
from pathlib import Path

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.files import atomic_path

SOURCES_FILE_NAME = ".sources.json"


def get_recording_name(source: Path) -> str:
    """Return a directory's whole name, or a file's name without its format's suffix."""
    path = source.resolve()
    if path.is_dir():
        return path.name.removesuffix(".bag") or path.name
    return Path(path.name.removesuffix(".zstd")).stem


def claim_recording_name(directory: Path, source: Path) -> str:
    """Return a name that no other source has in a result directory, and record it there.

    A source keeps its name on later calls. If `day1/run` has the name `run`, then `day2/run` gets
    `day2_run`. The caller holds the lock that covers `directory`.
    """
    record_path, resolved_source = directory / SOURCES_FILE_NAME, source.resolve()
    try:
        sources = dict(json.loads(record_path.read_bytes())) if record_path.exists() else {}
    except (ValueError, TypeError):
        raise InputError(f"{record_path} is damaged: choose another --output") from None
    for name, path in sources.items():
        if path == str(resolved_source):
            return str(name)
    # Results that predate the record may come from any source, so their names are taken too.
    used_names = {name.lower() for name in (*sources, *(f.stem for f in directory.rglob("*.txt")))}
    base_name = get_recording_name(source)
    qualified_name = f"{resolved_source.parent.name}_{base_name}"
    numbered_names = (f"{qualified_name}_{number}" for number in itertools.count(2))
    candidates = itertools.chain([base_name, qualified_name], numbered_names)
    name = next(name for name in candidates if name.lower() not in used_names)
    with atomic_path(record_path) as temporary_path:
        temporary_path.write_text(json.dumps(sources | {name: str(resolved_source)}, indent=1))
    return name
