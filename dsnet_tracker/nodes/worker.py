"""The thread that owns the pipeline, so that the executor stays free to take the newest image."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
IDLE_TIMEOUT = 0.05
"""Seconds after which `on_images` is called even without an image."""


class ReceivedMessage(NamedTuple):
    """A serialized message, and its receive time in nanoseconds on the monotonic clock."""

    type_name: str
    data: bytes
    receive_time: int


class PipelineWorker:
    """Alternates between the queued images and the queued jobs, so that neither starves."""

    def __init__(
        self,
        on_images: Callable[[list[ReceivedMessage], int], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        """`on_images` receives the queued images, and the count of those that overflowed."""
        self._on_images, self._on_error = on_images, on_error
        self._enqueued_count = 0
        self._images: deque[ReceivedMessage] = deque(maxlen=16)
        self._jobs: list[tuple[Callable[[], Any], Future[Any]]] = []
        self._condition = threading.Condition()
        self._is_running = True
        self._thread = threading.Thread(target=self._run_loop, name="tracking", daemon=True)
        self._thread.start()

    def enqueue_image(self, image: ReceivedMessage) -> None:
        with self._condition:
            self._images.append(image)
            self._enqueued_count += 1
            self._condition.notify()
        time.sleep(0)  # release the GIL now, not after the executor's bookkeeping

    def run_job(self, job: Callable[[], T]) -> T:
        """Run `job` between two frames, and return its result or raise its exception."""
        future: Future[T] = Future()
        with self._condition:
            self._jobs.append((job, future))
            self._condition.notify()
        return future.result()

    def close(self) -> None:
        self._is_running = False
        self._thread.join()

    def _run_loop(self) -> None:
        while self._is_running:
            with self._condition:
                self._condition.wait_for(lambda: self._images or self._jobs, IDLE_TIMEOUT)
                images, jobs, self._jobs = list(self._images), self._jobs, []
                overflow_count, self._enqueued_count = self._enqueued_count - len(images), 0
                self._images.clear()
            try:
                self._on_images(images, overflow_count)
            except Exception as error:
                self._on_error(error)
            for job, future in jobs:
                try:
                    future.set_result(job())
                except Exception as error:
                    future.set_exception(error)
