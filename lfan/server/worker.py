"""The model's side of the server: waiting videos are captioned in batches, and longer work comes after."""

import logging
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field
from pathlib import Path
from threading import Semaphore
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from lfan.inference.results import CaptionResult
from lfan.inference.subtitles import Segment

if TYPE_CHECKING:  # the server listens before torch is imported
    from lfan.inference.captioner import Captioner

BATCH = 8
TURN_SECONDS = 1.0  # how long subtitles have the model before waiting captions get a turn

Status = Literal["loading", "ready", "stopping"]
Step = Literal["result", "view", "segments"]
Order = tuple[Future[Any], "Job", Step]

log = logging.getLogger(__name__)


@dataclass
class Job:
    video: Path
    result: CaptionResult = field(default_factory=CaptionResult)
    progress: float | None = None  # of its segments
    is_abandoned: bool = False


class Worker:
    """`run` does the work in the thread that calls it, and any thread may `submit`."""

    def __init__(self) -> None:
        self.status: Status = "loading"
        self._to_caption, self._to_finish = deque[Order](), deque[Order]()
        self._submitted = Semaphore(0)

    def submit(self, job: Job, step: Step) -> Future[Any]:
        future = Future[Any]()
        (self._to_caption if step == "result" else self._to_finish).append((future, job, step))
        self._submitted.release()
        return future

    def run(self, captioner: "Captioner", on_ready: Callable[[], None]) -> NoReturn:
        """Work until interrupted."""
        from lfan.server.attention import attention_view

        self._captioner, self.status = captioner, "ready"
        on_ready()
        while True:
            # Python handles a signal only between waits, if the system gave it to another thread.
            self._submitted.acquire(timeout=0.5)
            self._caption_waiting()
            for future, job, step in _take(self._to_finish, 1):
                try:
                    if step == "view":
                        future.set_result(attention_view(captioner, job.video, job.result.caption or ""))
                    else:
                        future.set_result(self._segments(job))
                except Exception as error:
                    future.set_exception(error)

    def _caption_waiting(self) -> None:
        """A batch is whatever came during the last one, so a lone request never waits for company."""
        if batch := {future: job for future, job, _ in _take(self._to_caption, BATCH)}:
            self._caption(batch)
        self._turn_began = time.monotonic()

    def _caption(self, batch: dict[Future[Any], Job]) -> None:
        try:
            videos = [job.video for job in batch.values()]
            results = list(self._captioner.caption_many(videos, batch_size=BATCH))
        except Exception as error:
            if len(batch) == 1:
                next(iter(batch)).set_exception(error)
                return
            log.warning("A batch failed, so its videos are captioned one by one: %s", error)
            for future, job in batch.items():  # one client's video must not fail the others'
                self._caption({future: job})
            return
        for (future, job), result in zip(batch.items(), results, strict=True):
            job.result = result
            if result.error:
                future.set_exception(result.error)
            else:
                future.set_result(result)

    def _segments(self, job: Job) -> list[Segment]:
        def progress(done: float) -> None:
            job.progress = round(done, 2)
            if time.monotonic() - self._turn_began > TURN_SECONDS:
                self._caption_waiting()
            if job.is_abandoned:
                raise CancelledError

        return self._captioner.segments(job.video, progress=progress)


def _take(queue: deque[Order], most: int) -> list[Order]:
    taken = [queue.popleft() for _ in range(min(most, len(queue)))]
    return [each for each in taken if each[0].set_running_or_notify_cancel()]
