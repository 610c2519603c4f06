"""Small videos in MOTChallenge's layout."""

import cv2
import numpy as np

IMAGE_SIZE = 320, 200


def write_crowd_video(directory, frame_count, people):
    """Write a video of textured rectangles.

    `people` maps each id to {frame index: (x, y, w, h) or (x, y, w, h, visibility)}, 0-based.
    """
    (directory / "img1").mkdir(parents=True)
    (directory / "gt").mkdir()
    rows = []
    for index in range(frame_count):
        image = np.full((*IMAGE_SIZE[::-1], 3), 110, np.uint8)
        for track_id, boxes in people.items():
            if index in boxes:
                x, y, w, h, visibility = (*boxes[index], 1)[:5]
                texture = np.random.default_rng(track_id).integers(0, 255, (8, 4, 3), np.uint8)
                region = image[y : y + h, x : x + w]
                region[:] = cv2.resize(texture, (w, h))[: region.shape[0], : region.shape[1]]
                rows.append(f"{index + 1},{track_id},{x + 1},{y + 1},{w},{h},1,1,{visibility}\n")
        cv2.imwrite(str(directory / f"img1/{index + 1:06}.jpg"), image)
    (directory / "gt/gt.txt").write_text("".join(rows))
