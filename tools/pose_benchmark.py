"""Pose accuracy with the real tracker: `python -m tools.pose_benchmark [RGBD_PEOPLE_DIRECTORY]`."""

import argparse
import csv
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import yaml

from dsnet_tracker import Box, State, create_tracker
from dsnet_tracker.geometry.camera import Camera, Floats
from dsnet_tracker.localization.measurements import RangeSource
from dsnet_tracker.messages.reports import TargetState
from dsnet_tracker.pipeline.frames import Frame
from dsnet_tracker.pipeline.pipeline import Pipeline
from dsnet_tracker.pipeline.settings import PipelineSettings
from dsnet_tracker.simulation.odometry import compute_camera_pose
from dsnet_tracker.simulation.scene import PERSON_HEIGHT, Scene, Thing, Viewpoint, Wall
from dsnet_tracker.trackers.base import Tracker
from dsnet_tracker.trackers.registry import DEFAULT_TRACKER

SCENE = Scene()
PEOPLE = {
    "olive sweater": (250, Box(408, 8, 110, 440)),
    "white sweater": (180, Box(32, 0, 172, 430)),
    "blue sweater": (380, Box(313, 56, 124, 422)),
    "red shirt": (310, Box(190, 18, 205, 460)),
    "grey shirt": (280, Box(337, 0, 133, 475)),
}
"""The first frame (0-based) and the model-labelled first box of five people in `rgbd_people`."""
_DEPTH_FRAME_COUNT = 15  # one second
SceneState = tuple[list[Thing | Wall], Viewpoint]


class SceneResult(NamedTuple):
    target: TargetState
    true_position: Floats
    """Metres in the optical frame."""

    @property
    def range_ratio(self) -> float:
        """The published range divided by the true range; NaN without a pose."""
        location = self.target.location
        return (
            math.hypot(*location.position) / math.hypot(*self.true_position)
            if location
            else math.nan
        )


def track_scene(
    states: Iterable[SceneState],
    with_depth: bool,
    frame_rate: float = 30,
    with_odometry: bool = True,
    make_tracker: Callable[[], Tracker] = create_tracker,
) -> Iterator[SceneResult]:
    """Track the target through `states`. Depth has 1% noise; without it, the height is stated."""
    settings = PipelineSettings(target_height=0 if with_depth else PERSON_HEIGHT, history=0)
    pipeline = Pipeline(make_tracker, settings)
    noise = np.random.default_rng(0).normal(0.001, 0.00001, (2, 240, 320)).astype(np.float32)
    for index, (things, viewpoint) in enumerate(states):
        rendered = SCENE.render(things, viewpoint)
        frame = Frame(
            rendered.image,
            round((1 + index / frame_rate) * 1e9),
            SCENE.camera,
            rendered.depth[::2, ::2] * noise[index % 2] if with_depth else None,
            compute_camera_pose(viewpoint) if with_odometry else None,
        )
        target = pipeline.process_frame(frame, None if index else rendered.box).followed
        assert target
        yield SceneResult(target, np.array(rendered.position or (math.nan,) * 3))


def make_slalom_states(
    distance: float, duration: float, frame_rate: float = 30
) -> Iterator[SceneState]:
    """Drive at 1 m/s toward a still target, while turning at 0.8 rad/s to alternating sides."""
    x = y = 0.0
    for index in range(round(duration * frame_rate)):
        yaw = 0.3 * (abs((index / frame_rate * 0.8 / 0.3 + 3) % 4 - 2) - 1)
        yield [Thing(distance, 0)], Viewpoint(x, y, yaw)
        x, y = x + math.cos(yaw) / frame_rate, y + math.sin(yaw) / frame_rate


def make_walk_states(frame_rate: float = 30, is_camera_moving: bool = True) -> Iterator[SceneState]:
    """The range goes from 3 m to 1.2 m, to 6 m and back to 3 m, location 0.8 m/s."""
    for seconds in np.arange(0, 12, 1 / frame_rate).tolist():
        distance = float(np.interp(seconds, (0, 2.25, 8.25, 12), (3, 1.2, 6, 3)))
        viewpoint = (
            Viewpoint(seconds, 0, 0.16 * math.sin(5 * seconds)) if is_camera_moving else Viewpoint()
        )
        yield [Thing(viewpoint.x + distance, 0)], viewpoint


def track_people(
    directory: Path, name: str, depth_frame_count: int, make_tracker: Callable[[], Tracker]
) -> Iterator[TargetState]:
    """Track one of `PEOPLE` for 5 s, with depth for the first `depth_frame_count` frames."""
    calibration = yaml.safe_load((directory / "camera.yaml").read_text("utf-8"))
    k, distortion = (
        calibration[key]["data"] for key in ("camera_matrix", "distortion_coefficients")
    )
    camera = Camera((640, 480), (k[0], k[4]), (k[2], k[5]), tuple(distortion))
    with (directory / "stamps.csv").open(encoding="utf-8") as file:
        stamps = [float(row["color_stamp"]) for row in csv.DictReader(file)]
    (first, box), pipeline = PEOPLE[name], Pipeline(make_tracker, PipelineSettings(history=0))
    video = cv2.VideoCapture(str(directory / "color.mp4"))
    for index, stamp in enumerate(stamps[: first + 75]):
        video.grab()
        if index >= first:
            path = str(directory / "depth" / f"{index + 1:04d}.png")
            has_depth = index - first < depth_frame_count
            depth = cv2.imread(path, cv2.IMREAD_UNCHANGED) if has_depth else None
            frame = Frame(np.asarray(video.retrieve()[1]), round(stamp * 1e9), camera, depth)
            target = pipeline.process_frame(frame, box if index == first else None).followed
            assert target
            yield target


def compare_people_ranges(
    directory: Path, name: str, make_tracker: Callable[[], Tracker] = create_tracker
) -> tuple[Floats, Floats, tuple[int, int]]:
    """Return the per-frame ranges from depth and from learned size (NaN: none).

    Also return the count of TRACKING frames, in all and after depth has stopped.
    """
    runs = [
        list(track_people(directory, name, count, make_tracker))
        for count in (75, _DEPTH_FRAME_COUNT)
    ]
    by_depth, by_size = (
        np.array(
            [
                math.hypot(*each.location.position)
                if each.location and each.location.source is source
                else math.nan
                for each in run
            ]
        )
        for run, source in zip(runs, (RangeSource.DEPTH, RangeSource.SIZE), strict=True)
    )
    is_tracking = [[each.state is State.TRACKING for each in run] for run in runs]
    return by_depth, by_size, (sum(is_tracking[0]), sum(is_tracking[1][_DEPTH_FRAME_COUNT:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rgbd_people", nargs="?", type=Path)
    parser.add_argument("--tracker", default=DEFAULT_TRACKER)
    arguments = parser.parse_args()
    make_tracker = functools.partial(create_tracker, arguments.tracker)
    track = functools.partial(track_scene, make_tracker=make_tracker)
    for distance in 4, 6:
        results = list(track(make_slalom_states(distance, distance - 1.7), True))[15:]
        locations = [(each.target.location, each.true_position) for each in results]
        speeds = [
            math.hypot(*location.fixed.velocity)
            for location, _ in locations
            if location and location.fixed and location.fixed.velocity is not None
        ]
        errors = [math.dist(location.position, truth) for location, truth in locations if location]
        print(
            f"still target from {distance} m: {len(errors)} of {len(results)} poses; ground speed "
            f"mean {np.mean(speeds):.3f}, max {max(speeds):.3f} m/s; position error "
            f"mean {np.mean(errors):.3f}, max {max(errors):.3f} m"
        )
    for is_moving, with_depth in itertools.product((False, True), repeat=2):
        results = list(track(make_walk_states(is_camera_moving=is_moving), with_depth))
        tracked = [each.range_ratio for each in results if each.target.state is State.TRACKING]
        errors = np.abs(np.array(tracked) - 1).tolist()
        print(
            f"walking target, moving camera {is_moving}, depth {with_depth}: {len(tracked)} of "
            f"{len(results)} frames TRACKING, {np.isfinite(errors).mean():.1%} with a pose; range "
            f"error median {np.nanmedian(errors):.1%}, max {np.nanmax(errors):.1%}"
        )
    for name in PEOPLE if arguments.rgbd_people else ():
        by_depth, by_size, counts = compare_people_ranges(arguments.rgbd_people, name, make_tracker)
        ratios = (by_size / by_depth)[np.isfinite(by_size / by_depth)]
        print(
            f"{name}: {counts[0]} frames TRACKING, {np.isfinite(by_depth).sum()} depth ranges, "
            f"largest step {np.nanmax(np.abs(np.diff(by_depth))):.2f} m; after depth stops, "
            f"{counts[1]} frames TRACKING, "
            f"{np.count_nonzero(np.abs(ratios - 1) <= 0.2)} of {len(ratios)} ranges within 20%"
        )


if __name__ == "__main__":
    main()
