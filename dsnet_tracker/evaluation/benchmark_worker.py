"""What runs in a benchmark's worker process.

Start-up time and peak memory are measured here, so this module imports only what tracking needs.
"""

import itertools
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from dsnet_tracker.core.results import Box, Result
from dsnet_tracker.pipeline.frames import Frame
from dsnet_tracker.pipeline.tracker_runner import TrackerRunner
from dsnet_tracker.pipeline.tracker_specs import TrackerSpec

_runner: TrackerRunner
_stamps = itertools.count(10**9, 10**9 // 30)


def load_tracker(spec: TrackerSpec) -> str:
    """Create this process's tracker, and return its device."""
    global _runner
    _runner = TrackerRunner(spec)
    return _runner.device


def track_block(paths: list[Path], initial_box: Box | None) -> list[tuple[Result, float]]:
    """Each result and its time in seconds, for images in .npy files.

    With `initial_box`, a new target starts in the first image; else the current one continues.
    """
    results = []
    for path in paths:
        _runner.process_frame(Frame(np.load(path, allow_pickle=False), next(_stamps)), initial_box)
        results.append((_runner.result, _runner.seconds))
        initial_box = None
    return results


def read_peak_memory() -> dict[str, float]:
    """The peak resident set size as `peak_mb`; empty on a system without Linux's /proc."""
    # getrusage would report the parent's peak if that is higher, since it survives exec.
    with suppress(OSError):
        if match := re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text()):
            return {"peak_mb": int(match[1]) * 1024 / 1e6}
    return {}
