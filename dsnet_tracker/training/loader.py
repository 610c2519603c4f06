"""Batches of unaugmented crops on the training device.

Frames are decoded by threads, because OpenCV releases the GIL and no thread outlives its process.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.results import Image
from dsnet_tracker.io.images import read_image
from dsnet_tracker.training.frame_cache import HALF_RESOLUTION_AREA, FrameCache
from dsnet_tracker.training.samples import Floats, PairGeometry, PairSampler

_MAX_FAILURES_PER_PAIR = 25


class PairBatch(NamedTuple):
    """All pairs' first crops, then their second. The other fields are those of `PairGeometry`."""

    crops: Tensor
    """(2 × pairs, side, side, 3), uint8 BGR."""
    boxes: Tensor
    proposals: Tensor
    background_boxes: Tensor
    deformations: Tensor
    video_ids: Tensor


def extract_crop(image: Image, transform: Floats, side: int) -> Image:
    """The host's counterpart of `FrameCache.extract_crops`, for one crop."""
    factor = 2 if abs(np.linalg.det(transform[:, :2])) > HALF_RESOLUTION_AREA else 1
    linear = transform[:, :2] / factor
    # OpenCV's coordinates are pixel indices, half a pixel less than continuous coordinates.
    matrix = np.column_stack([linear, transform[:, 2] + linear.sum(1) / 2 - 0.5])
    crop = cv2.warpAffine(
        image,
        matrix,
        (factor * side, factor * side),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return np.asarray(cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA), np.uint8)


class BatchLoader:
    """Batch n depends only on the seed, the stream and n. Damaged frames are resampled."""

    def __init__(
        self,
        sampler: PairSampler,
        device: torch.device,
        executor: Executor,
        prefetch_count: int,
        cache: FrameCache | None = None,
    ) -> None:
        self.sampler, self.device, self.cache = sampler, device, cache
        self._executor, self._prefetch_count = executor, prefetch_count
        self.frame_errors: set[str] = set()
        """One message for each damaged frame that the batches so far have sampled."""

    def iterate_batches(self, stream: int, indices: Iterable[int]) -> Iterator[PairBatch]:
        """The batches of these `indices`, in order."""
        pending: deque[Future[tuple[list[Tensor], list[str]]]] = deque()
        for index in indices:
            pending.append(self._executor.submit(self._load_batch, stream, index))
            if len(pending) > (1 if self.cache else self._prefetch_count):
                yield self._upload_batch(*pending.popleft().result())
        while pending:
            yield self._upload_batch(*pending.popleft().result())

    def _load_batch(self, stream: int, index: int) -> tuple[list[Tensor], list[str]]:
        """The `PairGeometry` as tensors, then the crops unless they are cached; and the errors."""
        settings = self.sampler.settings
        random = np.random.default_rng([settings.seed, stream, index])
        geometry = self.sampler.sample_pairs(settings.batch, random)
        side = 0 if self.cache else settings.samples.side
        crops = np.empty((2, settings.batch, side, side, 3), np.uint8)
        errors: list[str] = []
        for pair in range(settings.batch):
            while error := self._load_pair(geometry, pair, crops):
                errors.append(error)
                if len(errors) > _MAX_FAILURES_PER_PAIR * max(settings.batch, 8):
                    raise InputError(f"hardly any frame can be read: {error}")
                replacement = self.sampler.sample_pairs(1, random)
                for array, values in zip(geometry, replacement, strict=True):
                    array[:, pair] = values[:, 0]
        tensors = [torch.from_numpy(array).flatten(0, 1) for array in (*geometry, crops)]
        return [each.float() if each.is_floating_point() else each for each in tensors], errors

    def _load_pair(self, geometry: PairGeometry, pair: int, crops: Image) -> str | None:
        """Fill `crops[:, pair]` unless frames are cached. Returns a damaged frame's error."""
        rows = geometry.rows[:, pair].tolist()
        if self.cache:
            return self.cache.errors.get(rows[0]) or self.cache.errors.get(rows[1])
        try:
            images = {
                row: read_image(self.sampler.get_frame_path(row)) for row in dict.fromkeys(rows)
            }
        except InputError as error:
            return str(error)
        for index, row in enumerate(rows):
            transform = geometry.transforms[index, pair]
            crops[index, pair] = extract_crop(images[row], transform, crops.shape[2])
        return None

    def _upload_batch(self, tensors: list[Tensor], errors: list[str]) -> PairBatch:
        self.frame_errors.update(errors)
        if self.device.type == "cuda":  # From pinned memory, the host does not wait for the copy.
            tensors = [each.pin_memory() if each.numel() else each for each in tensors]
        rows, transforms, *labels, crops = (
            each.to(self.device, non_blocking=True) for each in tensors
        )
        if self.cache:
            crops = self.cache.extract_crops(rows, transforms, self.sampler.settings.samples.side)
        return PairBatch(crops, *labels)
