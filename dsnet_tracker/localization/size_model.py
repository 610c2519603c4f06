"""Distance from apparent size, checked against the target's learned geometry.

Four cues each give a horizontal distance: the box's height, its width, and the elevations of its
top and bottom edges. When the target recedes, all four shrink by one factor about the horizon.
When it is occluded or crouches, its height shrinks and one edge stays, so that the cues disagree.
"""

import math
from typing import NamedTuple

from dsnet_tracker.localization.measurements import (
    BORDER_MARGIN,
    BearingMeasurement,
    PoseUnavailableError,
)

MAX_DISAGREEMENT = 0.88
"""The smallest ratio between two cues' distances at which a distance is still given."""
_EDGE_JITTER = 0.025  # of the box's height
_ANCHOR_SCALE_STEP = 0.12
_SMOOTHING_TIME = 0.12  # seconds
_PITCH_DECAY_TIME, _DEPTH_LEARNING_TIME, _WIDTH_LEARNING_TIME = 10.0, 0.7, 3.0  # seconds
_MAX_WIDTH_VARIATION = 0.22
_MIN_BORDER_GAP = 0.01
"""Of the box's height. Between this and BORDER_MARGIN, the height is a weak cue."""
_MAX_FUSED_DEVIATION = 0.2  # in log distance


class SizeEstimate(NamedTuple):
    """A horizontal distance in metres, and its standard deviation as a fraction of it."""

    distance: float
    relative_error: float


class _EdgeCue(NamedTuple):
    """The distance that one edge gives, and the interval that its uncertainty allows."""

    distance: float
    lower: float
    upper: float


class SizeModel:
    """The real height, width and edge elevations of what a box encloses. Lengths are metres."""

    def __init__(self) -> None:
        self._sizes: dict[str, float] = {}
        """ "height", "width", and "top" and "bottom" above the camera, each once it was seen.

        "weak_height" is the height, learned also from boxes that are near the border.
        """
        self._sample_counts: dict[str, int] = {}
        self._width_variance = 0.05**2
        self._horizon = self._pitch_uncertainty = self._vertical_excursion = 0.0  # slopes
        self._do_edges_agree, self._has_lost_height = True, False
        self._anchor: BearingMeasurement | None = None
        """The smoothed measurement against which vertical motion is accumulated."""
        self._smoothed: BearingMeasurement | None = None
        self._untruncated_distance = math.inf
        """The last distance at which the box was clear of the image's sides."""

    @property
    def is_initialized(self) -> bool:
        return bool(self._sizes)

    @property
    def height(self) -> float | None:
        """The learned height, once the box has been clear of the border."""
        return self._sizes.get("height")

    def scale_sizes(self, factor: float) -> None:
        """Multiply every length, and so every later distance, by `factor`."""
        self._sizes = {name: size * factor for name, size in self._sizes.items()}
        self._untruncated_distance *= factor

    def compute_max_distance(self, measurement: BearingMeasurement) -> float:
        """Return an upper bound on the distance: occlusion and truncation only shrink a box."""
        return min(
            self._sizes.get("height", math.inf) / measurement.height_slope,
            self._sizes.get("width", math.inf) / measurement.width_slope * 1.3,
        )

    def learn_sizes(
        self,
        measurement: BearingMeasurement,
        distance: float,
        elapsed: float,
        is_box_complete: bool = False,
    ) -> None:
        """Update all sizes from a horizontal `distance` that was measured by other means.

        Args:
            elapsed: Seconds since the previous measurement.
            is_box_complete: Whether the box is known to enclose the target, even past the border.
        """
        for name, slope in self._get_slopes(measurement, is_box_complete).items():
            self._sample_counts[name] = count = self._sample_counts.get(name, 0) + 1
            duration = _WIDTH_LEARNING_TIME if name == "width" else _DEPTH_LEARNING_TIME
            self._update_size(name, slope * distance, max(1 / count, min(elapsed, 0.2) / duration))
        if is_box_complete or not measurement.is_width_truncated:
            self._untruncated_distance = distance

    def estimate_distance(self, measurement: BearingMeasurement, elapsed: float) -> SizeEstimate:
        """Return the horizontal distance. `elapsed` is the seconds since the last measurement.

        Raises:
            PoseUnavailableError: The cues disagree, or the image border truncates all of them.
        """
        self._track_horizon(measurement, elapsed)
        slopes = self._get_slopes(measurement)
        edges = [
            cue
            for name in ("top", "bottom")
            if name in slopes and (cue := self._read_edge(name, slopes[name], measurement))
        ]
        uses_height = "height" in slopes and "height" in self._sizes
        if uses_height:
            estimate = self._estimate_from_height(measurement, edges)
        else:
            estimate = self._estimate_near_border(measurement, edges, slopes)
        # A box that is narrower than the target may have retreated from the border.
        width = measurement.width_slope * estimate.distance
        missing_width = max(self._sizes.get("width", 0) / width - 1, 0)
        is_at_side = (
            min(measurement.gaps.left, measurement.gaps.right) < BORDER_MARGIN + missing_width
        )
        if not is_at_side or math.isinf(self._untruncated_distance):
            self._untruncated_distance = estimate.distance
        elif estimate.distance > 1.1 * self._untruncated_distance:
            # A tracker shrinks both dimensions of a box that leaves by the image's side.
            raise PoseUnavailableError("the image's edge cuts the box, so its size gives no range")
        for name, slope in slopes.items():
            if name not in self._sizes and not is_at_side:
                self._sizes[name] = slope * estimate.distance
        if uses_height and not is_at_side:
            # Without a precise edge, only the width reveals slow occlusion, so it adapts slowly.
            duration = _WIDTH_LEARNING_TIME if any(map(_is_precise, edges)) else 20.0
            rate = min(elapsed, 0.2) / duration
            self._update_size("width", slopes["width"] * estimate.distance, rate)
        return estimate

    def _estimate_from_height(
        self, measurement: BearingMeasurement, edges: list[_EdgeCue]
    ) -> SizeEstimate:
        by_height = self._sizes["height"] / measurement.height_slope
        distance = min([by_height, *(edge.upper for edge in edges)])
        self._do_edges_agree = distance > 0.97 * by_height
        if "width" in self._sizes and not measurement.is_width_truncated:
            by_width = self._sizes["width"] / measurement.width_slope
            # A person who turns or strides changes width. Two precise edges tell that apart.
            is_confirmed = sum(map(_is_precise, edges)) == 2
            distance = min(distance, by_width * (1.7 if is_confirmed else 1 + _MAX_WIDTH_VARIATION))
            # An edge that agrees with the width is no result of pitch.
            if edges and not self._moves_vertically(measurement):
                by_edge = min(edge.distance for edge in edges)
                distance = min(distance, 1.04 * max(by_width, by_edge))
            self._has_lost_height = by_width < 0.9 * by_height
            if by_height < MAX_DISAGREEMENT * min(
                by_width, max((edge.lower for edge in edges), default=0)
            ):
                raise PoseUnavailableError(
                    "the box has grown in height only, so it encloses more than the known size"
                )
        if distance < MAX_DISAGREEMENT * by_height:
            raise PoseUnavailableError(
                "the box has shrunk without receding: the target is partly occluded or crouches"
            )
        return SizeEstimate(distance, 0.06 + (by_height / distance - 1))

    def _estimate_near_border(
        self, measurement: BearingMeasurement, edges: list[_EdgeCue], slopes: dict[str, float]
    ) -> SizeEstimate:
        """Fuse the cues that remain near the image's top or bottom, by inverse variance."""
        cues = [
            SizeEstimate(edge.distance, 0.03 + math.log(edge.upper / edge.distance))
            for edge in edges
            if edge.upper < 1.2 * edge.distance
        ]
        if "width" in self._sizes and min(measurement.gaps.left, measurement.gaps.right) > 0.02:
            by_width = self._sizes["width"] / measurement.width_slope
            cues.append(SizeEstimate(by_width, math.sqrt(0.08**2 + self._width_variance)))
        elif measurement.is_width_truncated:
            cues = []
        if not cues:
            raise PoseUnavailableError(
                "the image's edge cuts the box, so its size gives no range"
                if measurement.is_upright
                else "the view is too steep or too oblique for the target's height to give a range"
            )
        if "weak_height" in slopes and "weak_height" in self._sizes:
            by_height = self._sizes["weak_height"] / slopes["weak_height"]
            # Far beyond the other cues, it only shows that the target is truncated after all.
            if by_height < 1.5 * min(cue.distance for cue in cues):
                cues.append(SizeEstimate(by_height, 0.08))
        weights = [cue.relative_error**-2 for cue in cues]
        logs = [math.log(cue.distance) for cue in cues]
        mean = sum(weight * log for weight, log in zip(weights, logs, strict=True)) / sum(weights)
        distance = math.exp(mean)
        if measurement.is_upright:
            distance = min(distance, self.compute_max_distance(measurement))
        deviation = max(abs(log - math.log(distance)) for log in logs)
        if deviation > _MAX_FUSED_DEVIATION:
            raise PoseUnavailableError(
                "the image's edge cuts the box, and its width and its visible edges disagree"
            )
        return SizeEstimate(distance, math.sqrt(1 / sum(weights) + 0.06**2 + deviation**2 / 4))

    def _get_slopes(
        self, measurement: BearingMeasurement, is_box_complete: bool = False
    ) -> dict[str, float]:
        """Return the slope of each cue that the image border does not truncate."""
        slopes = {}
        if is_box_complete or not measurement.is_width_truncated:
            slopes["width"] = measurement.width_slope
        if measurement.is_upright:
            if is_box_complete or measurement.gaps.top >= BORDER_MARGIN:
                slopes["top"] = measurement.top_slope - self._horizon
            if is_box_complete or measurement.gaps.bottom >= BORDER_MARGIN:
                slopes["bottom"] = measurement.bottom_slope - self._horizon
            if "top" in slopes and "bottom" in slopes:
                slopes["height"] = measurement.height_slope
            if is_box_complete or min(measurement.gaps[:2]) >= _MIN_BORDER_GAP:
                slopes["weak_height"] = measurement.height_slope
        return slopes

    def _update_size(self, name: str, size: float, rate: float) -> None:
        previous = self._sizes.get(name, size)
        self._sizes[name] = previous + rate * (size - previous)
        if name == "width":
            deviation = math.log(size / previous)
            self._width_variance += min(rate, 0.1) * (deviation**2 - self._width_variance)

    def _read_edge(
        self, name: str, slope: float, measurement: BearingMeasurement
    ) -> _EdgeCue | None:
        """Return the cue of one edge, or None if the edge is unknown or too near the horizon."""
        size = self._sizes.get(name, 0.0)
        tolerance = _EDGE_JITTER * measurement.height_slope + self._pitch_uncertainty
        if size * slope <= 0 or abs(slope) <= 2 * tolerance:
            return None
        size, slope = abs(size), abs(slope)
        return _EdgeCue(size / slope, size / (slope + tolerance), size / (slope - tolerance))

    def _track_horizon(self, measurement: BearingMeasurement, elapsed: float) -> None:
        """Attribute to pitch or terrain the vertical motion that range and occlusion leave over."""
        decay = math.exp(-min(elapsed, 0.2) / _PITCH_DECAY_TIME)
        self._pitch_uncertainty *= decay
        self._vertical_excursion *= decay
        anchor = self._anchor
        if measurement.is_height_truncated or not measurement.is_upright:
            return
        measurement = self._smoothed = _smooth_slopes(self._smoothed, measurement, elapsed)
        if anchor is None:
            self._anchor = measurement
            return
        height_change = measurement.height_slope - anchor.height_slope
        scale_change = height_change / anchor.height_slope
        center = (anchor.top_slope + anchor.bottom_slope) / 2
        shift = (measurement.top_slope + measurement.bottom_slope) / 2 - center
        by_range = (center - self._horizon) * scale_change
        by_occlusion = abs(height_change) / 2
        residual = shift - min(
            max(shift, min(by_range, -by_occlusion)), max(by_range, by_occlusion)
        )
        if abs(residual) < 1.5 * _EDGE_JITTER * measurement.height_slope:
            if abs(scale_change) < _ANCHOR_SCALE_STEP:
                return
            residual = 0.0
        # Without TF the horizon is unknown. A box that keeps its aspect ratio while both of its
        # edges move has changed range, whichever row it scales about.
        aspect_change = measurement.width_slope / anchor.width_slope / (1 + scale_change) - 1
        # Pitch changes no dimension. A box that shrinks unevenly is being occluded, and slides.
        is_uneven = abs(aspect_change) > 0.08 or not self._do_edges_agree
        if scale_change < 0 and is_uneven and 0 < abs(residual) < 0.1 * anchor.height_slope:
            return
        is_uniform_scaling = abs(aspect_change) < 0.06 and abs(shift) < 0.65 * by_occlusion
        if residual or (is_uniform_scaling and not measurement.is_up_measured):
            if not residual:
                residual = shift - by_range
            self._vertical_excursion += residual
            self._pitch_uncertainty = max(self._pitch_uncertainty, abs(residual))
            if self._moves_vertically(measurement):
                self._pitch_uncertainty = max(
                    self._pitch_uncertainty, abs(self._vertical_excursion)
                )
            self._shift_horizon(measurement, residual)
        self._anchor = measurement

    def _moves_vertically(self, measurement: BearingMeasurement) -> bool:
        """Return whether the camera or the target moves too freely for its edges to be cues."""
        excursion = max(abs(self._vertical_excursion), self._pitch_uncertainty)
        return excursion > 0.15 * measurement.height_slope

    def _shift_horizon(self, measurement: BearingMeasurement, residual: float) -> None:
        moves_vertically = self._moves_vertically(measurement)
        if self._has_lost_height and not moves_vertically:
            return  # the box of a partly occluded target slides a little
        if (self._do_edges_agree or moves_vertically) and "height" in self._sizes:
            # Solve for the horizon, because summed residuals would drift.
            top_fraction = self._sizes["top"] / self._sizes["height"]
            self._horizon = measurement.top_slope - top_fraction * measurement.height_slope
        else:
            self._horizon += residual


def _smooth_slopes(
    previous: BearingMeasurement | None, current: BearingMeasurement, elapsed: float
) -> BearingMeasurement:
    """Average out a tracker's jitter, which would otherwise read as pitch."""
    if previous is None:
        return current
    weight = math.exp(-elapsed / _SMOOTHING_TIME)
    return current._replace(
        top_slope=current.top_slope + weight * (previous.top_slope - current.top_slope),
        bottom_slope=current.bottom_slope + weight * (previous.bottom_slope - current.bottom_slope),
        width_slope=current.width_slope + weight * (previous.width_slope - current.width_slope),
    )


def _is_precise(edge: _EdgeCue) -> bool:
    return edge.upper < 1.12 * edge.distance
