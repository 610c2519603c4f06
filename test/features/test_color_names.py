import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

from dsnet_tracker.features.color_names import NAMES, TABLE_PATH, ColorNames

BASIC_COLORS = {
    "black": (0, 0, 0),
    "blue": (230, 60, 20),
    "brown": (20, 60, 110),
    "grey": (128, 128, 128),
    "green": (40, 170, 30),
    "orange": (0, 130, 255),
    "pink": (200, 150, 255),
    "purple": (160, 30, 120),
    "red": (10, 10, 220),
    "white": (255, 255, 255),
    "yellow": (20, 240, 250),
}


@pytest.mark.parametrize("name", NAMES)
def test_basic_color_maps_to_its_name(name):
    probabilities = ColorNames(1)(torch.tensor([[[BASIC_COLORS[name]]]], dtype=torch.uint8))
    assert NAMES[probabilities.argmax()] == name


def test_cell_is_the_mean_of_its_pixels():
    pixels = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (8, 12, 3), np.uint8))
    cells = ColorNames(4)(pixels[None])[0]
    assert cells.shape == (len(NAMES), 2, 3)
    torch.testing.assert_close(
        cells, torch.nn.functional.avg_pool2d(ColorNames(1)(pixels[None])[0], 4)
    )
    torch.testing.assert_close(cells.sum(0), torch.ones(2, 3))


def test_script_reproduces_shipped_table():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "make_color_names.py"))
    difference = script["derive_table"]().astype(int) - np.load(TABLE_PATH)["table"]
    assert np.abs(difference).mean() < 0.2


def test_most_names_match_published_table(shared_data):
    published = np.load(shared_data / "color_names_reference.npz")
    assert tuple(published["names"]) == NAMES
    names = ColorNames(1).table.argmax(1).numpy()
    assert (names == published["probabilities"].argmax(1)).mean() > 0.7
