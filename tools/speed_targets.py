"""Check a benchmark's figures against the project's speed and memory targets.

dsnet-tracker benchmark OTB --peer-models MODELS --device cpu --json figures.json
python -m tools.speed_targets figures.json

The exit code is 1 if a target is missed. A target whose figure the run lacks is not measured.
"""

import argparse
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from dsnet_tracker.cli.console import print_table
from dsnet_tracker.evaluation.score_formats import BENCHMARK_FORMATS


class SpeedTarget(NamedTuple):
    label: str
    """The tracker's label in the benchmark."""
    score_key: str
    bound: float
    is_minimum: bool = False


class TargetCheck(NamedTuple):
    target: SpeedTarget
    value: float | None
    is_met: bool | None
    """None if the run lacks the figure, or made it on another kind of device."""


CPU_TARGETS = (
    SpeedTarget("msc_dcf", "speed_to_nano", 2, is_minimum=True),
    SpeedTarget("msc_dcf_every_frame", "speed_to_nano", 1, is_minimum=True),
    SpeedTarget("msc_dcf", "p99_to_nano", 2),
    SpeedTarget("msc_cco", "speed_to_csrt", 4, is_minimum=True),
    SpeedTarget("hcf", "speed_to_csrt", 4, is_minimum=True),
    SpeedTarget("msc_dcf", "startup_s", 0.8),
    SpeedTarget("msc_dcf", "peak_mb", 200),
)
"""For one thread."""

GPU_TARGETS = (
    SpeedTarget("msc_dcf_every_frame", "fps", 1000, is_minimum=True),
    SpeedTarget("msc_cco", "fps", 500, is_minimum=True),
    SpeedTarget("hcf", "fps", 500, is_minimum=True),
    *(
        SpeedTarget(label, score_key, bound)
        for score_key, bound in (("cost_8_targets", 2), ("max_ms", 20))
        for label in ("msc_dcf", "msc_dcf_every_frame", "msc_cco", "hcf")
    ),
)
"""For an H100."""


def check_targets(benchmark: Mapping[str, Any]) -> list[TargetCheck]:
    """Check the content of a `benchmark --json` file against the targets for its device."""
    is_gpu = any(device != "cpu" for device in benchmark["devices"].values())
    checks = []
    for target in GPU_TARGETS if is_gpu else CPU_TARGETS:
        value = benchmark["trackers"].get(target.label, {}).get(target.score_key)
        if value is None or (not is_gpu and benchmark["threads"] != 1):
            checks.append(TargetCheck(target, None, None))
        else:
            is_met = value >= target.bound if target.is_minimum else value <= target.bound
            checks.append(TargetCheck(target, value, is_met))
    return checks


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("figures", type=Path, help="the file that `benchmark --json` wrote")
    checks = check_targets(json.loads(parser.parse_args().figures.read_bytes()))
    rows = (
        (
            f"{target.label}: {BENCHMARK_FORMATS[target.score_key].heading}",
            f"{'≥' if target.is_minimum else '≤'} {target.bound:g}",
            "-" if value is None else f"{value:.2f}",
            {True: "met", False: "NOT MET", None: "not measured"}[is_met],
        )
        for target, value, is_met in checks
    )
    print_table(["Figure", "Target", "Measured", ""], rows)
    sys.exit(int(any(check.is_met is False for check in checks)))


if __name__ == "__main__":
    main()
