"""Short runs on the built-in scene that compare the costs of different kinds of frame."""

import itertools
import time

import numpy as np

from dsnet_tracker.core.results import State
from dsnet_tracker.io.recordings import RecordedFrame, index_to_stamp
from dsnet_tracker.pipeline.replay import replay_frames
from dsnet_tracker.pipeline.tracker_runner import TrackerRunner
from dsnet_tracker.pipeline.tracker_specs import TrackerSpec
from dsnet_tracker.simulation.recording import make_scene_recording
from dsnet_tracker.simulation.scene import Scene
from dsnet_tracker.trackers.registry import create_tracker

PROBE_FRAME_COUNT = 40
BATCH_TARGET_COUNT = 8


def run_probes(spec: TrackerSpec) -> dict[str, float]:
    """Ratios of mean frame times, for one of our trackers.

    Returns:
        `cost_4k` (3840×2160 to 640×480), `cost_lost` (LOST to TRACKING, at 1280×720) and
        `cost_8_targets` (eight targets to one). A ratio is left out if its state never occurred.
    """
    runner = TrackerRunner(spec)
    vga, uhd = _time_states(runner, (640, 480)), _time_states(runner, (3840, 2160))
    with_loss = _time_states(runner, (1280, 720), PROBE_FRAME_COUNT)
    pairs = {
        "cost_4k": (uhd.get(State.TRACKING), vga.get(State.TRACKING)),
        "cost_lost": (with_loss.get(State.LOST), with_loss.get(State.TRACKING)),
        "cost_8_targets": (_time_targets(spec, BATCH_TARGET_COUNT), _time_targets(spec, 1)),
    }
    return {key: seconds / base for key, (seconds, base) in pairs.items() if seconds and base}


def _time_states(
    runner: TrackerRunner, size: tuple[int, int], empty_frame_count: int = 0
) -> dict[State, float]:
    """Mean seconds a frame by state, on the scene and then on frames without the target."""
    recording = make_scene_recording(PROBE_FRAME_COUNT, size)
    empty_image = Scene(*size).render([]).image
    frames = itertools.chain(
        (frame._replace(camera=None) for frame in recording.frames),
        (
            RecordedFrame(index_to_stamp(PROBE_FRAME_COUNT + index), empty_image.copy)
            for index in range(empty_frame_count)
        ),
    )
    seconds: dict[State, list[float]] = {}
    for step in itertools.islice(replay_frames(frames, runner), 1, None):
        seconds.setdefault(step.result.state, []).append(step.seconds)
    return {state: float(np.mean(values)) for state, values in seconds.items()}


def _time_targets(spec: TrackerSpec, target_count: int) -> float:
    """Mean seconds a frame to update this many trackers in one batch, as the node does."""
    from dsnet_tracker.trackers.base import update_batch

    frames = make_scene_recording(PROBE_FRAME_COUNT).frames
    first_frame, trackers, seconds = next(frames), [], []
    assert first_frame.true_box is not None
    for offset in range(target_count):
        tracker = create_tracker(
            spec.tracker, spec.device, spec.threads, spec.weights, **spec.settings
        )
        box = first_frame.true_box._replace(x=first_frame.true_box.x + offset)
        tracker.init(first_frame.load_image(), box)
        trackers.append(tracker)
    for frame in frames:
        image, start_time = frame.load_image(), time.perf_counter()
        update_batch(trackers, image)
        seconds.append(time.perf_counter() - start_time)
    return float(np.mean(seconds))
