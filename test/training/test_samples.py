"""Pair sampling, crop extraction and augmentation, on videos of one coloured ellipse."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import torch

from dsnet_tracker.datasets.sequences import Sequence
from dsnet_tracker.geometry.boxes import compute_iou
from dsnet_tracker.training import augment, photometric
from dsnet_tracker.training.corpus import Corpus
from dsnet_tracker.training.frame_cache import FrameCache, estimate_cache_bytes
from dsnet_tracker.training.loader import BatchLoader
from dsnet_tracker.training.samples import PairSampler
from dsnet_tracker.training.settings import TrainSettings

CPU = torch.device("cpu")
RED, GREEN = (0, 0, 255), (0, 255, 0)
GEOMETRY_ONLY = {
    "augment": {"blur": 0, "light": 0, "grey": 0, "cover": 0, "scenery": 0, "mirror": 0.5},
    "samples": {"side": 96, "parts": 0},
}


def write_ellipse_video(directory, frame_count, color=RED, name="ellipse"):
    """An ellipse on black, which moves, grows, and is absent from every third frame."""
    frames = [directory / f"{name}{index}.png" for index in range(frame_count)]
    boxes = np.full((frame_count, 4), np.nan)
    for index, frame in enumerate(frames):
        image = np.zeros((301, 401, 3), np.uint8)
        if index % 3 != 2:
            cv2.ellipse(image, (150 + 9 * index, 150), (30 + index, 20), 0, 0, 360, color, -1)
            boxes[index] = cv2.boundingRect(image.max(2))
        cv2.imwrite(str(frame), image)
    return Sequence(name, frames, boxes, name)


def make_sampler(sequences, overrides):
    settings = TrainSettings.parse(GEOMETRY_ONLY | overrides)
    return PairSampler(Corpus([sequences], np.ones(1)), settings)


def load_pairs(sampler, stream=0, index=0, is_cached=False):
    with ThreadPoolExecutor(1) as executor:
        cache = FrameCache(sampler, CPU, executor) if is_cached else None
        loader = BatchLoader(sampler, CPU, executor, 1, cache)
        (batch,) = loader.iterate_batches(stream, [index])
    return batch, loader.frame_errors


def load_augmented_batch(sequences, overrides):
    sampler = make_sampler(sequences, overrides)
    torch.manual_seed(0)
    return augment.augment_batch(load_pairs(sampler)[0], sampler.settings.augment)


def get_center_pixels(crops, boxes):
    x, y = boxes[:, :2].long().T
    return crops[torch.arange(len(boxes)), :, y, x]


def find_largest_component(mask):
    components = cv2.connectedComponentsWithStats(mask.numpy().astype(np.uint8))[2][1:]
    return components[components[:, 4].argmax(), :4]


@pytest.mark.parametrize(
    ("frame_count", "overrides", "min_iou", "mean_iou"),
    [
        (10, {"augment.bend": 0}, 0.85, 0.95),
        (10, {"augment.bend": 0, "augment.quarter_turn": 1}, 0.85, 0.95),
        (10, {"augment.bend": 1, "augment.spin": 0.35}, 0.7, 0.9),
        (1, {"augment.bend": 0}, 0.75, 0.9),
    ],
    ids=["video", "quarter turn", "deformed video", "still"],
)
def test_boxes_bound_the_target(tmp_path, frame_count, overrides, min_iou, mean_iou):
    video = write_ellipse_video(tmp_path, frame_count)
    batch = load_augmented_batch([video], overrides | {"batch": 40})
    measured = np.array([find_largest_component(crop[2] > 127) for crop in batch.crops[:80]])
    centers, sizes = np.split(batch.boxes.numpy(), 2, 1)
    ious = compute_iou(measured, np.hstack([centers - sizes / 2, sizes]))
    assert ious.min() > min_iou and ious.mean() > mean_iou
    assert np.abs((measured[:, :2] + measured[:, 2:] / 2 - centers).mean(0)).max() < 0.2
    assert centers.std(0).min() > 4


def test_pairs_use_only_visible_frames_of_one_sequence(tmp_path):
    videos = [write_ellipse_video(tmp_path, 8, name=name) for name in "ab"]
    sampler = make_sampler(videos, {"samples.frame_gap": 3})
    rows = sampler.sample_pairs(500, np.random.default_rng(0)).rows
    first, second = ([sampler.get_frame_path(row).stem for row in each] for each in rows)
    assert set(second) == {f"{name}{index}" for name in "ab" for index in (0, 1, 3, 4, 6, 7)}
    assert all(a[0] == b[0] for a, b in zip(first, second, strict=True))
    gaps = [int(a[1]) - int(b[1]) for a, b in zip(first, second, strict=True)]
    assert np.std(gaps) == pytest.approx(3, abs=0.5)


@pytest.mark.parametrize("side", [64, 160], ids=["half resolution", "full resolution"])
def test_frame_cache_matches_host_extraction(tmp_path, side):
    video = write_ellipse_video(tmp_path, 5)
    video.frames[1].write_text("not an image")
    sampler = make_sampler([video], {"samples.side": side, "samples.context": [3, 8]})
    (expected, expected_errors), (cached, errors) = (
        load_pairs(sampler, is_cached=is_cached) for is_cached in (False, True)
    )
    assert errors == expected_errors and len(errors) == 1
    assert torch.equal(cached.boxes, expected.boxes)
    differences = (cached.crops.float() - expected.crops).abs().sum((1, 2, 3))
    assert (differences / expected.crops.sum((1, 2, 3))).max() < 0.06


def test_cache_size_estimate_counts_each_frame_once(tmp_path):
    video = write_ellipse_video(tmp_path, 2)
    with ThreadPoolExecutor(1) as executor:
        size = estimate_cache_bytes(make_sampler([video, video], {}), executor)
    assert size == 2 * 3 * (301 * 401 + 151 * 201)


def test_background_replacement_keeps_the_target_and_full_occlusion_hides_it(tmp_path):
    videos = [write_ellipse_video(tmp_path, 10), write_ellipse_video(tmp_path, 1, GREEN, "green")]
    batch = load_augmented_batch(videos, {"augment.scenery": 1, "batch": 24})
    pixels = get_center_pixels(batch.crops, batch.boxes)
    is_red = pixels[:, 2] > 127
    assert (pixels.amax(1) > 200).all() and 0 < is_red.sum() < 48
    assert torch.equal(is_red[:24], is_red[24:])
    assert batch.has_negative.all() and torch.equal(is_red[batch.negative_indices], ~is_red)
    occluded = get_center_pixels(batch.crops[48:], batch.boxes[24:32])
    assert ((occluded - pixels[24:32]).abs().amax(1) > 127).all()


@pytest.mark.parametrize("name", ["neighbor", "distractor"])
def test_pasted_targets_leave_the_target_center_visible(tmp_path, name):
    videos = [write_ellipse_video(tmp_path, 10), write_ellipse_video(tmp_path, 1, GREEN, "green")]
    plain, pasted = (
        load_augmented_batch(videos, {f"augment.{name}": probability, "batch": 20})
        for probability in (0, 1)
    )
    assert torch.equal(plain.boxes, pasted.boxes)
    before, after = (get_center_pixels(each.crops, each.boxes) for each in (plain, pasted))
    assert ((before - after).abs().amax(1) < 64).float().mean() > 0.9
    assert pasted.crops[:40].sum() > 1.3 * plain.crops[:40].sum()


def test_bar_occluder_spans_the_target():
    torch.manual_seed(0)
    crops, boxes = torch.zeros(10, 3, 96, 96), torch.tensor([[48.0, 48, 20, 20]] * 10)
    targets, donors = augment.TargetCrops(crops, boxes), augment.TargetCrops(crops + 255, boxes)
    for crop in augment.occlude_partially(targets, donors, bar_probability=1):
        size = find_largest_component(crop[0] > 127)[2:]
        assert min(size) < 14 and max(size) > 80


@pytest.mark.parametrize("probability", [0.1, 0.5])
def test_augmentation_probability_holds_in_small_batches(tmp_path, probability):
    overrides = {"batch": 2, "samples.side": 64, "augment.strong_light": probability}
    sampler = make_sampler([write_ellipse_video(tmp_path, 2)], overrides)
    pairs, _ = load_pairs(sampler)
    torch.manual_seed(0)
    batches = [augment.augment_batch(pairs, sampler.settings.augment) for _ in range(100)]
    pixels = torch.cat([get_center_pixels(batch.crops, batch.boxes) for batch in batches])
    changed_fraction = (pixels != torch.tensor(RED)).any(1).float().mean()
    assert changed_fraction == pytest.approx(probability, abs=0.08)


def test_illuminant_gain_covers_its_documented_range():
    torch.manual_seed(0)
    gains = photometric.change_illuminant(torch.full((500, 3, 4, 4), 50.0)).mean((1, 2, 3)) / 50
    assert 0.2 < gains.min() < 0.33 and 2.1 < gains.max() < 3


def test_blur_preserves_brightness_and_position():
    torch.manual_seed(0)
    crops = torch.zeros(20, 3, 33, 33)
    crops[..., 16, 16] = 255
    blurred = photometric.blur_crops(crops)
    torch.testing.assert_close(blurred.sum((2, 3)), crops.sum((2, 3)), atol=0.5, rtol=0)
    torch.testing.assert_close(blurred, blurred.flip(2, 3), atol=0.01, rtol=0)
    assert blurred.max() < 130


def test_one_way_pairs_have_a_centered_template(tmp_path):
    overrides = {"samples.both_ways": False, "samples.side": 64, "augment.bend": 0}
    batch = load_augmented_batch([write_ellipse_video(tmp_path, 10)], overrides)
    templates, searches = batch.boxes.split(8)
    torch.testing.assert_close(templates[:, :2], torch.full((8, 2), 32.0))
    assert (searches[:, :2] - 32).abs().mean() > 1


def test_batch_depends_only_on_seed_stream_and_index(tmp_path):
    video = write_ellipse_video(tmp_path, 4)

    def load_crops(seed, stream, index):
        sampler = make_sampler([video], {"seed": seed})
        return load_pairs(sampler, stream, index)[0].crops.numpy().tobytes()

    assert load_crops(0, 0, 5) == load_crops(0, 0, 5)
    assert len({load_crops(*key) for key in [(0, 0, 5), (1, 0, 5), (0, 1, 5), (0, 0, 6)]}) == 4
