"""An inter-process lock on an output directory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dsnet_tracker.core.errors import InputError

LOCK_FILE_NAME = ".lock"


@contextmanager
def lock_directory(directory: Path, on_wait: Callable[[str], None] | None = None) -> Iterator[None]:
    """Create `directory` and hold an exclusive lock on it. The lock ends with the process.

    Args:
        directory: The directory to lock. It receives a hidden file, `LOCK_FILE_NAME`.
        on_wait: If another process holds the lock, this is called once with a message, and the
            call blocks until the lock is free. None: raise instead of waiting.

    Raises:
        InputError: Another process holds the lock and `on_wait` is None.
    """
    import filelock  # Imports asyncio, which tracking does not need.

    directory.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(directory / LOCK_FILE_NAME)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        message = f"{directory} is in use by another run"
        if on_wait is None:
            raise InputError(f"{message}: wait for it, or choose another --output") from None
        on_wait(f"{message}; waiting for it to finish")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
