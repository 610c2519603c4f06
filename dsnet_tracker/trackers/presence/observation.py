"""A candidate with everything that the confidence and the identity check measured on it."""

from typing import NamedTuple

from dsnet_tracker.trackers.candidate import Candidate
from dsnet_tracker.trackers.presence.color_histogram import ColorHistogram
from dsnet_tracker.trackers.presence.confidence import ConfidenceFeatures
from dsnet_tracker.trackers.presence.identity_memory import GalleryView, IdentityScores

UNCHECKED_IDENTITY = IdentityScores(target=1.0, distractor=-1.0)


class Observation(NamedTuple):
    """All values refer to the candidate's `refined_box`."""

    candidate: Candidate
    histogram: ColorHistogram
    color_distance: float
    features: ConfidenceFeatures
    localization_confidence: float
    """The logistic model of `features`."""
    view: GalleryView | None = None
    """None if the identity was not checked."""
    identity: IdentityScores = UNCHECKED_IDENTITY
