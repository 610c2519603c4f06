"""HCF as a tracker, with its own settings."""

import cv2
import numpy as np
import pytest
import torch
from labelled import render_moving_square
from tracking_steps import DEVICES, read_paper_settings

from dsnet_tracker import Box, create_tracker
from dsnet_tracker.core.errors import SettingsError
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.pipeline.annotation import draw_report
from dsnet_tracker.pipeline.frames import Frame
from dsnet_tracker.pipeline.pipeline import Pipeline

PAPER_SETTINGS = read_paper_settings("hcf")
IMAGES, TRUTH = render_moving_square(12)


def track_images(images, settings, device="cpu"):
    tracker = create_tracker(
        "hcf", device, **{"presence.enabled": False, "glance.frames": 0} | settings
    )
    tracker.init(images[0], TRUTH[0])
    return np.array([TRUTH[0], *(tracker.update(image).box for image in images[1:])])


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "settings",
    [
        PAPER_SETTINGS,
        {"size.method": "none"},
        {"map.enabled": False},
        {"color.enabled": False},
        {"hog.enabled": False},
        {"particles.resample": False},
    ],
    ids=lambda settings: "paper" if settings is PAPER_SETTINGS else "".join(settings),
)
def test_variant_tracks_target(settings, device, monkeypatch):
    monkeypatch.setenv("DSNET_TRACKER_RUNTIME", "eager" if device == "cpu" else "compiled")
    assert compute_iou(track_images(IMAGES, settings, device), TRUTH).mean() > 0.7


@pytest.mark.parametrize("settings", [{}, PAPER_SETTINGS], ids=["default", "paper"])
def test_target_is_tracked_in_grey_video(settings, eager_runtime):
    images = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in IMAGES]
    assert compute_iou(track_images(images, settings), TRUTH).mean() > 0.6


@pytest.mark.parametrize("settings", [{}, PAPER_SETTINGS], ids=["default", "paper"])
def test_black_video_gives_finite_boxes(settings, eager_runtime):
    assert np.isfinite(track_images([np.zeros_like(IMAGES[0])] * 5, settings)).all()


def test_seed_fixes_results_and_global_generator_is_unchanged():
    generator_state = torch.get_rng_state()
    first, other, repeated = (track_images(IMAGES[:6], {"seed": seed}) for seed in (1, 2, 1))
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)
    assert torch.equal(generator_state, torch.get_rng_state())


def test_annotated_image_shows_each_stage_on_request(eager_runtime):
    images = []
    for show in False, True:
        pipeline = Pipeline(lambda show=show: create_tracker("hcf", show_particles=show))
        pipeline.process_frame(Frame(IMAGES[0], 1), TRUTH[0])
        report = pipeline.process_frame(Frame(IMAGES[1], 2))
        images.append(draw_report(IMAGES[1], report))
    assert [len(points) for points in report.followed.marks] == [3000, 400, 100]
    assert report.followed.marks[2].mean(0) == pytest.approx(Box(*TRUTH[1]).center, abs=3)
    particle_pixels = images[1][(images[0] != images[1]).any(2)]
    assert len(np.unique(particle_pixels, axis=0)) >= 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"particles.third": 500}, "expected first >= second >= third"),
        ({f"{name}.enabled": False for name in ("map", "color", "hog")}, "must be enabled"),
        ({"learning.rates": [0, 2]}, "learning.rates"),
    ],
)
def test_invalid_settings_are_rejected(settings, message):
    with pytest.raises(SettingsError, match=message):
        create_tracker("hcf", **settings)
