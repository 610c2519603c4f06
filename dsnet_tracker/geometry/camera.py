"""The camera model of a `sensor_msgs/CameraInfo`: pixels to rays (REP 104)."""

from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from dsnet_tracker.core.errors import InputError

Floats = NDArray[np.float64]

_FISHEYE = ("equidistant", "fisheye", "kannala_brandt")
_POLYNOMIAL = ("plumb_bob", "rational_polynomial", "")
# OpenCV 5 folded the variant that takes a number of iterations into the plain function.
_undistort: Any = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)


@dataclass(frozen=True, eq=False)
class Camera:
    """A calibrated camera, in the pixels of the image as it is delivered."""

    size: tuple[int, int]
    focal: tuple[float, float]
    center: tuple[float, float]
    """The principal point, with pixel (0, 0) centred on (0, 0) as in CameraInfo."""
    distortion: tuple[float, ...] = ()
    fisheye: bool = False
    rotation: Floats = field(default_factory=lambda: np.identity(3))
    """From the optical frame to a rectified image's, shape (3, 3)."""
    frame_id: str = ""
    """The TF frame in the CameraInfo's header."""
    is_center_on_sensor: bool = True
    """Whether the principal point lies inside the full image, before any region of interest."""

    @classmethod
    def from_info(cls, info: Any, rectified: bool = False) -> "Camera":
        """Read a ROS 1 or ROS 2 CameraInfo. `rectified` selects P and R in place of K and D.

        Raises:
            InputError: The message holds no calibration, or an unknown distortion model.
        """
        d, k, r, p = (
            np.asarray(getattr(info, name if hasattr(info, name) else name.upper()), np.float64)
            for name in "dkrp"
        )
        matrix = p.reshape(3, 4)[:, :3] if rectified else k.reshape(3, 3)
        focal = matrix.diagonal()[:2]
        if not (np.isfinite([*matrix.flat, *d, *r]).all() and focal.min() > 0 and info.width):
            raise InputError("CameraInfo is all zeros or not finite: calibrate the camera")
        model = info.distortion_model.strip().lower()
        fisheye = model in _FISHEYE and not rectified
        if rectified or not d.any():
            d = d[:0]
        elif model not in _FISHEYE + _POLYNOMIAL or d[4 if fisheye else 14 :].any():
            raise InputError(f"cannot use distortion model {model!r} with {d.size} coefficients")
        roi = info.roi
        binning = np.maximum([info.binning_x, info.binning_y], 1)
        width, height = np.array([roi.width or info.width, roi.height or info.height]) // binning
        fx, fy = focal / binning
        cx, cy = (matrix[:2, 2] + 0.5 - (roi.x_offset, roi.y_offset)) / binning - 0.5
        rotation = r.reshape(3, 3) if rectified and r.any() else np.identity(3)
        is_center_on_sensor = bool(0 < matrix[0, 2] < info.width and 0 < matrix[1, 2] < info.height)
        return cls(
            (int(width), int(height)),
            (fx, fy),
            (cx, cy),
            tuple(d),
            fisheye,
            rotation,
            info.header.frame_id,
            is_center_on_sensor,
        )

    def describe_mismatch(self, image_size: tuple[int, int], frame_id: str = "") -> str:
        """Return why this calibration is not that of an image, or "" if it may be.

        Args:
            image_size: The image's width and height in pixels.
            frame_id: The image's TF frame. If either frame is empty, they are not compared.
        """
        if self.size != image_size:
            return "CameraInfo is for {}×{} images, not {}×{}".format(*self.size, *image_size)
        if not self.is_center_on_sensor:
            return (
                "CameraInfo has its principal point ({:.0f}, {:.0f}) outside the image: "
                "it is for another resolution or camera".format(*self.center)
            )
        if frame_id and self.frame_id and frame_id.lstrip("/") != self.frame_id.lstrip("/"):
            return f"CameraInfo has frame_id {self.frame_id!r}, but the image has {frame_id!r}"
        return ""

    def unproject(self, points: ArrayLike) -> Floats:
        """Return unit vectors (n, 3) in the optical frame through (n, 2) points in box coordinates.

        A point outside the domain of the lens model gives NaN.
        """
        normalized = (np.asarray(points, np.float64) - 0.5 - self.center) / self.focal
        if self.fisheye:
            return self._unproject_fisheye(normalized)
        rays = np.ones((len(normalized), 3))
        rays[:, :2] = normalized
        if self.distortion:
            lens, identity, zero = self._pad_coefficients(14), np.identity(3), np.zeros(3)
            criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-7)
            undistorted = _undistort(
                normalized[:, None], identity, lens, R=identity, P=identity, criteria=criteria
            )
            rays[:, :2] = undistorted.reshape(-1, 2)
            reprojected = cv2.projectPoints(rays, zero, zero, identity, lens)[0].reshape(-1, 2)
            rays[~(np.abs(reprojected - normalized).max(axis=1) * self.focal[0] < 0.5)] = np.nan
        unit: Floats = rays / np.sqrt((rays * rays).sum(axis=1, keepdims=True)) @ self.rotation
        return unit

    def _pad_coefficients(self, count: int) -> Floats:
        return np.array((self.distortion + (0.0,) * count)[:count])

    def _unproject_fisheye(self, normalized: Floats) -> Floats:
        """Apply Newton's method to r = θ(1 + k₁θ² + … + k₄θ⁸). OpenCV's solver ends at 90°."""
        radius = np.maximum(np.hypot(*normalized.T), 1e-12)
        weights, powers = np.append(1.0, self._pad_coefficients(4)), np.arange(0, 10, 2)
        angle = np.minimum(radius, 1.2)
        with np.errstate(all="ignore"):
            for _ in range(12):
                terms = angle[:, None] ** powers * weights
                residual, slope = angle * terms.sum(axis=1) - radius, terms @ (powers + 1)
                if np.abs(residual).max() < 1e-9:
                    break
                angle = angle - residual / slope
        angle[~((np.abs(residual) < 1e-4) & (slope > 0) & (angle >= 0) & (angle < np.pi))] = np.nan
        return np.column_stack([normalized * (np.sin(angle) / radius)[:, None], np.cos(angle)])


def is_rectified_topic(topic: str) -> bool:
    """Return whether a topic's name marks rectified images, as `image_rect_color` does."""
    return any(word in ("rect", "rectified") for word in topic.replace("/", "_").split("_"))
