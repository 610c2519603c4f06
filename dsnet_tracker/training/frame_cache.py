"""A corpus's decoded frames in device memory, and batched crop extraction from them."""

from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Image
from dsnet_tracker.io.images import read_image
from dsnet_tracker.training.samples import PairSampler

HALF_RESOLUTION_AREA = 3.0
"""From this many image pixels per crop pixel, a crop is antialiased, as in `geometry.crops`."""
_CHUNK_FRAME_COUNT = 256
_ESTIMATE_FRAME_COUNT = 64
_MAX_ROW_COUNT = 200_000
"""A corpus with more annotations is not worth indexing by path: it does not fit a GPU."""


def halve_image(image: Image) -> Image:
    """The mean of each 2×2 block. An odd last row or column is repeated."""
    height, width = image.shape[:2]
    padded = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    return np.asarray(cv2.resize(padded, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))


def _read_pyramid(path: Path) -> list[Image] | InputError:
    try:
        image = read_image(path)
    except InputError as error:
        return error
    return [image, halve_image(image)]


def estimate_cache_bytes(sampler: PairSampler, executor: Executor) -> float:
    """The size of a `FrameCache` of the corpus, extrapolated from a few frames."""
    if sampler.row_count > _MAX_ROW_COUNT:
        return np.inf
    paths = list(dict.fromkeys(map(sampler.get_frame_path, range(sampler.row_count))))
    pyramids = executor.map(_read_pyramid, paths[:: -(-len(paths) // _ESTIMATE_FRAME_COUNT)])
    sizes = [sum(level.size for level in each) for each in pyramids if isinstance(each, list)]
    return len(paths) * float(np.mean(sizes)) if sizes else np.inf


class FrameCache:
    """Every frame at full and half resolution, concatenated into one (pixels, 3) uint8 tensor."""

    def __init__(self, sampler: PairSampler, device: torch.device, executor: Executor) -> None:
        rows_by_path: dict[Path, list[int]] = {}
        for row in range(sampler.row_count):
            rows_by_path.setdefault(sampler.get_frame_path(row), []).append(row)
        self.errors: dict[int, str] = {}
        """The error message of each row whose frame cannot be read."""
        layouts = np.zeros((sampler.row_count, 2, 3), np.int64)  # Offset, width, height per level.
        paths, chunks, offset = list(rows_by_path), [], 0
        for start in range(0, len(paths), _CHUNK_FRAME_COUNT):
            chunk_paths, images = paths[start : start + _CHUNK_FRAME_COUNT], []
            pyramids = executor.map(_read_pyramid, chunk_paths)
            for path, pyramid in zip(chunk_paths, pyramids, strict=True):
                if isinstance(pyramid, InputError):
                    self.errors |= dict.fromkeys(rows_by_path[path], str(pyramid))
                    continue
                for level, image in enumerate(pyramid):
                    layouts[rows_by_path[path], level] = offset, image.shape[1], image.shape[0]
                    offset += image.size // 3
                    images.append(torch.from_numpy(image).view(-1, 3).to(device))
            chunks += [torch.cat(images)] if images else []
        self._pixels = torch.cat(chunks)
        self._layouts = torch.from_numpy(layouts).to(device)

    def extract_crops(self, rows: Tensor, transforms: Tensor, side: int) -> Tensor:
        """Bilinear uint8 crops, (count, side, side, 3). The image's border is replicated.

        Args:
            rows: (count,): the `PairSampler`'s indices.
            transforms: (count, 2, 3): from continuous crop coordinates to image coordinates.
            side: The side of a crop, in pixels.
        """
        areas = (
            transforms[:, 0, 0] * transforms[:, 1, 1] - transforms[:, 0, 1] * transforms[:, 1, 0]
        )
        levels = (areas.abs() > HALF_RESOLUTION_AREA).long()
        offset, width, height = self._layouts[rows, levels].T[..., None, None]
        transforms = transforms / (1 + levels[:, None, None])
        steps = torch.arange(side, device=rows.device) + 0.5
        taps: list[Sequence[Tensor]] = []
        for axis, length in enumerate((width, height)):
            per_column, per_row, origin = transforms[:, axis].T[..., None, None]
            points = per_column * steps + (per_row * steps[:, None] + origin - 0.5)
            points = torch.minimum(points.clamp_(min=0), length - 1)
            lower = points.long()
            taps.append((lower, torch.minimum(lower + 1, length - 1), points.frac_()[..., None]))
        (left, right, weight_x), (top, bottom, weight_y) = taps

        def interpolate_row(row: Tensor) -> Tensor:
            start = torch.addcmul(offset, row, width)
            return (
                self._pixels[start + left]
                .float()
                .lerp_(self._pixels[start + right].float(), weight_x)
            )

        return interpolate_row(top).lerp_(interpolate_row(bottom), weight_y).round_().byte()
