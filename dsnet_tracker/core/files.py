"""Writing files so that a failure never destroys their previous content."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.stem}.{uuid.uuid4().hex[:8]}.partial{path.suffix}")
    try:
        with attribute_os_errors(path):
            yield temporary_path
        _replace_file(temporary_path, path)
    finally:
        temporary_path.unlink(missing_ok=True)


@contextmanager
def incremental_path(path: Path) -> Iterator[Path]:
    """Yield a path for output that must survive a failure, or the death of the process.

    It is `path` itself if that does not exist. Otherwise it is `STEM.partial.SUFFIX` beside it,
    which replaces `path` only if the block succeeds.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    output_path, attempt = path, 0
    while output_path.exists():  # A partial file of an earlier run is also a result to keep.
        attempt += 1
        output_path = path.with_stem(f"{path.stem}.partial{attempt if attempt > 1 else ''}")
    yield output_path
    if output_path != path and output_path.exists():
        _replace_file(output_path, path)


@contextmanager
def attribute_os_errors(path: Path) -> Iterator[None]:
    """Name `path` in an `OSError` that names no file, such as that of a write to a full disk."""
    try:
        yield
    except OSError as error:
        if error.filename is None and error.errno is not None:
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def _replace_file(source: Path, destination: Path) -> None:
    if destination.exists():
        # Some file systems report a full disk only when the data is flushed.
        with attribute_os_errors(destination), source.open("rb") as file:
            os.fsync(file.fileno())
    os.replace(source, destination)


def get_cache_directory() -> Path:
    """Return the user's directory for data that can be regenerated. It may not exist yet."""
    return platformdirs.user_cache_path("dsnet_tracker")
