"""Writing a CSV table row by row, so that the rows survive any end of the process."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dsnet_tracker.core.files import attribute_os_errors, incremental_path


@contextmanager
def open_table_writer(
    path: Path, columns: Sequence[str] = ()
) -> Iterator[Callable[[Iterable[object]], None]]:
    """Yield a function that appends a row, unbuffered. The file always ends with a whole row.

    The first row creates the file, with `columns` as its header unless that is empty. An existing
    file is replaced only if the block succeeds; see `incremental_path`.
    """
    with incremental_path(path) as output_path, ExitStack() as stack:
        file: io.FileIO | None = None

        def write_row(row: Iterable[object]) -> None:
            nonlocal file
            text = io.StringIO()
            csv.writer(text).writerows([columns, row] if columns and file is None else [row])
            file = file or stack.enter_context(output_path.open("wb", buffering=0))
            with attribute_os_errors(output_path):
                _append_completely(file, text.getvalue().encode())

        yield write_row


def _append_completely(file: io.FileIO, data: bytes) -> None:
    """Append all of `data` or, on an error such as a full disk, none of it."""
    offset = file.tell()
    try:
        while data:
            data = data[file.write(data) :]
    except OSError:
        file.truncate(offset)
        raise
