"""The model's side of the server: waiting videos are captioned in batches, and longer work comes after."""

import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from threading import Condition
from typing import TYPE_CHECKING, Any, Literal, NoReturn

if TYPE_CHECKING:  # the server listens before torch is imported
    from lfan.inference.captioner import Captioner

BATCH = 8
TURN_SECONDS = 1.0  # how long subtitles have the model before waiting captions get a turn

# A job tells of these in this order. It always ends with "end", whose value is what stopped it, if anything.
Event = Literal["result", "view", "progress", "segments", "end"]

log = logging.getLogger(__name__)


class Abandoned(Exception):
    """The client has left."""


class Unavailable(Exception):
    """The server can't take the work now, but may later."""


@dataclass(eq=False)
class Job:
    video: Path
    tell: Callable[[Event, Any], None]
    view: bool = False
    segments: bool = False
    abandoned: bool = False
    caption: str = ""


class Worker:
    """`run` does the work in the thread that calls it. The other methods are for any thread."""

    def __init__(self) -> None:
        self.status: Literal["loading", "ready", "stopping"] = "loading"
        self._to_caption: deque[Job] = deque()
        self._to_finish: deque[Job] = deque()
        self._open: set[Job] = set()
        self._changed = Condition()

    def require_ready(self) -> None:
        if self.status != "ready":
            raise Unavailable(f"The server is {self.status}. Try again shortly.")

    def submit(self, job: Job) -> None:
        with self._changed:
            self.require_ready()
            self._open.add(job)
            self._to_caption.append(job)
            self._changed.notify()

    def abandon(self, job: Job) -> None:
        """A waiting job ends now, and one under way after its present step."""
        with self._changed:
            job.abandoned = True
            for queue in (self._to_caption, self._to_finish):
                if job in queue:
                    queue.remove(job)
                    self._end(job, Abandoned())

    def run(self, captioner: "Captioner", on_ready: Callable[[], None]) -> NoReturn:
        """Work until interrupted."""
        try:
            self.status = "ready"
            on_ready()
            while True:
                with self._changed:
                    # Python handles a signal only between waits, if the system gave it to another thread.
                    self._changed.wait_for(lambda: self._to_caption or self._to_finish, timeout=0.5)
                self._caption_waiting(captioner)
                for job in self._take(self._to_finish, 1):
                    self._finish(captioner, job)
        finally:
            with self._changed:
                self.status = "stopping"
                for job in list(self._open):
                    self._end(job, Unavailable("The server is stopping. Try again when it is back."))

    def _take(self, queue: deque[Job], most: int) -> list[Job]:
        with self._changed:
            return [queue.popleft() for _ in range(min(most, len(queue)))]

    def _caption_waiting(self, captioner: "Captioner") -> None:
        """A batch is whatever came during the last one, so a lone request never waits for company."""
        if jobs := self._take(self._to_caption, BATCH):
            self._caption(captioner, jobs)

    def _caption(self, captioner: "Captioner", jobs: list[Job]) -> None:
        try:
            results = list(captioner.caption_many([job.video for job in jobs], batch_size=BATCH))
        except Exception as error:
            if len(jobs) == 1:
                self._end(jobs[0], error)
            else:  # one client's video must not fail the others'
                log.warning("A batch failed, so its videos are captioned one by one: %s", error)
                for job in jobs:
                    self._caption(captioner, [job])
            return
        for job, result in zip(jobs, results, strict=True):
            with self._changed:
                if result.error or job.abandoned:
                    self._end(job, result.error or Abandoned())
                    continue
                job.tell("result", result)
                job.caption, job.view = result.caption or "", job.view and not result.blank
                if job.view or job.segments:
                    self._to_finish.append(job)
                else:
                    self._end(job)

    def _finish(self, captioner: "Captioner", job: Job) -> None:
        from lfan.server.attention import attention_view

        turn_began, told = time.monotonic(), -1.0

        def progress(done: float) -> None:
            nonlocal turn_began, told
            if time.monotonic() - turn_began > TURN_SECONDS:
                self._caption_waiting(captioner)
                turn_began = time.monotonic()
            if job.abandoned:
                raise Abandoned
            if round(done, 2) > told:  # it is called for every frame
                job.tell("progress", told := round(done, 2))

        try:
            if job.view and (view := attention_view(captioner, job.video, job.caption)):
                job.tell("view", view)
            if job.segments:
                progress(0.0)
                job.tell("segments", captioner.segments(job.video, progress=progress))
        except Exception as error:
            self._end(job, error)
        else:
            self._end(job)

    def _end(self, job: Job, error: Exception | None = None) -> None:
        with self._changed:
            if job in self._open:
                self._open.remove(job)
                job.tell("end", error)
