"""The built-in scene: people and walls on a square, rendered with exact box, depth and position.

The world's x and y axes lie on the ground, and z points up. Lengths are metres, angles radians.
"""

import functools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dsnet_tracker.core.results import Box, Image
from dsnet_tracker.geometry.camera import Camera
from dsnet_tracker.simulation import textures

CAMERA_HEIGHT, PERSON_HEIGHT, PERSON_WIDTH = 0.9, 1.7, 0.57
DEPTH_LIMIT = 20.0
"""Metres beyond which the depth image has holes."""
PASSER_BY_LOOKS = tuple(textures.OUTFITS)[2:]
"""Values of `Thing.look` for people whose clothes differ clearly from the target's."""
_GROUND_SCALE, _WALL_SCALE = 64, 160  # texture pixels per metre
_NEAR_PLANE = 0.2  # metres


class Thing(NamedTuple):
    """An upright billboard at (x, y) that always faces the camera."""

    x: float
    y: float
    look: str = "target"
    """ "target", "look_alike", "wall" or one of `PASSER_BY_LOOKS`."""
    height: float = PERSON_HEIGHT
    width: float = PERSON_WIDTH
    elevation: float = 0.0
    """Height of the lower edge above the ground."""


class Wall(NamedTuple):
    """A vertical wall between two ground points (x, y), rendered in perspective."""

    start: tuple[float, float]
    end: tuple[float, float]
    height: float = 2.3


class Viewpoint(NamedTuple):
    """The pose of the level camera. At yaw 0 it looks along x; positive yaw turns it left."""

    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0


class PersonAnnotation(NamedTuple):
    """The ground truth of one person in one frame. The fields are as in `RenderedFrame`."""

    thing: Thing
    box: Box
    position: tuple[float, float, float]
    visible: float


class RenderedFrame(NamedTuple):
    """The images of one frame, and their ground truth."""

    image: Image
    depth: NDArray[np.uint16]
    """Millimetres along the optical axis."""
    box: Box | None
    """The target's whole box, even if occluded; None if it is absent or well out of view."""
    position: tuple[float, float, float] | None
    """The target's centre in the optical frame."""
    visible: float
    """The fraction of the box that is inside the image and behind no other box or wall."""
    people: tuple[PersonAnnotation, ...] = ()
    """Every person in or near the field of view, the target included, from far to near."""


def demo_things(seconds: float) -> list[Thing]:
    """Return the demo's objects: from 1 s on, the target walks a 20 s loop that passes a wall."""
    walk_time = max(seconds - 1, 0)
    phase = 2 * math.pi * (walk_time - 1 + math.exp(-walk_time)) / 20
    target = Thing(5.0 - 1.4 * math.cos(phase), -1.9 * math.sin(phase))
    return [target, Thing(4.6, 0.75, "wall", 2.3, 0.8)]


class Scene:
    """A pinhole camera with a field of view of at least 63° horizontally and 49° vertically."""

    def __init__(self, width: int = 640, height: int = 480) -> None:
        self._focal = 0.82 * min(width, height * 4 / 3)
        center = (width - 1) / 2, (height - 1) / 2
        self.camera = Camera((width, height), (self._focal, self._focal), center)
        self._get_background = functools.lru_cache(maxsize=1)(self._render_background)
        self._ray_x = ray_x = ((np.arange(width) - center[0]) / self._focal).astype(np.float32)
        self._ray_y = ray_y = ((np.arange(height) - center[1]) / self._focal).astype(np.float32)
        self._horizon = height // 2 + max(height // 60, 1)
        self._pixels_per_radian = scale = np.float32(textures.PANORAMA_SIZE[0] / (2 * math.pi))
        self._sky_x = np.tile(np.arctan(ray_x) * scale, (self._horizon, 1))
        slope = ray_y[: self._horizon, None] / np.hypot(ray_x, 1)
        self._sky_y = np.maximum(textures.HORIZON_ROW + slope * scale, 0).astype(np.float32)
        distance = CAMERA_HEIGHT / np.maximum(ray_y, 1e-3)
        floor = np.where(distance < DEPTH_LIMIT, distance * 1000, 0).round().astype(np.uint16)
        self._floor_depth = np.tile(floor[:, None], (1, width))

    def render(
        self, things: Iterable[Thing | Wall], viewpoint: Viewpoint | None = None
    ) -> RenderedFrame:
        """Render `things` from `viewpoint` (default: the origin, looking along x)."""
        viewpoint, things = viewpoint or Viewpoint(), list(things)
        image, depth = self._get_background(viewpoint).copy(), self._floor_depth.copy()
        billboards = [
            (*_to_optical_zx(thing[:2], viewpoint), thing)
            for thing in things
            if isinstance(thing, Thing)
        ]
        labels = np.zeros(depth.shape, np.uint16)  # 1 + the index in `people` of the nearest box
        people: list[PersonAnnotation] = []
        for z, x, thing in sorted(billboards, reverse=True):
            if z < _NEAR_PLANE or abs(x) - thing.width > z * self.camera.size[0] / self._focal / 2:
                continue
            position = x, CAMERA_HEIGHT - thing.elevation - thing.height / 2, z
            center = np.divide(position[:2], z) * self._focal + self.camera.center + 0.5
            # Off the optical axis, a cylinder appears wider by the secant of its bearing.
            size = thing.width * math.hypot(x, z) / z, thing.height
            box = Box.from_center(
                tuple(center.tolist()), tuple((np.array(size) * self._focal / z).tolist())
            )
            if is_person := thing.look != "wall":
                people.append(PersonAnnotation(thing, box, position, 0.0))
            labels[_draw_billboard(image, depth, thing.look, box, z)] = is_person * len(people)
        if walls := [thing for thing in things if isinstance(thing, Wall)]:
            label_depths = np.array([math.inf, *(person.position[2] for person in people)])
            for wall in walls:
                self._draw_wall(wall, viewpoint, image, depth, labels, label_depths)
        for index, person in enumerate(people):
            pixel_count = int(np.count_nonzero(labels == index + 1))
            people[index] = person._replace(
                visible=min(pixel_count / math.prod(person.box.size), 1.0)
            )
        target = next((person for person in people[::-1] if person.thing.look == "target"), None)
        if target is None:
            return RenderedFrame(image, depth, None, None, 0.0, tuple(people))
        return RenderedFrame(image, depth, *target[1:], tuple(people))

    def _draw_wall(
        self,
        wall: Wall,
        viewpoint: Viewpoint,
        image: Image,
        depth: NDArray[np.uint16],
        labels: NDArray[np.uint16],
        label_depths: NDArray[np.float64],
    ) -> None:
        """Intersect each image column with the wall, and draw it with a depth test."""
        (z0, x0), (z1, x1) = (_to_optical_zx(point, viewpoint) for point in wall[:2])
        with np.errstate(divide="ignore", invalid="ignore"):
            fraction = (self._ray_x * z0 - x0) / (x1 - x0 - self._ray_x * (z1 - z0))
            z = z0 + fraction * (z1 - z0)
        columns = np.flatnonzero((fraction >= 0) & (fraction <= 1) & (z > _NEAR_PLANE / 4))
        if columns.size == 0:
            return
        region = np.s_[:, columns[0] : columns[-1] + 1]
        z, fraction = z[region[1]], fraction[region[1]]
        elevation = CAMERA_HEIGHT - self._ray_y[:, None] * z
        is_inside = (elevation >= 0) & (elevation <= wall.height)
        millimetres = (np.where(z < DEPTH_LIMIT, z, 0) * 1000).round().astype(np.uint16)
        is_drawn = is_inside & ((depth[region] == 0) | (depth[region] > z * 1000))
        texture = textures.get_wall_texture()
        texture_x = fraction * math.dist(wall.start, wall.end) * _WALL_SCALE % texture.shape[1]
        colors = cv2.remap(
            texture,
            np.tile(texture_x.astype(np.float32), (len(elevation), 1)),
            ((wall.height - elevation) * _WALL_SCALE).astype(np.float32),
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_WRAP,
        )
        image[region] = cv2.copyTo(
            cv2.cvtColor(colors, cv2.COLOR_BGRA2BGR), is_drawn.view(np.uint8), image[region].copy()
        )
        np.copyto(depth[region], millimetres, where=is_drawn)
        labels[region][is_inside & (label_depths[labels[region]] > z)] = 0

    def _render_background(self, viewpoint: Viewpoint) -> Image:
        (width, height), (cx, cy) = self.camera.size, self.camera.center
        azimuth = np.float32((viewpoint.yaw + 2.6) % (2 * math.pi))
        sky = cv2.remap(
            textures.get_panorama_texture(),
            self._sky_x - azimuth * self._pixels_per_radian,
            self._sky_y,
            cv2.INTER_LINEAR,
            borderMode=cv2.BORDER_WRAP,
        )
        cos, sin, focal = math.cos(viewpoint.yaw), math.sin(viewpoint.yaw), self._focal
        to_ray = np.array([[1, 0, -cx], [0, 1, self._horizon - cy], [0, 0, focal]])
        x, y = viewpoint.x / CAMERA_HEIGHT, viewpoint.y / CAMERA_HEIGHT
        to_ground = np.array(
            [[sin, x, cos], [-cos, y, sin], [0, 1 / (CAMERA_HEIGHT * _GROUND_SCALE), 0]]
        )
        floor = cv2.warpPerspective(
            textures.get_ground_texture(),
            to_ground @ to_ray,
            (width, height - self._horizon),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REFLECT,
        )
        return np.asarray(np.vstack([sky, floor]), np.uint8)


def _to_optical_zx(point: tuple[float, float], viewpoint: Viewpoint) -> tuple[float, float]:
    """Convert a ground point (x, y) to z (forward) and x (right) of the optical frame."""
    cos, sin = math.cos(viewpoint.yaw), math.sin(viewpoint.yaw)
    dx, dy = point[0] - viewpoint.x, point[1] - viewpoint.y
    return dx * cos + dy * sin, dx * sin - dy * cos


@functools.cache
def _get_sprite(look: str, mipmap_level: int) -> Any:
    """Return a BGRA texture, halved `mipmap_level` times so that a distant one does not alias."""
    if mipmap_level:
        larger = _get_sprite(look, mipmap_level - 1)
        return cv2.resize(larger, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return textures.get_wall_texture() if look == "wall" else textures.get_person_texture(look)


def _draw_billboard(
    image: Image, depth: NDArray[np.uint16], look: str, box: Box, z: float
) -> tuple[slice, slice]:
    """Draw a billboard at depth `z` into `image` and `depth`, and return its image region."""
    height, width = depth.shape
    left, top = max(math.floor(box.x), 0), max(math.floor(box.y), 0)
    right, bottom = min(math.ceil(box.x + box.w), width), min(math.ceil(box.y + box.h), height)
    if left >= right or top >= bottom:
        return slice(0), slice(0)
    sprite = _get_sprite(look, int(np.clip(math.log2(len(_get_sprite(look, 0)) / box.h), 0, 4)))
    sx, sy = box.w / sprite.shape[1], box.h / sprite.shape[0]
    to_image = np.array([[sx, 0, box.x - left + (sx - 1) / 2], [0, sy, box.y - top + (sy - 1) / 2]])
    warped = cv2.warpAffine(sprite, to_image, (right - left, bottom - top))
    region = slice(top, bottom), slice(left, right)
    transparency = cv2.cvtColor(255 - warped[..., 3], cv2.COLOR_GRAY2BGR)
    background = cv2.multiply(image[region], transparency, scale=1 / 255)
    image[region] = cv2.add(background, cv2.cvtColor(warped, cv2.COLOR_BGRA2BGR))
    depth[region][warped[..., 3] > 127] = round(z * 1000) if z < DEPTH_LIMIT else 0
    return region
