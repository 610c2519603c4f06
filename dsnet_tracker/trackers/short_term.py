"""Frame-to-frame tracking of a visible target, until its state becomes LOST."""

import math
from collections import abc
from typing import NamedTuple

from dsnet_tracker.core.results import Box, Image, Result, State
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.geometry.crops import get_image_size
from dsnet_tracker.trackers.box_motion_model import BoxMotionModel
from dsnet_tracker.trackers.camera_motion import Homography, project_box
from dsnet_tracker.trackers.presence.confidence import compute_sigmoid
from dsnet_tracker.trackers.presence.identity_memory import IdentityScores
from dsnet_tracker.trackers.presence.observation import Observation
from dsnet_tracker.trackers.presence.state_machine import TrackStateMachine
from dsnet_tracker.trackers.presence.trajectory import Trajectory
from dsnet_tracker.trackers.scale import box_update
from dsnet_tracker.trackers.search_region import NARROW_PRIOR, SearchRegion
from dsnet_tracker.trackers.settings import TrackerSettings
from dsnet_tracker.trackers.target_model import TargetModel
from dsnet_tracker.trackers.template_matcher import TemplateMatcher

_IDENTITY_SOFTNESS = 0.02
"""The change of similarity that changes the identity's log-odds by 1."""
_POSE_CHANGE_PROBABILITY, _POSE_CHANGE_MARGIN = 0.08, 0.18
_CERTAIN_IDENTITY, _REJECTED_IDENTITY = 0.97, 0.3
"""Identity probabilities. Between them a frame is reported, but not trusted."""
_DROP_PER_DISSIMILARITY = 0.7
"""A target whose views usually differ, such as a dancer, is allowed a larger drop."""
_CHECK_INTERVAL = 4
"""The identity is checked at least this often, in frames, and whenever one of these is crossed:"""
_MIN_UNCHECKED_CONFIDENCE, _MAX_UNCHECKED_PEAK_RATIO = 0.8, 0.6
_MIN_LEAD = 0.12
"""With a smaller lead in similarity over a distractor, every frame is checked."""
_DOUBTS_BEFORE_STRICT = 2
_DISTRACTOR_TOLERANCE = 0.05
_DISTRACTOR_PEAK_RATIOS = 0.52, 0.42
"""The second peak ratio that makes a distractor, before and after the interval."""
_DISTRACTOR_INTERVAL = 12
"""In frames."""


class _Selection(NamedTuple):
    observation: Observation
    identity_probability: float
    is_alternative: bool


class ShortTermTracker:
    """Exists from the first frame or a re-detection to the frame in which the target is lost."""

    def __init__(
        self, settings: TrackerSettings, model: TargetModel, box: Box, frame_index: int
    ) -> None:
        self._settings, self._model, self.box = settings, model, box
        self.trajectory = Trajectory(box, frame_index)
        self.is_identity_rejected = False
        self._motion, self._state_machine = BoxMotionModel(), TrackStateMachine(settings.presence)
        self._matcher: TemplateMatcher | None = None
        self._alternative: Box | None = None
        """A second hypothesis to search next, while the identity at `box` is in doubt."""
        self._distractor_index = frame_index - _DISTRACTOR_INTERVAL
        self._check_due_index = frame_index
        self._former_box = box
        self._doubt_count = 0
        """The consecutive network passes that were not TRACKING."""

    def apply_homography(self, homography: Homography) -> None:
        """Account for a change of the camera's pose or resolution."""
        self.box = project_box(self.box, homography)
        self._alternative = self._alternative and project_box(self._alternative, homography)
        self.trajectory.apply_homography(homography)

    def require_network(self) -> None:
        """Run the network on the next frame, even if the template would match."""
        self._matcher = None

    def match_template(self, image: Image) -> Result | None:
        """Return the frame's result if the target's pixels are unchanged, else None."""
        if self._matcher and (box := self._matcher.find_box(image, self._predict_box())):
            self._move_box(box_update.clamp_box(box, *get_image_size(image)))
            return Result(self.box, self._matcher.confidence, State.TRACKING)
        self._matcher = None
        return None

    def get_search_regions(self, image: Image) -> list[SearchRegion]:
        """Return one region for each search scale, and then one for the alternative."""
        self.box = box_update.clamp_box(self.box, *get_image_size(image))
        center, window = self._predict_box().center, self._settings.window
        regions = [
            SearchRegion.from_box(
                Box.from_center(center, (self.box.w * scale, self.box.h * scale)), image, window
            )
            for scale in box_update.get_search_scales(self._settings.size)
        ]
        if self._alternative:
            box = box_update.clamp_box(self._alternative, *get_image_size(image))
            regions.append(SearchRegion.from_box(box, image, window, NARROW_PRIOR))
        return regions

    def needs_identity_check(self, observation: Observation, frame_index: int) -> bool:
        """Whether to embed a candidate. An unambiguous one may rely on the last check."""
        return (
            frame_index >= self._check_due_index
            or observation.localization_confidence < _MIN_UNCHECKED_CONFIDENCE
            or observation.features.second_peak_ratio > _MAX_UNCHECKED_PEAK_RATIO
        )

    def process_observations(
        self,
        observations: abc.Sequence[Observation],
        image: Image,
        first_size: box_update.Size,
        frame_index: int,
    ) -> Result:
        """Compute the confidence and the state, and update the model, for one network pass."""
        presence = self._settings.presence
        observation, identity_probability, is_alternative = self._select_observation(observations)
        confidence = observation.localization_confidence * identity_probability
        state, should_learn = self._state_machine.update_state(confidence)
        self._doubt_count = 0 if state is State.TRACKING else self._doubt_count + 1
        weight = min(confidence / presence.full_trust, 1) if presence.enabled else 1
        box = box_update.estimate_box(
            observation.candidate, self._settings.size, first_size, weight
        )
        box = box_update.clamp_box(box, *get_image_size(image))
        self.is_identity_rejected = identity_probability < _REJECTED_IDENTITY
        if self.is_identity_rejected and self._doubt_count >= _DOUBTS_BEFORE_STRICT:
            self._model.roll_back()
        if is_alternative:
            self.box, self._motion = box, BoxMotionModel()
        elif should_learn or confidence >= presence.lose or not presence.enabled:
            self._move_box(box)
        if (should_learn and not self.is_identity_rejected) or not presence.enabled:
            self._model.update_model(observation, box, weight)
        self._alternative = None
        is_contested = observation.identity.target - observation.identity.distractor < _MIN_LEAD
        if observation.view:
            is_certain = identity_probability >= _CERTAIN_IDENTITY and state is State.TRACKING
            self._check_due_index = frame_index + _CHECK_INTERVAL * (
                is_certain and not is_contested
            )
        if identity_probability < _CERTAIN_IDENTITY:
            self._alternative = self._find_alternative(observation, image, frame_index)
            if state is State.TRACKING:
                self._model.confirm_identity(observation, box, frame_index)
        elif should_learn:
            self._model.confirm_identity(observation, box, frame_index)
            self.trajectory.add_box(box, frame_index)
            if state is State.TRACKING:
                self._record_distractor(observation, image, frame_index)
            if state is State.TRACKING and not is_contested:
                region, growth = observation.candidate.region, self._motion.growth
                self._matcher = TemplateMatcher.create_if_safe(
                    self._settings.glance, region, box, confidence, growth
                )
        return Result(self.box, confidence, state)

    def _select_observation(self, observations: abc.Sequence[Observation]) -> _Selection:
        penalties = box_update.get_search_scales(self._settings.size).values()
        pairs = zip(observations, penalties, strict=False)
        best = max(pairs, key=lambda pair: pair[0].candidate.peak * pair[1])[0]
        is_alternative = (
            self._alternative is not None
            and self._compute_margin(observations[-1].identity)
            > max(self._compute_margin(best.identity) + 0.03, 0)
            and observations[-1].localization_confidence >= self._settings.presence.learn
        )
        best = observations[-1] if is_alternative else best
        margin = self._compute_margin(best.identity)
        # The second term keeps a moderate mismatch UNCERTAIN, since it may be a change of pose.
        probability = max(
            compute_sigmoid(margin / _IDENTITY_SOFTNESS),
            _POSE_CHANGE_PROBABILITY
            * compute_sigmoid((margin + _POSE_CHANGE_MARGIN) / _IDENTITY_SOFTNESS),
        )
        return _Selection(best, probability, is_alternative)

    def _compute_margin(self, identity: IdentityScores) -> float:
        """The similarity's excess over the rejection threshold and over the nearest distractor."""
        if self._model.identity is None:
            return math.inf
        mean = self._model.identity.mean_similarity
        threshold = mean - self._settings.identity.max_drop - _DROP_PER_DISSIMILARITY * (1 - mean)
        if self._doubt_count >= _DOUBTS_BEFORE_STRICT:  # The box may have moved to someone else.
            threshold = max(threshold, min(self._settings.identity.near_threshold, mean - 0.1))
        return identity.target - max(threshold, identity.distractor - _DISTRACTOR_TOLERANCE)

    def _find_alternative(
        self, observation: Observation, image: Image, frame_index: int
    ) -> Box | None:
        """Return the second peak if it resembles the target more, else the predicted box."""
        second_box = observation.candidate.second_peak_box
        if self._model.identify_box(image, second_box)[1].target > observation.identity.target:
            return second_box
        predicted = self.trajectory.predict_box(frame_index + 1)
        return predicted if compute_iou(predicted, self.box) < 0.6 else None

    def _record_distractor(self, observation: Observation, image: Image, frame_index: int) -> None:
        """Embed a strong second peak, or else the background that the target has vacated."""
        candidate, memory = observation.candidate, self._model.identity
        elapsed = frame_index - self._distractor_index
        offset = candidate.second_peak_box.center[0] - self.box.center[0]
        # A higher second peak is likelier to be an approaching look-alike, so it is due sooner.
        min_ratio = _DISTRACTOR_PEAK_RATIOS[elapsed >= _DISTRACTOR_INTERVAL]
        if not memory or elapsed < _CHECK_INTERVAL - 1:
            return
        if candidate.second_peak >= min_ratio * candidate.peak and abs(offset) > 0.4 * self.box.w:
            # A box that overlaps the target would resemble it.
            offset = math.copysign(max(abs(offset), self.box.w), offset)
            box = candidate.second_peak_box._replace(x=self.box.x + offset)
        elif elapsed >= _DISTRACTOR_INTERVAL and compute_iou(self._former_box, self.box) == 0:
            box, self._former_box = self._former_box, self.box
        else:
            return
        self._distractor_index = frame_index
        if view := self._model.identify_box(image, box)[0]:
            memory.add_distractor(view.embedding)

    def _predict_box(self) -> Box:
        return self._motion.predict_box(self.box, self._settings.window.momentum)

    def _move_box(self, box: Box) -> None:
        self._motion.observe_step(self.box, box)
        self.box = box
