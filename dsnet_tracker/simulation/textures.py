"""Procedural textures of the built-in scene, generated from seeded noise and simple shapes."""

import functools
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.results import Image

FloatImage = NDArray[np.float32]
PANORAMA_SIZE = (3072, 640)
"""Width and height in pixels. It spans 360°, with the horizon in row HORIZON_ROW."""
HORIZON_ROW = 480
Color = tuple[int, int, int]


class Outfit(NamedTuple):
    """The appearance of one person. Colours are BGR."""

    jacket: Color
    trousers: Color
    hair: Color
    bag: Color
    bag_style: str = "none"
    """ "backpack", "shoulder_bag" or "none"."""
    has_long_hair: bool = False
    stripes: Color | None = None
    skin: Color = (135, 165, 215)


OUTFITS = {
    "target": Outfit((40, 45, 195), (110, 62, 35), (28, 35, 50), (40, 195, 235), "backpack"),
    "look_alike": Outfit(
        (45, 60, 180), (60, 60, 62), (70, 120, 160), (60, 75, 50), "shoulder_bag", True
    ),
    "blue_jacket": Outfit((185, 105, 35), (125, 155, 175), (45, 70, 105), (0, 0, 0)),
    "green_jacket": Outfit(
        (70, 140, 50), (45, 42, 42), (25, 25, 28), (150, 150, 155), "backpack", skin=(60, 85, 125)
    ),
    "dark_suit": Outfit((52, 46, 44), (52, 46, 44), (175, 175, 180), (40, 70, 120), "shoulder_bag"),
    "striped_shirt": Outfit(
        (235, 235, 235), (150, 100, 60), (30, 70, 150), (0, 0, 0), "none", True, (90, 45, 30)
    ),
    "yellow_coat": Outfit(
        (50, 205, 230), (85, 85, 90), (25, 25, 28), (45, 40, 40), "shoulder_bag", True
    ),
    "purple_jacket": Outfit(
        (150, 60, 120), (190, 195, 200), (110, 180, 210), (160, 150, 40), "backpack"
    ),
}
"""The look-alike has the target's build and nearly its jacket. The others differ clearly."""


def _generate_noise(rng: np.random.Generator, size: tuple[int, int], max_scale: int) -> FloatImage:
    """Return noise (height, width, 1) with detail at every scale below `max_scale` pixels."""
    total = np.zeros(size[::-1], np.float32)
    for cell in max_scale // 2 ** np.arange(max_scale.bit_length() - 1):
        grid = rng.standard_normal((size[1] // cell + 2, size[0] // cell + 2), np.float32)
        total += cv2.resize(grid, size, interpolation=cv2.INTER_CUBIC) * float(cell) ** 0.4
    return np.asarray(total / total.std(), np.float32)[..., None]


def _finalize_texture(pixels: NDArray[Any]) -> Image:
    return np.asarray(cv2.GaussianBlur(pixels.clip(0, 255).astype(np.uint8), (0, 0), 0.7), np.uint8)


@functools.cache
def get_panorama_texture() -> Image:
    """Return the BGR panorama: sky, buildings and trees."""
    rng, (width, height) = np.random.default_rng(1), PANORAMA_SIZE
    row_fraction = np.linspace(0, 1, height, dtype=np.float32)[:, None, None]
    sky = np.array([225, 175, 125], np.float32) + row_fraction * np.array([15, 55, 100], np.float32)
    clouds = _generate_noise(rng, PANORAMA_SIZE, 256).clip(0, 2) / 2.2
    pixels = sky * (1 - clouds) + 245 * clouds
    left = 0
    while left < width:
        building_width, top = int(rng.integers(70, 190)), HORIZON_ROW - int(rng.integers(50, 170))
        wall = rng.uniform(135, 200) + rng.uniform(-1, 1) * np.array([-14, 0, 16])
        pixels[top:, left : left + building_width] = wall
        pixels[top : top + 5, left : left + building_width] = wall * 0.6
        pitch = int(rng.integers(16, 28))
        for y in range(top + 14, HORIZON_ROW - 16, pitch + 4):
            for x in range(left + 8, left + building_width - 14, pitch):
                pixels[y : y + 12, x : x + 8] = wall * rng.uniform(0.5, 0.75)
        left += building_width + int(rng.integers(0, 90))
    tree_mask = np.zeros((height, width), np.uint8)
    tree_mask[HORIZON_ROW - 18 :] = 1
    for x, elevation, radius in rng.integers((0, 10, 14), (width, 70, 48), (80, 3)).tolist():
        cv2.circle(tree_mask, (x, HORIZON_ROW - elevation), radius, (1,), -1)
    leaves = _generate_noise(rng, PANORAMA_SIZE, 16)
    foliage = (
        cv2.blur(tree_mask.astype(np.float32), (17, 17))[..., None] * (1 + 0.25 * leaves) > 0.5
    )
    pixels = np.where(foliage, np.array([82, 122, 92]) * (1 + 0.17 * leaves), pixels)
    return _finalize_texture(pixels * (1 + 0.015 * leaves))


@functools.cache
def get_ground_texture() -> Image:
    """Return a BGR tile of paving with patches of grass."""
    rng, size = np.random.default_rng(2), (512, 512)
    slabs = cv2.resize(rng.normal(1, 0.03, (8, 8)), size, interpolation=cv2.INTER_NEAREST)
    slabs[::64] = slabs[:, ::64] = 0.85
    paving = np.array([158, 166, 172]) * slabs[..., None]
    grass = (_generate_noise(rng, size, 256) - 0.6).clip(0, 0.5) * 2
    pixels = paving * (1 - grass) + np.array([88, 140, 112]) * grass
    return _finalize_texture(pixels * (1 + 0.05 * _generate_noise(rng, size, 32)))


@functools.cache
def get_wall_texture() -> Image:
    """Return a brick wall with posters, as BGRA."""
    rng, size = np.random.default_rng(3), (256, 384)
    pixels = np.full((384, 256, 3), 175.0)
    for row, top in enumerate(range(0, 384, 14)):
        for left in range(-18 * (row % 2), 256, 36):
            brick = np.array([105, 122, 142]) * rng.uniform(0.85, 1.15)
            pixels[top : top + 12, max(left, 0) : left + 34] = brick
    for left, top in (30, 90), (140, 120):
        poster_noise = np.concatenate(
            [_generate_noise(rng, (84, 110), 32) for _ in range(3)], axis=2
        )
        pixels[top : top + 110, left : left + 84] = np.array([200, 195, 170]) + 22 * poster_noise
    pixels[:22] = 70, 80, 65
    colors = _finalize_texture(pixels * (1 + 0.05 * _generate_noise(rng, size, 64)))
    return np.asarray(cv2.cvtColor(colors, cv2.COLOR_BGR2BGRA), np.uint8)


@functools.cache
def get_person_texture(outfit_name: str) -> Image:
    """Return a person in one of `OUTFITS`, seen from behind, as BGRA that touches all 4 edges."""
    outfit, size = OUTFITS[outfit_name], (160, 480)
    rng = np.random.default_rng(4 + list(OUTFITS).index(outfit_name))
    jacket, trousers, hair, bag, skin = *outfit[:4], outfit.skin
    canvas = np.zeros((480, 160, 4), np.uint8)

    def draw_segment(
        start: tuple[int, int], end: tuple[int, int], thickness: int, color: Any
    ) -> None:
        cv2.line(canvas, start, end, (*(0.55 * np.array(color)), 255), thickness)
        cv2.line(canvas, start, end, (*color, 255), thickness - 5)

    for side in -1, 1:
        draw_segment((80 + 30 * side, 466), (80 + 38 * side, 468), 24, (225, 225, 225))
        draw_segment((80 + 24 * side, 270), (80 + 30 * side, 440), 44, trousers)
        draw_segment((80 + 68 * side, 250), (80 + 68 * side, 266), 21, skin)
        draw_segment((80 + 50 * side, 104), (80 + 65 * side, 234), 31, jacket)
    draw_segment((80, 50), (80, 80), 30, skin)
    draw_segment((80, 126), (80, 222), 104, jacket)
    draw_segment((36, 252), (124, 252), 16, (40, 40, 45))
    draw_segment((80, 28), (80, 42), 50, skin)
    draw_segment((80, 26), (80, 70 if outfit.has_long_hair else 32), 54, hair)
    if outfit.stripes:
        for row in range(110, 240, 30):
            draw_segment((38, row), (122, row), 12, outfit.stripes)
    if outfit.bag_style == "shoulder_bag":
        draw_segment((48, 96), (104, 200), 11, bag)
        draw_segment((98, 214), (116, 214), 44, bag)
    elif outfit.bag_style == "backpack":
        draw_segment((80, 138), (80, 184), 72, bag)
        draw_segment((64, 192), (96, 192), 26, (45, 50, 55))
        draw_segment((58, 140), (102, 140), 9, (240, 240, 240))
    edge_distance = cv2.distanceTransform(canvas[..., 3], cv2.DIST_L2, 3)[..., None]
    light = (0.75 + 0.3 * (edge_distance / 22).clip(0, 1)) * np.linspace(1.1, 0.85, 160)[:, None]
    canvas[..., :3] = (canvas[..., :3] * light * (1 + 0.09 * _generate_noise(rng, size, 32))).clip(
        0, 255
    )
    return _finalize_texture(canvas)
