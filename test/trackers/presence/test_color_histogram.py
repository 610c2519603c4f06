import numpy as np
import pytest

from dsnet_tracker import Box
from dsnet_tracker.trackers.presence.color_histogram import (
    compute_color_histogram,
    compute_max_similarity,
)
from dsnet_tracker.trackers.search_region import SearchRegion
from dsnet_tracker.trackers.settings import WindowSettings


def test_histogram_of_thin_figure_depends_on_its_color_not_on_the_background():
    def compute_figure_histogram(color, background):
        image, box = np.full((100, 100, 3), background, np.uint8), Box(30, 30, 40, 40)
        image[30:70, 45:55] = color
        return compute_color_histogram(SearchRegion.from_box(box, image, WindowSettings()), box)

    blue, white, grass, sand = (180, 40, 20), (240, 240, 240), (40, 140, 60), (110, 170, 200)
    target = compute_figure_histogram(blue, grass)
    assert target.sum() == pytest.approx(1)
    assert compute_max_similarity(compute_figure_histogram(blue, sand), [target]) > 0.65
    assert compute_max_similarity(compute_figure_histogram(white, grass), [target]) < 0.35
