import subprocess
import sys

import pytest

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.locks import LOCK_FILE_NAME, lock_directory

HOLD_LOCK = """
import filelock, sys
with filelock.FileLock(sys.argv[1]):
    print(flush=True)
    sys.stdin.read()
"""


def test_second_lock_raises_until_first_is_released(tmp_path):
    with (
        lock_directory(tmp_path / "new"),
        pytest.raises(InputError, match="new is in use by another run"),
        lock_directory(tmp_path / "new"),
    ):
        pass
    with lock_directory(tmp_path / "new"):
        assert (tmp_path / "new" / LOCK_FILE_NAME).exists()


def test_waiting_lock_is_acquired_when_holder_is_killed(tmp_path):
    command = [sys.executable, "-c", HOLD_LOCK, tmp_path / LOCK_FILE_NAME]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        messages = []

        def kill_holder(message):
            messages.append(message)
            holder.kill()

        with lock_directory(tmp_path, kill_holder):
            assert messages == [f"{tmp_path} is in use by another run; waiting for it to finish"]
