"""The runtimes of a tracking step, against the eager reference on the CPU."""

import copy
import subprocess
import sys

import cv2
import numpy as np
import pytest
import torch
from labelled import render_moving_square
from tracking_steps import DEVICES, build_step, needs_cuda, read_paper_settings

from dsnet_tracker import Box, create_tracker
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.models.model import DEFAULT_WEIGHTS
from dsnet_tracker.runtime.records import flatten_record, map_record
from dsnet_tracker.trackers.localizer import TargetLocalizer, localize_batch
from dsnet_tracker.trackers.registry import TRACKERS
from dsnet_tracker.trackers.search_region import SearchRegion

SYNTHETIC_VIDEO = render_moving_square(8)


def make_regions(tracker, video):
    window = tracker.settings.window
    return [
        SearchRegion.from_box(Box(*box), image, window) for image, box in zip(*video, strict=True)
    ]


def localize_video(tracker, video):
    """Return the candidates of a localizer that learns from the true boxes, without feedback."""
    first, *regions = make_regions(tracker, video)
    localizer, candidates = TargetLocalizer(tracker.settings, tracker.engine, first), []
    for region in regions:
        candidates += localizer.localize([region])
        localizer.update_model(candidates[-1], region.expected, 1.0)
    return candidates


def assert_candidates_agree(actual, expected, tolerance):
    for name in "peak_box", "refined_box":
        boxes = ([getattr(each, name) for each in candidates] for candidates in (actual, expected))
        assert compute_iou(*boxes).min() > 1 - tolerance, name
    for name in "peak", "second_peak", "cell_score", "scale_change", "edge_error", "match_logit":
        values = ([getattr(each, name) for each in candidates] for candidates in (actual, expected))
        scale = 10 if name == "match_logit" else 1
        np.testing.assert_allclose(*values, atol=scale * tolerance, err_msg=name)


def get_tolerance(name):
    """In HCF, a rounding difference can select other particles."""
    return 0.03 if name == "hcf" else 0.002


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", TRACKERS)
def test_compiled_step_matches_eager_step_on_real_video(name, device, unpacked, monkeypatch):
    directory = unpacked("Deer") / "otb" / "Deer"
    images = [cv2.imread(str(path)) for path in sorted(directory.glob("img/*"))[:14]]
    video = images, np.loadtxt(directory / "groundtruth_rect.txt", delimiter=",")[:14]
    compiled = localize_video(create_tracker(name, device), video)
    monkeypatch.setenv("DSNET_TRACKER_RUNTIME", "eager")
    expected = localize_video(create_tracker(name, "cpu"), video)
    assert_candidates_agree(compiled, expected, get_tolerance(name))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", TRACKERS)
def test_batch_of_targets_matches_single_targets(name, device, monkeypatch):
    """The targets are out of phase, so each row of a batch has another update schedule."""
    monkeypatch.setenv("DSNET_TRACKER_RUNTIME", "eager" if device == "cpu" else "compiled")
    tracker = create_tracker(name, device)
    videos = [render_moving_square(5 - seed, seed) for seed in range(3)]
    queues = [make_regions(tracker, video) for video in videos]
    localizers = [TargetLocalizer(tracker.settings, tracker.engine, each.pop(0)) for each in queues]
    batched = [[] for _ in videos]
    for remaining_count in range(4, 0, -1):
        regions = [[queue.pop(0)] if len(queue) == remaining_count else [] for queue in queues]
        results = localize_batch(list(zip(localizers, regions, strict=True)))
        for localizer, candidates, history in zip(localizers, results, batched, strict=True):
            for candidate in candidates:
                localizer.update_model(candidate, candidate.region.expected, 1.0)
                history.append(candidate)
    for video, history in zip(videos, batched, strict=True):
        assert_candidates_agree(history, localize_video(tracker, video), get_tolerance(name))


@pytest.mark.parametrize("runtime", ["compiled", "eager"])
@pytest.mark.parametrize("device", DEVICES)
def test_restore_discards_later_updates(device, runtime, monkeypatch):
    monkeypatch.setenv("DSNET_TRACKER_RUNTIME", runtime)
    tracker = create_tracker("msc_dcf", device)
    first, second, *_ = make_regions(tracker, SYNTHETIC_VIDEO)
    localizer = TargetLocalizer(tracker.settings, tracker.engine, first)
    localizer.update_model(*localizer.localize([second]), second.expected, 1.0)
    snapshot, (before,) = localizer.snapshot(), localizer.localize([first])
    # Nine regions exceed the largest batch; consecutive updates have no localization in between.
    for candidate in localizer.localize([second] * 9):
        localizer.update_model(candidate, second.expected._replace(x=second.expected.x + 25), 1.0)
    assert localizer.localize([first])[0].peak < before.peak - 0.05
    localizer.restore(snapshot)
    assert localizer.localize([first])[0][1:-1] == before[1:-1]


@pytest.mark.parametrize("use_paper_settings", [False, True])
@pytest.mark.parametrize("name", TRACKERS)
def test_step_reads_no_tensor_on_the_host_and_stays_on_its_device(name, use_paper_settings):
    """Meta tensors have no values, so a host read, or a constant on the CPU, raises."""
    settings = read_paper_settings(name) if use_paper_settings else {}
    settings |= {
        "msc_dcf": {},
        "msc_cco": {"first_iterations": 1, "projection_steps": int(use_paper_settings)},
        "hcf": {"map.tuning_steps": 1, "learning.first_iterations": 1},
    }[name]
    step = copy.deepcopy(build_step(name, settings)).to("meta")
    example = step.make_example(torch.device("meta"))
    example = map_record(lambda tensor: torch.cat([tensor, tensor]), example)
    state = dict(example.state)
    for key, model in step.get_online_models().items():
        for method in model.update_methods:
            state[key] = getattr(model, method)(state[key], example.samples[key], example.feedback)
    measurement, _ = step.localize(example.features, example.query, state)

    def get_shapes(record):
        return {key: leaf.shape for key, leaf in flatten_record(record).items()}

    assert get_shapes(state) == get_shapes(example.state)
    assert get_shapes(measurement) == get_shapes(example.measurement)


@needs_cuda
def test_fused_kernels_match_separate_kernels(monkeypatch, caplog):
    expected = localize_video(create_tracker("msc_dcf", "cuda"), SYNTHETIC_VIDEO)
    monkeypatch.setenv("DSNET_TRACKER_RUNTIME", "fused")
    fused = localize_video(create_tracker("msc_dcf", "cuda"), SYNTHETIC_VIDEO)
    assert "cannot" not in caplog.text
    assert_candidates_agree(fused, expected, get_tolerance("msc_dcf"))


def test_runner_is_shared_by_model_content_and_graph_settings(tmp_path):
    (tmp_path / "copy").write_bytes(DEFAULT_WEIGHTS.read_bytes())
    runner = create_tracker(device="cpu").engine.runner
    host_settings = {"window.context": 3, "fine.rate": 0.1, "sample_every": 3, "size.rate": 0.1}
    other = create_tracker(device="cpu", weights=tmp_path / "copy", **host_settings)
    assert other.engine.runner is runner


def test_warm_start_of_default_tracker_imports_no_torch():
    create_tracker(device="cpu")
    code = """
import sys, cv2, numpy as np, dsnet_tracker
cv2.setNumThreads(3)
tracker = dsnet_tracker.create_tracker(device="cpu")
image = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)
tracker.init(image, (40, 40, 30, 30))
assert tracker.update(image).state is dsnet_tracker.State.TRACKING
assert "torch" not in sys.modules and cv2.getNumThreads() == 3
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@needs_cuda
@pytest.mark.parametrize("name", TRACKERS)
def test_frame_is_one_graph_launch_and_one_synchronization(name):
    tracker = create_tracker(name, "cuda")
    assert all(step.launch.is_captured for step in tracker.engine.runner.batched_steps.values())
    first, second, *_ = make_regions(tracker, SYNTHETIC_VIDEO)
    localizer = TargetLocalizer(tracker.settings, tracker.engine, first)
    with torch.profiler.profile(acc_events=True) as profile:
        for _ in range(6):
            localizer.update_model(*localizer.localize([second]), second.expected, 1.0)
    counts = {event.key: event.count for event in profile.key_averages()}
    assert counts["cudaGraphLaunch"] == counts["cudaStreamSynchronize"] == 6
