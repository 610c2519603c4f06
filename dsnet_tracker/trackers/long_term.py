"""Long-term tracking of one target: short-term tracking while it is visible, else re-detection."""

import math
from collections import abc

import numpy as np

from dsnet_tracker.core.results import Box, Image, Result, State
from dsnet_tracker.geometry.boxes import compute_iou, compute_visible_fraction
from dsnet_tracker.geometry.crops import get_image_size
from dsnet_tracker.trackers.camera_motion import Homography, project_box
from dsnet_tracker.trackers.candidate import Candidate
from dsnet_tracker.trackers.components import TrackerComponents
from dsnet_tracker.trackers.localizer import TargetLocalizer
from dsnet_tracker.trackers.presence.identity_embedder import extract_patch
from dsnet_tracker.trackers.presence.illumination import IlluminationMonitor, remove_color
from dsnet_tracker.trackers.presence.observation import Observation
from dsnet_tracker.trackers.presence.redetector import Redetector
from dsnet_tracker.trackers.presence.saved_target import SavedTarget
from dsnet_tracker.trackers.presence.trajectory import Trajectory
from dsnet_tracker.trackers.scale.box_update import clamp_box
from dsnet_tracker.trackers.search_region import SearchRegion
from dsnet_tracker.trackers.short_term import ShortTermTracker
from dsnet_tracker.trackers.target_model import TargetModel

_DETECTIONS_PER_FRAME = 3
"""Each costs one pass of the identity network; the others wait for the following frames."""
_MAX_DETECTION_COUNT = 24
_NEVER_SEEN = Box(0.0, 0.0, 0.0, 0.0)


class LongTermTracker:
    """A frame is `get_search_regions`, the localizer on those regions, and `process_candidates`."""

    def __init__(
        self, components: TrackerComponents, model: TargetModel, box: Box, size: tuple[int, int]
    ) -> None:
        """Start TRACKING at `box`, in images of `size` (width, height)."""
        self._settings, self._model, self._image_size = components.settings, model, size
        self._first_size, self._last_box, self._frame_index = box.size, box, 0
        self._short_term = ShortTermTracker(self._settings, model, box, 0)
        self._trajectory = self._short_term.trajectory
        """While LOST, and for the frame after it, the trajectory before the loss."""
        self._redetector: Redetector | None = None
        """Set while the target is LOST."""
        self._illumination, self._has_been_seen = IlluminationMonitor(), True
        self._awaits_colors = False
        """The camera has gone from grey to colour. Images stay grey until the target is located."""
        self._detections: list[Box] = []
        self._result = Result(box, 1.0, State.TRACKING)
        self.state_cause = "the target was selected"
        """Why the state last changed."""
        self.observations: list[Observation] = []
        """Those of the last frame; none if it skipped the network."""

    @classmethod
    def from_image(
        cls,
        components: TrackerComponents,
        image: Image,
        box: Box,
        patches: abc.Iterable[Image] = (),
    ) -> "LongTermTracker":
        """Start TRACKING the target in `box` of `image`. `patches` are earlier views of it."""
        model = TargetModel(components, image, box, [*patches, extract_patch(image, box)])
        tracker = cls(components, model, box, get_image_size(image))
        tracker._illumination.detect_change(image)
        return tracker

    @classmethod
    def from_saved(cls, components: TrackerComponents, saved: SavedTarget) -> "LongTermTracker":
        """Start LOST. The last box orders the search, but is no evidence for a candidate."""
        model = TargetModel(components, saved.context, saved.context_box, saved.patches)
        tracker = cls(components, model, saved.last_box, saved.image_size)
        tracker._has_been_seen = False
        tracker._start_redetection("the target was loaded")
        return tracker

    @property
    def localizer(self) -> TargetLocalizer:
        """Localizes the regions of `get_search_regions`. A change of lighting replaces it."""
        return self._model.localizer

    def export_target(self) -> SavedTarget:
        """Return the trusted views of the target."""
        return SavedTarget(*self._model.export_views(), self._last_box, self._image_size)

    def get_search_regions(self, image: Image) -> list[SearchRegion]:
        """Start a frame. Return the regions to localize: none if the template matches."""
        self._frame_index, self._original_image = self._frame_index + 1, image
        if get_image_size(image) != self._image_size:
            self._change_resolution(*get_image_size(image))
        if self._settings.presence.enabled and (change := self._illumination.detect_change(image)):
            self._model.adapt_to_illumination(change)
            self._awaits_colors = change.adds_color or (
                self._awaits_colors and not change.removes_color
            )
            self._short_term.require_network()
            if self._redetector:
                self._start_redetection(self.state_cause)
        self._image = image = remove_color(image) if self._awaits_colors else image
        if self._redetector:
            expected = self._trajectory.predict_box(self._frame_index)
            return [
                SearchRegion.from_box(
                    clamp_box(box, *self._image_size), image, self._settings.window, prior_scale
                )
                for box, prior_scale in self._redetector.propose_regions(image, expected)
            ]
        self._trajectory = self._short_term.trajectory
        if result := self._short_term.match_template(image):
            self._result = result
            return []
        return self._short_term.get_search_regions(image)

    def process_candidates(self, candidates: abc.Sequence[Candidate]) -> Result:
        """Finish the frame, given one candidate for each of its regions."""
        searching = self._redetector is not None
        self.observations = [self._observe_candidate(each, searching) for each in candidates]
        if self._redetector:
            self._redetect_target(self._redetector)
        elif candidates:
            self._track_target()
        self._process_detections()
        if self._result.state is State.TRACKING or not self._settings.presence.enabled:
            self._last_box = self._result.box
        if self._awaits_colors and self._result.state is State.TRACKING and not searching:
            self._model.learn_colors(self._original_image, self._result.box)
            self._short_term.require_network()
            self._awaits_colors = False
        return self._result

    def add_detections(self, boxes: abc.Iterable[Box]) -> None:
        """Use these boxes in the next frames, as candidates while LOST and else as distractors."""
        boxes = [
            box
            for box in boxes
            if all(map(math.isfinite, box))
            and min(box.size) >= 1
            and compute_visible_fraction(box, *self._image_size) > 0.2
        ]
        self._detections = sorted(
            boxes, key=lambda box: math.dist(box.center, self._last_box.center)
        )
        del self._detections[_MAX_DETECTION_COUNT:]
        if not self._redetector:
            # The nearest may be the target where it was in an earlier frame.
            del self._detections[:1]

    def apply_camera_motion(self, homography: Homography) -> None:
        """Map all positions from the last image's pixels to the next image's."""
        if self._redetector:
            self._redetector.apply_homography(homography)
        else:
            self._short_term.apply_homography(homography)
        if self._redetector or self._trajectory is not self._short_term.trajectory:
            self._trajectory.apply_homography(homography)
        self._detections = [project_box(box, homography) for box in self._detections]

    def reject_redetection(self) -> None:
        """Undo the re-detection of the last frame."""
        self._start_redetection("the re-detection was rejected")

    def _observe_candidate(self, candidate: Candidate, searching: bool) -> Observation:
        observation = self._model.observe_candidate(candidate, searching)
        if searching or self._short_term.needs_identity_check(observation, self._frame_index):
            view, identity = self._model.identify_box(self._image, candidate.refined_box)
            return observation._replace(view=view, identity=identity)
        return observation

    def _track_target(self) -> None:
        result = self._short_term.process_observations(
            self.observations, self._image, self._first_size, self._frame_index
        )
        cause = f"the confidence is {result.confidence:.2f}"
        if self._short_term.is_identity_rejected:
            cause = "the box no longer matches the target's identity"
        if result.state is State.LOST and self._settings.presence.enabled:
            self._start_redetection(cause)
            return
        if result.state is not self._result.state:
            self.state_cause = cause
        self._result = result

    def _redetect_target(self, redetector: Redetector) -> None:
        found = redetector.verify_observations(self.observations, self._frame_index)
        if found:
            box = clamp_box(found.box, *self._image_size)
            self._short_term = ShortTermTracker(self._settings, self._model, box, self._frame_index)
            self._result = Result(box, found.confidence, State.TRACKING)
            self._redetector, self._has_been_seen, self._detections = None, True, []
            self.state_cause = "the target was re-detected"
        elif self._model.identity:
            self._suggest_box(redetector, self.observations[-1].candidate.second_peak_box)

    def _suggest_box(self, redetector: Redetector, box: Box) -> None:
        redetector.suggest_box(
            box, self._model.identify_box(self._image, box)[1], self._frame_index
        )

    def _process_detections(self) -> None:
        boxes = self._detections[:_DETECTIONS_PER_FRAME]
        del self._detections[:_DETECTIONS_PER_FRAME]
        memory, (target_box, _, state) = self._model.identity, self._result
        for box in boxes:
            if self._redetector:
                self._suggest_box(self._redetector, box)
            elif memory and state is State.TRACKING and compute_iou(box, target_box) == 0:
                view = self._model.identify_box(self._image, box)[0]
                assert view
                memory.add_distractor(view.embedding)

    def _start_redetection(self, cause: str) -> None:
        self._model.roll_back()
        prior: Trajectory | None = self._trajectory if self._has_been_seen else None
        self._redetector = Redetector(
            self._settings,
            prior,
            self._model.estimator.mean_histogram,
            self._first_size[0] > self._first_size[1],
        )
        box = self._last_box if self._has_been_seen else _NEVER_SEEN
        self._result, self.state_cause = Result(box, 0.0, State.LOST), cause

    def _change_resolution(self, width: int, height: int) -> None:
        """Carry the target over to another image size. Another aspect ratio is another view."""
        scale_x, scale_y = width / self._image_size[0], height / self._image_size[1]
        scale = math.sqrt(scale_x * scale_y)
        homography = np.diag([scale_x, scale_y, 1.0])
        self.apply_camera_motion(homography)
        self._short_term.require_network()
        self._image_size, self._last_box = (width, height), project_box(self._last_box, homography)
        self._first_size = self._first_size[0] * scale, self._first_size[1] * scale
        is_other_view = self._settings.presence.enabled and abs(scale_x / scale_y - 1) > 0.02
        if self._redetector or is_other_view:
            self._start_redetection("the image size changed")
