"""A labelled video: what training and evaluation read, whatever its layout on disk."""

from collections import abc
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Sequence:
    """One target through the frames of one video."""

    name: str
    frames: abc.Sequence[Path]
    boxes: NDArray[np.float64]
    """(frames, 4): 0-based x, y, w, h. A row is NaN where the target is absent."""
    video: str
    """The name shared by all sequences taken from one video, which belong in one split."""
    origin: int = 1
    """The first pixel's coordinate in the dataset's own box files: 0 or 1."""

    @property
    def present(self) -> NDArray[np.bool_]:
        """(frames,): whether the target is visible."""
        return np.asarray(~np.isnan(self.boxes[:, 0]))

    def slice_frames(self, part: slice) -> "Sequence":
        """Return the sequence of the frames that the slice `part` selects."""
        return replace(self, frames=self.frames[part], boxes=self.boxes[part])
