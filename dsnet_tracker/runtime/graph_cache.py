"""The cache of exported ONNX graphs in the user's cache directory.

An entry is a ZIP archive, whose checksums detect damage. It is written atomically, under a file
lock, so that concurrent processes export it once.
"""

import functools
import hashlib
import importlib.metadata
import logging
import os
import zipfile
from collections import abc
from contextlib import ExitStack, suppress
from pathlib import Path

from dsnet_tracker.core.files import atomic_path, get_cache_directory

_logger = logging.getLogger(__name__)
MAX_CACHE_BYTES = 512 << 20
_PACKAGE_DIRECTORY = Path(__file__).parent.parent
_EXPORT_LIBRARIES = ("torch", "onnx", "onnxscript", "onnxruntime")

Graphs = dict[str, bytes]
"""Serialized ONNX models by name."""


@functools.cache
def compute_source_digest(*patterns: str) -> str:
    """Return a digest of the package files that match the glob `patterns`.

    Settings modules are skipped, since the keys contain the values that matter.
    """
    digest = hashlib.sha256()
    for pattern in patterns:
        for path in sorted(_PACKAGE_DIRECTORY.glob(pattern)):
            if path.name != "settings.py":
                digest.update(path.read_bytes())
    return digest.hexdigest()


def load_graphs(name: str, key: str, export_graphs: abc.Callable[[], Graphs]) -> Graphs:
    """Return cached graphs, calling `export_graphs` if they are missing or damaged.

    Args:
        name: The prefix of the cache file's name.
        key: Identifies the graphs. The library versions and the source of the networks and of the
            exporter are added to it.
        export_graphs: Exports the graphs. If the cache is not writable, every start calls it.
    """
    digest = hashlib.sha256(f"{key} {_describe_environment()}".encode()).hexdigest()
    path = get_cache_directory() / "graphs" / f"{name}-{digest[:24]}.zip"
    if graphs := _read_entry(path):
        return graphs
    import filelock

    with ExitStack() as stack:
        with suppress(OSError):  # An unwritable directory is reported below.
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(filelock.FileLock(path.with_suffix(".lock")))
        if graphs := _read_entry(path):
            return graphs
        _logger.info("exporting %s to %s; later starts load it from there", name, path)
        graphs = export_graphs()
        try:
            _write_entry(path, graphs)
        except OSError as error:
            _logger.warning(
                "cannot write the graph cache %s (%s), so every start exports %s again; "
                "set XDG_CACHE_HOME to a writable directory",
                *(path.parent, error.strerror, name),
            )
    return graphs


@functools.cache
def _describe_environment() -> str:
    versions = [importlib.metadata.version(name) for name in _EXPORT_LIBRARIES]
    return " ".join([*versions, compute_source_digest("models/*.py", "runtime/onnx_export.py")])


def _read_entry(path: Path) -> Graphs:
    """Return the graphs in `path`, or an empty dictionary if it is missing or damaged."""
    try:
        with zipfile.ZipFile(path) as archive:
            graphs = {name: archive.read(name) for name in archive.namelist()}
            # ZIP has no checksum of its directory, which holds the list of members.
            if archive.comment != " ".join(graphs).encode():
                raise zipfile.BadZipFile("the list of graphs is incomplete")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except Exception as error:  # zipfile raises many types, depending on the damaged field.
        _logger.warning("ignoring the unreadable cache file %s: %s", path, error)
        return {}
    with suppress(OSError):
        os.utime(path)  # The modification time orders the eviction.
    return graphs


def _write_entry(path: Path, graphs: Graphs) -> None:
    with atomic_path(path) as temporary_path, zipfile.ZipFile(temporary_path, "w") as archive:
        archive.comment = " ".join(graphs).encode()
        for name, graph in graphs.items():
            archive.writestr(name, graph)
    with suppress(FileNotFoundError):  # Another process is evicting the same entries.
        _evict_least_recently_used(path.parent)


def _evict_least_recently_used(directory: Path) -> None:
    total_bytes = 0
    for path in sorted(directory.glob("*.zip"), key=os.path.getmtime, reverse=True):
        total_bytes += path.stat().st_size
        if total_bytes > MAX_CACHE_BYTES:
            path.unlink()
            path.with_suffix(".lock").unlink(missing_ok=True)
