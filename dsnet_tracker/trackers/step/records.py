"""The records that pass between the host and a tracking step. This module does not import torch.

Tensors have a leading batch axis. On the host, a field is one row of its tensor, as a sequence of
floats. Boxes are center x, y, w, h in crop pixels.
"""

from collections import abc
from typing import Any, NamedTuple, Protocol

from dsnet_tracker.core.results import Image


class Query(NamedTuple):
    """What the host expects to find in a crop."""

    size: Any
    """(2): the target's width and height in crop pixels."""
    prior_precision: Any
    """(1): 1 / σ² of the Gaussian prior on the crop's center, with σ in crop sides; 0 for none."""
    noise: Any
    """(1): a uniform random number in [0, 1) that selects the particles' noise."""


class Measurement(NamedTuple):
    """What a step found in a crop. `Candidate` describes the scores."""

    box: Any
    """(4)."""
    peak: Any
    """(1)."""
    second_center: Any
    """(2)."""
    second_peak: Any
    """(1)."""
    cell_score: Any
    """(1)."""
    scale_change: Any
    """(2)."""
    edges: Any
    """(4): the box head's left, top, right and bottom, in sizes of `box` from its center."""
    log_edge_errors: Any
    """(4)."""
    match_logit: Any
    """(1)."""
    particles: Any = None
    """(2, count): x and y of all particles, from −1 to 1 over the crop, if they are shown."""


class Feedback(NamedTuple):
    """The host's decision on an earlier crop, for one update of one online model."""

    box: Any
    """(4): the accepted box."""
    scale_change: Any
    """(2): the log ratios of its width and height to those of `Measurement.box`."""
    rate: Any
    """(1): the learning rate."""
    frame_count: Any
    """(1): the number of frames learned from so far, including this one."""


class TrainingCrop(NamedTuple):
    """A crop of the first frame."""

    pixels: Image
    box: tuple[float, float, float, float]


class PendingUpdate(NamedTuple):
    """The model updates that the next step applies before it localizes."""

    samples: Any
    """From the `StepResult` of the crop to learn from."""
    feedback: abc.Mapping[str, Feedback]
    """By update name, such as `fine.update`. Other updates are skipped."""


class StepRequest(NamedTuple):
    """One target's work in one frame."""

    state: Any
    update: PendingUpdate | None
    crops: abc.Sequence[Image]
    queries: abc.Sequence[Query]


class StepResult(NamedTuple):
    """The state after the update, and the measurement and training samples of each crop."""

    state: Any
    measurements: list[Measurement]
    samples: list[Any]


class StepRunner(Protocol):
    """Executes a tracking step. States and samples are opaque, and are never modified."""

    def initialize(self, training_crops: abc.Sequence[TrainingCrop]) -> Any:
        """Return the state of a new target. The first crop is the unmodified one."""

    def run_step(self, requests: abc.Sequence[StepRequest]) -> list[StepResult]:
        """Return the result of each request."""
