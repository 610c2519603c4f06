"""The output directory of a training run, to which no other run may write."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.files import atomic_path
from dsnet_tracker.core.json_files import write_json
from dsnet_tracker.core.locks import lock_directory
from dsnet_tracker.training.checkpoints import TrainingProgress
from dsnet_tracker.training.plots import draw_curves

FORMAT_VERSION = 1


class RunDirectory:
    """The checkpoint is the first file written, and identifies the run that owns the directory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoint = path / "checkpoint.safetensors"
        self.model = path / "model.safetensors"
        self.record = path / "run.json"
        self.validation = path / "validation"
        if path.exists():
            has_files = any(not file.name.startswith(".") for file in path.iterdir())
            if has_files and not self.checkpoint.exists():
                raise InputError(
                    f"{path} holds other files: choose a new or empty output directory"
                )

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Exclude other processes, and delete the partial files of a killed run."""
        with lock_directory(self.path):
            for partial_file in self.path.glob(".*.????????.partial.*"):
                partial_file.unlink()
            yield

    def write_progress(self, record: dict[str, Any], progress: TrainingProgress) -> None:
        """Write run.json and the curves, which can all be regenerated from the checkpoint."""
        state = {"step": progress.step, "damaged_frames": progress.damaged}
        write_json(self.record, {"format_version": FORMAT_VERSION} | state | record)
        if not progress.curves:
            return
        table = self.path / "curves.csv"
        with atomic_path(table) as temporary_path, temporary_path.open("w", newline="") as file:
            writer = csv.DictWriter(file, {name: 0 for row in progress.curves for name in row})
            writer.writeheader()
            writer.writerows(
                {name: round(value, 6) for name, value in row.items()} for row in progress.curves
            )
        draw_curves(table.with_suffix(".png"), progress.curves)
