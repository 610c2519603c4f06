"""Running `dsnet-tracker` in the test process, which saves each test the import of torch."""

import contextlib
import csv
import io
import json
import signal
import sys
from typing import NamedTuple
from unittest.mock import patch

from dsnet_tracker.cli.main import main

MODULE_ARGUMENTS = ("-m", "dsnet_tracker.cli.main")
"""Python's arguments for running the command in a subprocess."""


class CommandOutput(NamedTuple):
    out: str
    err: str


def run_command(*arguments, code=0):
    """Run the command, assert that its exit code is `code`, and return what it printed."""
    out, err = io.StringIO(), io.StringIO()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    with (
        patch.object(sys, "argv", ["dsnet-tracker", *map(str, arguments)]),
        patch.dict("os.environ"),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as exit:
            status = exit.code or 0
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
    if isinstance(status, str):
        status, _ = 1, err.write(status + "\n")
    assert status == code, err.getvalue()
    return CommandOutput(out.getvalue(), err.getvalue())


def read_scores(directory, variant=""):
    return json.loads((directory / f"scores{variant}.json").read_text())


def read_csv_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))
