"""Proposing search positions over the whole image."""

import math

import numpy as np

from dsnet_tracker import Box
from dsnet_tracker.trackers.presence.color_histogram import compute_color_histogram
from dsnet_tracker.trackers.presence.global_search import GlobalSearch
from dsnet_tracker.trackers.search_region import SearchRegion
from dsnet_tracker.trackers.settings import WindowSettings

LAST_BOX = Box(60, 60, 60, 60)


def draw_target(box):
    image = np.full((480, 640, 3), 120, np.uint8)
    if box:
        image[box.y : box.y + box.h, box.x : box.x + box.w] = 30, 30, 220
    return image


def make_search():
    region = SearchRegion.from_box(LAST_BOX, draw_target(LAST_BOX), WindowSettings())
    return GlobalSearch(compute_color_histogram(region, LAST_BOX), radius=1.2)


def test_target_color_is_searched_first():
    moved = Box(480, 330, 60, 60)
    (box,) = make_search().propose_boxes(draw_target(moved), LAST_BOX, 1, 1)
    assert math.dist(box.center, moved.center) < 15


def test_empty_image_is_covered_with_one_region_a_frame():
    search, image = make_search(), draw_target(None)
    proposals = [search.propose_boxes(image, LAST_BOX, 1, 3) for _ in range(200)]
    assert {len(boxes) for boxes in proposals} == {1}
    centers = np.array([box.center for (box,) in proposals])
    points = np.mgrid[20:640:50, 20:480:50].reshape(2, -1).T
    assert np.abs(points[:, None] - centers).max(2).min(1).max() < 1.3 * 60


def test_searched_position_is_searched_again_when_the_image_changes_there():
    search, moved = make_search(), Box(70, 70, 60, 60)
    search.propose_boxes(draw_target(None), LAST_BOX, 1, 1)
    (box,) = search.propose_boxes(draw_target(moved), LAST_BOX, 0, 1)
    assert math.dist(box.center, moved.center) < 15
