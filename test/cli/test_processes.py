"""Commands in real subprocesses: signals, and concurrent runs."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from commands import MODULE_ARGUMENTS, read_scores
from labelled import write_sequence

from dsnet_tracker.core.locks import lock_directory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads processes from /proc")


@contextmanager
def start_command(*arguments, temporary_directory):
    """The command as the leader of a new session, which is killed at the end of the block."""
    with subprocess.Popen(
        [sys.executable, *MODULE_ARGUMENTS, *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TMPDIR": str(temporary_directory)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def list_session_processes(session_id):
    """The ids of the session's processes, without zombies."""
    process_ids = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, session, *_ = path.read_text().rpartition(")")[2].split()
            if int(session) == session_id and state != "Z":
                process_ids.append(int(path.parent.name))
    return process_ids


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("command", "signal_name"),
    [("evaluate", "SIGKILL"), ("evaluate", "SIGHUP"), ("benchmark", "SIGTERM")],
)
def test_no_worker_outlives_a_signalled_command(tmp_path, command, signal_name):
    for name in "ab":
        directory = tmp_path / "data" / name
        write_sequence(directory, 1)
        for number in range(2, 3001):
            (directory / f"img/{number}.png").symlink_to("0001.png")
        (directory / "groundtruth_rect.txt").write_text("51,46,30,30\n" * 3000)
    options, started_pattern = {
        "evaluate": (("--jobs", 2, "--output", tmp_path / "out"), "out/csrt/run.json"),
        "benchmark": (("--no-peers",), "dsnet_bench_*/9.npy"),
    }[command]
    arguments = command, tmp_path / "data", "--tracker", "csrt", *options
    with start_command(*arguments, temporary_directory=tmp_path) as process:
        wait_until(lambda: any(tmp_path.glob(started_pattern)))
        assert len(list_session_processes(process.pid)) >= 3  # With the resource tracker.
        process.send_signal(signal.Signals[signal_name])
        assert process.wait(60) != 0
        wait_until(lambda: not list_session_processes(process.pid), timeout=30)
    assert not any(tmp_path.glob("dsnet_bench_*"))


def test_second_run_waits_for_the_output_directory(tmp_path):
    write_sequence(tmp_path / "data/a")
    output = tmp_path / "out"
    arguments = "evaluate", tmp_path / "data", "--tracker", "kcf", "--output", output
    with ExitStack() as stack:
        with lock_directory(output):
            process = stack.enter_context(start_command(*arguments, temporary_directory=tmp_path))
            assert "waiting" in process.stderr.readline()
            assert process.poll() is None and not (output / "kcf").exists()
        assert process.wait(120) == 0
    assert read_scores(output)["trackers"]["kcf"]["overall"]["frames"] == 10
