"""What a camera's exposure and white balance do to an image."""

import cv2
import numpy as np


def scale_channels(*gains):
    return lambda image: cv2.transform(image, np.diag(np.broadcast_to(gains, 3)))


LIGHTING_CHANGES = {
    "dark": scale_channels(0.3),
    "bright": scale_channels(1.6),
    "warm": scale_channels(0.7, 1.0, 1.3),
    "green": scale_channels(0.7, 1.2, 0.7),
    "grey": lambda image: cv2.transform(image, np.tile([0.114, 0.587, 0.299], (3, 1))),
}
