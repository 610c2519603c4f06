"""The range of one target, from depth and apparent size, each checked against the other.

A range that is too long drives a robot into its target, so an unresolved conflict withholds it.
"""

import math
import statistics
from collections import deque
from typing import NamedTuple

from dsnet_tracker.core.results import Box
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.localization.depth_surface import Depth, Surface, segment_depth
from dsnet_tracker.localization.measurements import (
    BearingMeasurement,
    BorderGaps,
    PoseUnavailableError,
    RangeMeasurement,
    RangeSource,
)
from dsnet_tracker.localization.size_model import SizeEstimate, SizeModel

MAX_DEPTH = 200.0
"""Metres. A larger depth is in another unit."""
RECALIBRATION_TIME = 1.5
"""Seconds for which a foreground surface must conflict with history before it replaces it."""
_CONTINUITY_TIME = 0.3  # seconds for which the last depth identifies the target's surface
_UNMODELLED_SPEED = 1.5  # m/s by which the range may depart from its prediction
_UNIT_ADVICE = "check depth_unit, target_height and target_width"


class StatedSize(NamedTuple):
    """The real size in metres that the user gave for a target. 0: unknown."""

    height: float = 0.0
    width: float = 0.0


class RangePrediction(NamedTuple):
    """The range in metres that history predicts, and the seconds since its last measurement."""

    distance: float
    age: float


class _DepthAbsentError(PoseUnavailableError):
    """Depth says nothing about the target, so its size may give the range."""


class RangeEstimator:
    """Measures the range of one target, and learns its real size."""

    def __init__(self, initial_box: Box, image_size: tuple[int, int] | None) -> None:
        """`initial_box` selected the target, in an image of `image_size` (width, height).

        For a loaded target `image_size` is None, and only the box's aspect ratio is used.
        """
        self._initial_box, self._is_loaded = initial_box, image_size is None
        self._height_fraction = (
            None if image_size and is_truncated(initial_box, image_size) else 1.0
        )
        """The fraction of the stated height that the box encloses, or None if that is unknown."""
        self._detected_fractions: deque[float] = deque(maxlen=5)
        self._size_model, self._stated_size = SizeModel(), StatedSize()
        self._is_calibrated = False
        """Whether depth has given the size model its scale."""
        self._is_size_consistent = True
        self._quarter_turns, self._time_since_depth = 0, math.inf
        self._last_depth = 0.0, 0.0
        """The last range from depth in metres, and its smoothed rate in metres per second."""
        self._conflict: tuple[float, float] | None = None
        """The range and the duration of a foreground surface that conflicts with history."""

    def get_enclosed_size(self, stated_size: StatedSize) -> StatedSize:
        """Return the real size of what the box encloses, which may be a part of `stated_size`."""
        if self._is_calibrated and self._size_model.height:
            return stated_size._replace(height=self._size_model.height)
        return stated_size._replace(height=stated_size.height * (self._height_fraction or 0.0))

    def add_enclosing_box(self, box: Box, enclosing_box: Box) -> bool:
        """Compare `box` with a detection of the whole target; return whether ranges change."""
        if not self._is_size_consistent:  # an occluder shortens the detection too
            return False
        axis = 2 if self._quarter_turns % 2 else 3
        self._detected_fractions.append(min(box[axis] / enclosing_box[axis], 1.0))
        fraction, previous = statistics.median_low(self._detected_fractions), self._height_fraction
        # Smaller differences are the detector's own noise.
        if previous is None or abs(fraction / previous - 1) > 0.1:
            self._height_fraction = fraction
            if previous and not (self._is_calibrated or self._stated_size.width):
                self._size_model.scale_sizes(fraction / previous)
                return True
        return False

    def measure_range(
        self,
        measurement: BearingMeasurement,
        depth: Depth | None,
        stated_size: StatedSize,
        elapsed: float,
        prediction: RangePrediction | None = None,
        camera_height: float | None = None,
    ) -> RangeMeasurement:
        """Return the range to the centre of the box.

        Args:
            depth: The aligned depth image, if there is one.
            elapsed: Seconds since the previous call.
            prediction: The range that the position filter expects, if it has a recent state.
            camera_height: Metres above the ground, if TF gives it.

        Raises:
            PoseUnavailableError: No range is reliable.
        """
        self._time_since_depth += elapsed
        self._quarter_turns = measurement.quarter_turns
        size, size_error = None, None
        try:
            size = self._estimate_from_size(measurement, stated_size, elapsed, camera_height)
        except PoseUnavailableError as error:
            size_error = error
        self._is_size_consistent = size is not None or not self._size_model.is_initialized
        if depth is not None:
            try:
                return self._measure_from_depth(measurement, depth, size, elapsed, prediction)
            except _DepthAbsentError:
                if not (self._size_model.is_initialized or any(stated_size)):
                    raise
        if size is None:
            assert size_error
            raise size_error
        distance = size.distance / measurement.elevation_cosine
        noise = distance * (0.015 + 1 / max(measurement.box.size))
        return RangeMeasurement(distance, noise, size.relative_error * distance, RangeSource.SIZE)

    def _estimate_from_size(
        self,
        measurement: BearingMeasurement,
        stated_size: StatedSize,
        elapsed: float,
        camera_height: float | None,
    ) -> SizeEstimate:
        if stated_size != self._stated_size:
            self._stated_size = stated_size
            if not self._is_calibrated:
                self._size_model = SizeModel()
        if not self._size_model.is_initialized:
            self._initialize_size_model(measurement, camera_height)
        return self._size_model.estimate_distance(measurement, elapsed)

    def _initialize_size_model(
        self, measurement: BearingMeasurement, camera_height: float | None
    ) -> None:
        """Scale the size model by the stated size, where the box is known to span it."""
        height, width = self._stated_size
        if not (height or width):
            raise PoseUnavailableError(
                "no depth image matches the frame, and the target's size is not stated"
            )
        box, initial_box = measurement.box, self._initial_box
        if self._is_loaded and box.h / box.w < 0.85 * initial_box.h / initial_box.w:
            raise PoseUnavailableError(
                "the box is shorter for its width than the saved one: the target may be occluded"
            )
        is_box_complete = not (self._is_loaded or self._height_fraction is None) and bool(
            compute_iou(box, initial_box) > 0.85
        )
        has_width = is_box_complete or not measurement.is_width_truncated
        has_height = is_box_complete or (has_width and not measurement.is_height_truncated)
        if self._height_fraction is None and has_height and camera_height:
            self._confirm_height_on_ground(measurement, camera_height)
        distances = [width / measurement.width_slope] if width and has_width else []
        if height and has_height and measurement.is_upright and self._height_fraction:
            distances.append(height * self._height_fraction / measurement.height_slope)
        if distances:
            self._size_model.learn_sizes(measurement, min(distances), 0.0, is_box_complete)
        elif self._height_fraction is None:
            raise PoseUnavailableError(
                "the image's edge cut the first box, so it may not span the stated size: "
                "select the target while it is fully in view"
            )

    def _confirm_height_on_ground(
        self, measurement: BearingMeasurement, camera_height: float
    ) -> None:
        """Accept the box as complete if the stated height puts its lower edge on the ground."""
        height = self._stated_size.height
        # A camera near the target's height sees a partial box on the ground too.
        if 0.15 * height < camera_height < 0.65 * height:
            implied_camera_height = -measurement.bottom_slope * height / measurement.height_slope
            if abs(implied_camera_height / camera_height - 1) < 0.06:
                self._height_fraction = 1.0

    def _measure_from_depth(
        self,
        measurement: BearingMeasurement,
        depth: Depth,
        size: SizeEstimate | None,
        elapsed: float,
        prediction: RangePrediction | None,
    ) -> RangeMeasurement:
        width, height = measurement.camera.size
        if abs(depth.shape[1] * height / (depth.shape[0] * width) - 1) > 0.02:
            raise _DepthAbsentError(
                f"the depth image is {depth.shape[1]}×{depth.shape[0]}, which is not the aspect "
                f"ratio of the {width}×{height} colour image: align them"
            )
        axis_cosine = float(measurement.camera.rotation[2] @ measurement.bearing)
        if axis_cosine < 0.1:
            raise _DepthAbsentError("the target is too far off the optical axis for a depth image")
        surfaces, foreground, hole_fraction, has_enclosed_hole = segment_depth(
            depth, measurement.box, (width, height), measurement.quarter_turns
        )
        size_range = size.distance / measurement.elevation_cosine if size else None
        matches = [
            surface
            for surface in surfaces
            if (surface is foreground or self._is_calibrated)
            and self._matches_history(
                surface.depth / axis_cosine, surface is foreground, surface, size_range, prediction
            )
        ]
        if foreground and foreground in matches:
            surface = foreground
        elif matches:
            surface = max(matches, key=lambda match: match.fraction)
        elif foreground:
            surface = foreground
        elif has_enclosed_hole and not self._is_calibrated:
            raise PoseUnavailableError(
                "depth has a hole on the target, and the box is too loose to span its size"
            )
        else:
            self._conflict = None
            raise _DepthAbsentError(
                "the box holds no clear depth: the target may be too near or too far for the sensor"
            )
        distance = surface.depth / axis_cosine
        horizontal_distance = distance * measurement.elevation_cosine
        self._check_stated_size(measurement, surface, horizontal_distance)
        if not matches:
            self._wait_for_recalibration(distance, elapsed, hole_fraction < 0.3)
        if not (matches and self._is_calibrated):
            self._size_model = SizeModel()
        if surface is foreground or surface.is_bounded:
            self._size_model.learn_sizes(measurement, horizontal_distance, elapsed)
        last_distance, range_rate = self._last_depth
        if self._time_since_depth > 0:
            range_rate += 0.3 * ((distance - last_distance) / self._time_since_depth - range_rate)
        self._last_depth = distance, range_rate
        self._is_calibrated, self._time_since_depth, self._conflict = True, 0.0, None
        noise = 0.01 + 0.002 * distance**2 + 0.25 * surface.spread
        return RangeMeasurement(
            distance, noise, 0.01 * distance + surface.spread, RangeSource.DEPTH
        )

    def _matches_history(
        self,
        distance: float,
        is_foreground: bool,
        surface: Surface,
        size_range: float | None,
        prediction: RangePrediction | None,
    ) -> bool:
        """Return whether a surface at `distance` continues the target's range and size."""
        # A passer-by who was rejected stays rejected, although the tolerance below grows.
        if (
            self._is_calibrated
            and self._conflict
            and self._conflict[1] > 0
            and is_foreground
            and _is_same_range(distance, self._conflict[0])
        ):
            return False
        if prediction is not None:
            tolerance = 0.1 + 0.05 * distance + _UNMODELLED_SPEED * prediction.age
            if not self._is_calibrated or self._time_since_depth > _CONTINUITY_TIME:
                tolerance += 0.15 * distance  # the prediction has the bias of a range from size
            if abs(distance - prediction.distance) > tolerance:
                return False
        if not self._is_calibrated:
            return True
        # Ranges from size in between must not lead the prediction over to another surface.
        last_distance, range_rate = self._last_depth
        if self._time_since_depth <= 2 * _CONTINUITY_TIME and prediction:
            reach = (abs(range_rate) + _UNMODELLED_SPEED) * self._time_since_depth
            if abs(distance - last_distance) > 0.1 + 0.05 * distance + reach:
                return False
        is_target_shaped = is_foreground or surface.is_bounded
        if prediction and self._time_since_depth <= _CONTINUITY_TIME and is_target_shaped:
            return True
        if size_range is not None:
            return abs(math.log(distance / size_range)) < (0.25 if is_target_shaped else 0.12)
        return is_foreground and surface.is_bounded

    def _check_stated_size(
        self, measurement: BearingMeasurement, surface: Surface, horizontal_distance: float
    ) -> None:
        """Raise if the depth gives the box a real size that the stated size rules out."""
        if surface.depth > MAX_DEPTH:
            raise PoseUnavailableError(f"the depth is {surface.depth:.0f} m: check depth_unit")
        height, width = self._stated_size
        slope = measurement.height_slope if height else measurement.width_slope
        if stated := height or width:
            # A box may be loose, or enclose only a part of the target, but not without limit.
            implied = horizontal_distance * slope
            if not 0.125 < implied / stated < (1.7 if surface.is_bounded else 1.35):
                raise PoseUnavailableError(
                    f"depth gives the box a size of {implied:.2f} m, which contradicts the stated "
                    f"{stated:g} m: {_UNIT_ADVICE}"
                )

    def _wait_for_recalibration(self, distance: float, elapsed: float, is_dense: bool) -> None:
        """Raise until a foreground surface has conflicted with history for RECALIBRATION_TIME."""
        previous, duration = self._conflict or (math.inf, 0.0)
        is_same = is_dense and _is_same_range(distance, previous)
        self._conflict = distance, duration + min(elapsed, 0.2) if is_same else 0.0
        if self._conflict[1] < RECALIBRATION_TIME:
            raise PoseUnavailableError(
                f"the depth in the box, {distance:.1f} m, conflicts with the target's size or "
                "recent range: another object may be in front of or behind it"
            )


def _is_same_range(first: float, second: float) -> bool:
    return abs(first - second) < 0.1 + 0.1 * first


def is_truncated(box: Box, image_size: tuple[int, int]) -> bool:
    """Return whether a box from a user or a detector ends at the border of the image.

    A box that extends well past the border states the target's whole extent, and is not truncated.
    """
    gaps, lengths = BorderGaps.from_box(box, image_size), (box.h, box.h, box.w, box.w)
    return any(-0.05 < gap < 0.02 + 1 / length for gap, length in zip(gaps, lengths, strict=True))
