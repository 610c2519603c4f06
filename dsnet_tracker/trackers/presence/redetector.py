"""Re-detection of a lost target: where to search, and when a candidate is verified."""

from collections import abc
from typing import NamedTuple

from dsnet_tracker.core.results import Box, Image
from dsnet_tracker.geometry.boxes import compute_iou, compute_visible_fraction
from dsnet_tracker.trackers.camera_motion import Homography, project_box
from dsnet_tracker.trackers.presence.color_histogram import ColorHistogram
from dsnet_tracker.trackers.presence.confidence import compute_sigmoid
from dsnet_tracker.trackers.presence.global_search import GlobalSearch
from dsnet_tracker.trackers.presence.identity_memory import IdentityScores
from dsnet_tracker.trackers.presence.observation import Observation
from dsnet_tracker.trackers.presence.trajectory import Trajectory
from dsnet_tracker.trackers.search_region import DEFAULT_PRIOR, NARROW_PRIOR, NO_PRIOR
from dsnet_tracker.trackers.settings import TrackerSettings

_PREDICTION_FRAMES = 12
"""The interval between searches of the predicted position grows by 1 in this many frames."""
_MIN_PROMISING_MARGIN, _MIN_PROMISING_CONFIDENCE = -0.15, 0.03
_MAX_ATTEMPT_COUNT = 3
"""A candidate scores low off-centre or at a guessed size, so it is searched again this often."""
_MIN_MATCH_COUNT, _MIN_MARGIN_SUM = 2, 0.08
_CONFIDENCE_DISCOUNT, _STRONG_MARGIN = 0.65, 0.08
"""`presence.accept` falls by this fraction at the predicted position or for a strong match."""
_WIDE_TARGET_DISCOUNT = 0.1
"""Off the required similarity. The views of a vehicle or animal differ more than a person's."""
_DISTRACTOR_MARGIN, _AMBIGUITY_MARGIN = 0.03, 0.04
_STABLE_IOU, _MAX_UNSTABLE_COUNT = 0.8, 4
_MAX_ASPECT_CHANGE = 1.25


class SearchProposal(NamedTuple):
    """A box to build a search region around."""

    box: Box
    prior_scale: float


class Redetection(NamedTuple):
    """A verified candidate."""

    box: Box
    confidence: float


class Redetector:
    """Exists from the frame in which a target is lost to the frame in which it is found."""

    def __init__(
        self,
        settings: TrackerSettings,
        trajectory: Trajectory | None,
        histogram: ColorHistogram,
        is_wide: bool = False,
    ) -> None:
        """`trajectory` is None if the position is unknown. `is_wide` refers to the first box."""
        self._is_wide = is_wide
        self._settings, self._trajectory = settings, trajectory
        self._search = GlobalSearch(histogram, radius=(settings.window.context - 1.2) / 2)
        self._tracklet_box: Box | None = None
        """The candidate under verification. It is the first of the next frame's proposals."""
        self._tracklet_margin = self._margin_sum = 0.0
        self._frame_count = self._attempt_count = self._match_count = 0

    def propose_regions(self, image: Image, expected: Box) -> list[SearchProposal]:
        """Return where to search in this frame, given the target's predicted box."""
        self._frame_count += 1
        self._expected = expected
        proposals = [SearchProposal(self._tracklet_box, NARROW_PRIOR)] if self._tracklet_box else []
        is_due = self._frame_count % min(1 + self._frame_count // _PREDICTION_FRAMES, 4) == 0
        is_in_view = compute_visible_fraction(expected, image.shape[1], image.shape[0]) > 0.2
        if is_due and is_in_view and len(proposals) + 1 < self._settings.presence.max_region_count:
            prior_scale = NARROW_PRIOR if self._frame_count % 3 == 1 else DEFAULT_PRIOR
            proposals.append(SearchProposal(expected, prior_scale))
        min_count, max_count = (
            1 - len(proposals),
            self._settings.presence.max_region_count - len(proposals),
        )
        boxes = self._search.propose_boxes(image, expected, min_count, max_count)
        return proposals + [SearchProposal(box, NO_PRIOR) for box in boxes]

    def verify_observations(
        self, observations: abc.Sequence[Observation], frame_index: int
    ) -> Redetection | None:
        """Accumulate the evidence of a frame, whose observations are in the proposals' order."""
        priors = [self._get_prior(each.candidate.refined_box, frame_index) for each in observations]
        margins = [
            self._compute_margin(each.identity, prior)
            for each, prior in zip(observations, priors, strict=True)
        ]
        ranks = [
            margin + 0.1 * each.localization_confidence
            for each, margin in zip(observations, margins, strict=True)
        ]
        index = ranks.index(max(ranks))
        best, margin, prior = observations[index], margins[index], priors[index]
        box, confidence = self._limit_aspect(best), best.localization_confidence
        if self._tracklet_box is None or (index > 0 and compute_iou(box, self._tracklet_box) < 0.4):
            self._start_tracklet()
        support = max(prior, min(margin / _STRONG_MARGIN, 1))
        threshold = self._settings.presence.accept * (1 - _CONFIDENCE_DISCOUNT * support)
        is_ambiguous = any(
            other_margin > max(margin - _AMBIGUITY_MARGIN, 0)
            and other.localization_confidence >= threshold
            and compute_iou(other.candidate.refined_box, box) < 0.1
            for other, other_margin in zip(observations, margins, strict=True)
        )
        if margin > 0 and confidence >= threshold and not is_ambiguous:
            self._match_count += 1
            self._margin_sum += margin
        else:
            self._attempt_count += 1
            self._match_count, self._margin_sum = 0, 0.0
        is_promising = (
            margin > _MIN_PROMISING_MARGIN
            and (confidence >= _MIN_PROMISING_CONFIDENCE or margin > 0)
            and self._attempt_count <= _MAX_ATTEMPT_COUNT
        )
        self._tracklet_box = box if self._match_count or is_promising else None
        self._tracklet_margin = margin
        # A robot derives range from the size, so the box head must have converged.
        is_stable = (
            compute_iou(best.candidate.peak_box, best.candidate.refined_box) > _STABLE_IOU
            or self._match_count >= _MAX_UNSTABLE_COUNT
        )
        is_verified = self._match_count >= _MIN_MATCH_COUNT and self._margin_sum >= _MIN_MARGIN_SUM
        if not (is_verified and is_stable):
            return None
        return Redetection(box, confidence * compute_sigmoid(self._margin_sum / 0.03))

    def suggest_box(self, box: Box, identity: IdentityScores, frame_index: int) -> None:
        """Verify `box`, a second peak or a detection, next if it is the most promising so far."""
        margin = self._compute_margin(identity, self._get_prior(box, frame_index))
        best_margin = self._tracklet_margin if self._tracklet_box else _MIN_PROMISING_MARGIN
        if margin > best_margin and not self._match_count:
            self._start_tracklet()
            self._tracklet_box, self._tracklet_margin = box, margin

    def apply_homography(self, homography: Homography) -> None:
        """Move the candidate under verification with the camera."""
        self._tracklet_box = self._tracklet_box and project_box(self._tracklet_box, homography)

    def _start_tracklet(self) -> None:
        self._attempt_count, self._match_count, self._margin_sum = 0, 0, 0.0

    def _get_prior(self, box: Box, frame_index: int) -> float:
        return self._trajectory.score_box(box, frame_index) if self._trajectory else 0.0

    def _compute_margin(self, identity: IdentityScores, prior: float) -> float:
        """The similarity's excess over what its position and the known distractors require."""
        settings = self._settings.identity
        required = settings.far_threshold + prior * (
            settings.near_threshold - settings.far_threshold
        )
        required -= _WIDE_TARGET_DISCOUNT * self._is_wide
        return identity.target - max(required, identity.distractor + _DISTRACTOR_MARGIN)

    def _limit_aspect(self, observation: Observation) -> Box:
        """Keep the refined box from spreading over the object that has just hidden the target."""
        box, aspect = observation.candidate.refined_box, self._expected.w / self._expected.h
        size = (
            min(box.w, box.h * aspect * _MAX_ASPECT_CHANGE),
            min(box.h, box.w / aspect * _MAX_ASPECT_CHANGE),
        )
        center = observation.candidate.peak_box.center
        return box if size == box.size else Box.from_center(center, size)
