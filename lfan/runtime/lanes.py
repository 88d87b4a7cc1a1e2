"""Running small jobs side by side, each on one core.

Cores that share one job wait for each other at every operation, which costs a small model a third of its
time, and more on a busy machine.
"""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from threading import Barrier, Semaphore
from typing import Any, Generic, NamedTuple, TypeVar

Result = TypeVar("Result")


class Pending(NamedTuple, Generic[Result]):
    """`result` puts together what the `jobs` give, and waits for them if it must."""

    result: Callable[[], Result]
    jobs: Sequence[Future[Any]] = ()

    def is_done(self) -> bool:
        return all(job.done() for job in self.jobs)


class Lanes:
    def __init__(self, count: int) -> None:
        self._threads = one_core_threads(count) if count > 1 else None
        self._places = Semaphore(2 * count)

    def submit(self, job: Callable[..., Result], *arguments: Any) -> Future[Result]:
        """It waits while each lane has a job to go on with, so little is held, or left to finish at exit."""
        if not self._threads:
            future: Future[Result] = Future()
            future.set_result(job(*arguments))
            return future
        self._places.acquire()
        future = self._threads.submit(job, *arguments)
        future.add_done_callback(lambda _: self._places.release())
        return future


def one_core_threads(count: int) -> ThreadPoolExecutor:
    threads = ThreadPoolExecutor(count)
    if torch := sys.modules.get("torch"):  # an exported model runs without it
        # A thread takes torch's count on first use, and setting a count also sets that of later threads.
        usual, all_begun = torch.get_num_threads(), Barrier(count)

        def begin() -> None:
            torch.get_num_threads()
            torch.set_num_threads(1)
            all_begun.wait()  # so that no thread takes two of these

        try:
            wait([threads.submit(begin) for _ in range(count)])
        finally:
            all_begun.abort()
            torch.set_num_threads(usual)
    return threads


def usable_cores() -> int:
    """As torch would count them."""
    if (given := os.environ.get("OMP_NUM_THREADS", "")).isdigit() and int(given):
        return int(given)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
