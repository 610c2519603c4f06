"""The result of localizing a target in one search region."""

from typing import Any, NamedTuple

from dsnet_tracker.core.results import Box
from dsnet_tracker.trackers.search_region import SearchRegion


class Candidate(NamedTuple):
    """The best position in a search region, with its scores. Boxes are in image pixels."""

    region: SearchRegion
    peak_box: Box
    """At the maximum of the appearance model's response."""
    refined_box: Box
    """The box head's regression from `peak_box`."""
    scale_change: tuple[float, float]
    """The scale estimator's log ratios of the target's width and height to those of `peak_box`."""
    peak: float
    """The response at `peak_box`: about 1 for the target of the first frame, 0 for background."""
    second_peak: float
    """The highest response at least half a box from `peak_box`."""
    second_peak_box: Box
    cell_score: float
    """The cell classifier's score at `peak_box`."""
    match_logit: float
    """The box head's log-odds that `peak_box` holds the target of the first frame."""
    edge_error: float
    """The box head's expected error of an edge, in box sizes."""
    samples: Any = None
    """A handle to the region's features on the device, for `TargetLocalizer.update_model`."""
