"""Records of the tracker's stages, for unit tests of the stages after them."""

from dsnet_tracker.trackers.candidate import Candidate
from dsnet_tracker.trackers.presence.identity_memory import IdentityScores
from dsnet_tracker.trackers.presence.observation import Observation
from dsnet_tracker.trackers.search_region import SearchRegion


def make_candidate(box, peak=1.0, expected=None):
    region = SearchRegion(expected or box, None, None, 1.0)
    return Candidate(region, box, box, (0.0, 0.0), peak, 0.1, box, 1.0, 5.0, 0.05)


def make_observation(box, similarity, distractor=-1.0, confidence=0.9):
    identity = IdentityScores(similarity, distractor)
    return Observation(make_candidate(box), None, 0.0, None, confidence, None, identity)
