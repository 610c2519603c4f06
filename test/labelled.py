"""Small labelled videos for tests: a textured square that moves over a smooth background."""

import cv2
import numpy as np


def render_moving_square(frame_count, seed=0, hidden=()):
    """Return BGR images and their 0-based boxes, which are NaN at the frame indices in `hidden`."""
    generator = np.random.default_rng(seed)
    background = cv2.resize(generator.integers(90, 140, (6, 8, 3), np.uint8), (160, 120))
    square = cv2.resize(generator.integers(0, 255, (6, 6, 3), np.uint8), (30, 30))
    images, boxes = [], np.full((frame_count, 4), np.nan)
    for index in range(frame_count):
        x, y = round(50 + 25 * np.sin(index / 15)), round(45 + 10 * np.sin(index / 9))
        images.append(background.copy())
        if index not in hidden:
            images[-1][y : y + 30, x : x + 30] = square
            boxes[index] = x, y, 30, 30
    return images, boxes


def write_sequence(directory, frame_count=10, seed=0, hidden=(), name="{:04}.png", first=1):
    """Write a sequence in OTB's layout, numbered from `first`, and return its 0-based boxes."""
    images, boxes = render_moving_square(frame_count, seed, hidden)
    (directory / "img").mkdir(parents=True)
    for number, image in enumerate(images, first):
        cv2.imwrite(str(directory / "img" / name.format(number)), image)
    rows = np.nan_to_num(np.add(boxes, (1, 1, 0, 0)))
    np.savetxt(directory / "groundtruth_rect.txt", rows, fmt="%d", delimiter=",")
    return boxes
