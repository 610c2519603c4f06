import cv2
import numpy as np
import pytest

from dsnet_tracker.localization.camera_motion import CameraMotion
from dsnet_tracker.pipeline.freeze_detector import FreezeDetector
from dsnet_tracker.simulation.odometry import compute_camera_pose
from dsnet_tracker.simulation.scene import Scene, Thing, Viewpoint

SCENE, PERIOD, TIMEOUT = Scene(160, 120), 1 / 30, 0.15


def render(y=0.0, yaw=0.0):
    return SCENE.render([Thing(4, y)], Viewpoint(yaw=yaw)).image


def check_stream(images, yaws=None):
    detector, results = FreezeDetector(), []
    poses = [compute_camera_pose(Viewpoint(yaw=yaw)) for yaw in yaws or ()] or [None] * len(images)
    for index, image in enumerate(images):
        motion = CameraMotion.from_poses(poses[max(index - 1, 0)], poses[index], PERIOD)
        results.append(detector.check_frozen(image.copy(), PERIOD, motion, TIMEOUT))
    return results


@pytest.mark.parametrize("seed", range(4))
def test_noisy_camera_is_frozen_after_timeout_and_recovers(seed):
    rng = np.random.default_rng(seed)
    sigma, count = rng.uniform(0.5, 4), rng.integers(2, 20)
    images = [
        rng.normal(render(0.02 * index * (seed % 2)), sigma).clip(0, 255).astype(np.uint8)
        for index in range(count + 1)
    ]
    results = check_stream(images[:-1] + [images[-2]] * 10 + images[-1:])
    assert results == [False] * (count + 4) + [True] * 6 + [False]


def test_compressed_real_video_is_frozen(shared_data):
    video = cv2.VideoCapture(str(shared_data / "rgbd_people" / "color.mp4"))
    images = [video.read()[1] for _ in range(8)]
    assert check_stream(images + images[-1:] * 6)[-1]
    assert not any(check_stream([image for image in images for _ in range(3)]))


def test_noise_free_still_image_is_not_frozen():
    assert not any(check_stream([render()] * 20))
    assert not any(check_stream([render(0.03 * min(index, 8)) for index in range(30)]))
    assert not any(check_stream([render(yaw=0.02 * np.clip(i - 5, 0, 5)) for i in range(30)]))


def test_odometry_tells_stopped_simulator_from_frozen_one():
    yaws = [0.02 * min(index, 8) for index in range(30)]
    images = [render(yaw=yaw) for yaw in yaws]
    assert not any(check_stream(images, yaws))
    assert check_stream(images, [0.02 * index for index in range(30)])[-1]
