import numpy as np
import pytest
from labelled import render_moving_square

from dsnet_tracker.core.errors import InputError, ModelError
from dsnet_tracker.core.results import Box, State
from dsnet_tracker.io.recordings import RecordedFrame, index_to_stamp
from dsnet_tracker.pipeline.replay import replay_frames
from dsnet_tracker.pipeline.tracker_runner import TrackerRunner
from dsnet_tracker.pipeline.tracker_specs import TrackerSpec
from dsnet_tracker.trackers.registry import DEFAULT_TRACKER


def make_frames(frame_count, **options):
    pairs = zip(*render_moving_square(frame_count, **options), strict=True)
    return [
        RecordedFrame(index_to_stamp(n, 10), image.copy, true_box=Box(*box))
        for n, (image, box) in enumerate(pairs)
    ]


@pytest.mark.parametrize(
    ("rate", "processed"),
    [(4, [1, 3, 6, 8, 10]), (10, list(range(1, 11))), (50, list(range(1, 11)))],
)
def test_slow_robot_processes_the_newest_frame_and_holds_its_result(rate, processed):
    steps = list(
        replay_frames(make_frames(10), TrackerRunner(TrackerSpec("kcf", "kcf")), tracking_rate=rate)
    )
    assert [step.frame_number for step in steps if step.report] == processed
    assert all(step.report or step.result == steps[step.frame_number - 2].result for step in steps)


def test_tracking_starts_at_the_first_true_box():
    runner = TrackerRunner(TrackerSpec("kcf", "kcf"))
    assert [step.frame_number for step in replay_frames(make_frames(4, hidden={0, 1}), runner)] == [
        3,
        4,
    ]
    with pytest.raises(InputError, match="--box"):
        list(replay_frames(make_frames(1, hidden={0}), runner))


def test_dropped_target_stays_lost():
    frames = make_frames(12)
    for index in range(2, 10):
        frames[index] = frames[index]._replace(load_image=np.zeros((120, 160, 3), np.uint8).copy)
    runner = TrackerRunner(TrackerSpec("ours", DEFAULT_TRACKER), {"give_up_after": 0.3})
    *_, last = replay_frames(frames, runner)
    assert last.report.followed is None
    assert (last.result.state, last.result.confidence) == (State.LOST, 0)


@pytest.mark.parametrize("name", ["csrt", "kcf", "nano", "vit"])
def test_baseline_tracks_and_keeps_no_state_across_init(name, request):
    has_network = name in ("nano", "vit")
    models = request.getfixturevalue("shared_data") / "peer_models" if has_network else None
    runner = TrackerRunner(TrackerSpec(name, name, peer_models=models))
    first, _, repeated = (
        [step.result for step in replay_frames(make_frames(8, seed=seed), runner)]
        for seed in (0, 1, 0)
    )
    assert first == repeated
    assert first[-1].box.center == pytest.approx(make_frames(8)[-1].true_box.center, abs=4)


def test_baseline_without_model_file_raises(tmp_path):
    with pytest.raises(ModelError, match=r"vittrack.*--peer-models"):
        TrackerRunner(TrackerSpec("vit", "vit", peer_models=tmp_path))
