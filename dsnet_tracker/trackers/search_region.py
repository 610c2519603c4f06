"""The crop in which a tracker searches for its target."""

from typing import NamedTuple

from dsnet_tracker.core.results import Box, Image
from dsnet_tracker.geometry.crops import Crop, compute_window_size
from dsnet_tracker.trackers.settings import WindowSettings

NO_PRIOR, NARROW_PRIOR, DEFAULT_PRIOR = 0.0, 0.3, 1.0
"""Values of `SearchRegion.prior_scale`. The narrow prior selects one of two adjacent objects."""


class SearchRegion(NamedTuple):
    """A square crop around the box in which the target is expected."""

    expected: Box
    """In image pixels."""
    crop: Crop
    pixels: Image
    """(side, side, 3), BGR."""
    prior_scale: float
    """The width of the position prior, as a multiple of `window.prior`; 0 for no prior."""

    @classmethod
    def from_box(
        cls, expected: Box, image: Image, window: WindowSettings, prior_scale: float = DEFAULT_PRIOR
    ) -> "SearchRegion":
        """Extract the region that `window` defines around `expected` from `image`."""
        size = compute_window_size(expected.size, window.context, window.warp)
        crop = Crop(Box.from_center(expected.center, size), window.side)
        return cls(expected, crop, crop.extract(image), prior_scale)
