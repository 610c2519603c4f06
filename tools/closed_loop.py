"""Seeded closed-loop following runs, in one process and without ROS."""

import contextlib
import functools
import statistics
from typing import Annotated

import typer

from dsnet_tracker.control.follow_controller import FollowController
from dsnet_tracker.control.obstacles import measure_depth_clearance
from dsnet_tracker.core.errors import InputError
from dsnet_tracker.pipeline.frames import Frame
from dsnet_tracker.pipeline.pipeline import Pipeline
from dsnet_tracker.pipeline.selection import Detection, select_detection
from dsnet_tracker.pipeline.settings import PipelineSettings
from dsnet_tracker.simulation.follow_metrics import FollowMetrics, FollowScorer
from dsnet_tracker.simulation.follow_simulation import FollowSimulation, SimulationSettings
from dsnet_tracker.simulation.odometry import CAMERA_MOUNT, compute_camera_pose
from dsnet_tracker.simulation.scene import PERSON_HEIGHT
from dsnet_tracker.trackers.registry import DEFAULT_TRACKER, create_tracker


def run_closed_loop(settings: SimulationSettings, tracker: str = DEFAULT_TRACKER) -> FollowMetrics:
    """Run the nodes' pipeline and control law, at their defaults, with one frame of latency."""
    simulation, controller = FollowSimulation(settings), FollowController()
    scorer = FollowScorer(simulation, controller.settings.distance)
    pipeline = Pipeline(
        functools.partial(create_tracker, tracker, device="cpu", threads=1),
        PipelineSettings(target_height=PERSON_HEIGHT),
    )
    camera, has_selected = simulation.scene.camera, False
    while not simulation.is_finished:
        rendered, stamp = simulation.render_frame(), simulation.get_stamp(simulation.frame_index)
        depth = rendered.depth if settings.depth else None
        camera_pose = compute_camera_pose(simulation.robot.pose)
        followed = pipeline.process_frame(
            Frame(rendered.image, stamp, camera, depth, camera_pose)
        ).followed
        if detected := simulation.pop_detections():
            detections = [Detection(box, "person", 0.9) for box in detected[1]]
            pipeline.add_detections(detections, detected[0])
            if not has_selected:
                with contextlib.suppress(InputError):
                    box = select_detection(detections, "person", camera.size, depth=depth).box
                    has_selected = bool(pipeline.select_target(box, detected[0], follow=True))
        scorer.add_frame(rendered, followed.box if followed and followed.location else None)
        simulation.advance()
        now = simulation.time
        if followed and followed.location:
            x, y, _ = CAMERA_MOUNT.transform_points(followed.location.position).tolist()
            controller.update_target(x, y, 1 / settings.rate, now)
        if depth is not None:
            clearance = measure_depth_clearance(depth, camera, CAMERA_MOUNT, controller.settings)
            controller.update_clearance("depth", clearance, now)
        simulation.robot.set_command(*controller.compute_command(now)[:2])
    return scorer.compute_metrics()


def run_benchmark(
    runs: Annotated[int, typer.Option(min=1, help="Odd seeds run without depth.")] = 20,
    first_seed: Annotated[int, typer.Option(min=0)] = 0,
    seconds: Annotated[float, typer.Option(min=1, max=3600, help="Length of each run.")] = 120.0,
    width: Annotated[int, typer.Option(min=160, max=1920, help="Image width in pixels.")] = 320,
    tracker: str = DEFAULT_TRACKER,
) -> None:
    """Follow the simulated target on seeded courses. Exit with 1 if a requirement is missed."""
    print("seed  depth  clearance m  wrong frames  in tolerance  with pose  recovered")
    results = []
    for seed in range(first_seed, first_seed + runs):
        settings = SimulationSettings(seed=seed, duration=seconds, width=width, depth=seed % 2 == 0)
        results.append(result := run_closed_loop(settings, tracker))
        print(
            f"{seed:4}  {settings.depth!s:5}  {result.min_clearance:11.2f}  "
            f"{result.wrong_person_frames:12}  {result.in_tolerance_fraction:12.1%}  "
            f"{result.pose_fraction:9.1%}  {result.recovery_count:4} of {result.occlusion_count}",
            flush=True,
        )
    contacts = sum(result.min_clearance <= 0 for result in results)
    wrong_frames = sum(result.wrong_person_frames for result in results)
    in_tolerance = statistics.fmean(result.in_tolerance_fraction for result in results)
    recoveries = sum(result.recovery_count for result in results)
    occlusions = sum(result.occlusion_count for result in results)
    print(f"{contacts} runs with contact, {wrong_frames} frames on a wrong person")
    print(f"{in_tolerance:.1%} in tolerance, {recoveries} of {occlusions} occlusions recovered")
    if contacts or wrong_frames or in_tolerance < 0.9 or recoveries < 0.9 * occlusions:
        raise typer.Exit(1)


if __name__ == "__main__":
    typer.run(run_benchmark)
