"""Running small jobs side by side, each on one core.

Cores that share one job wait for each other at every operation, which costs a small model a third of its
time, and more on a busy machine.
"""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cache
from threading import Barrier, Semaphore
from typing import Any, Generic, NamedTuple, TypeVar

Result = TypeVar("Result")


class Pending(NamedTuple, Generic[Result]):
    """`result` puts together what the `jobs` give, and waits for them if it must."""

    result: Callable[[], Result]
    jobs: Sequence[Future[Any]] = ()

    def is_done(self) -> bool:
        return all(job.done() for job in self.jobs)


def in_lanes(count: int, job: Callable[..., Result], *arguments: Any) -> Future[Result]:
    """Give `job` to one of the process's `count` lanes. With one, it is done here and now.

    This waits while each lane has a job to go on with, so little is held, or left to finish at exit.
    """
    if count > 1:
        with suppress(RuntimeError):  # pools take no work once the main thread has ended
            threads, places = _lanes(count)
            future = threads.submit(job, *arguments)
            places.acquire()
            future.add_done_callback(lambda _: places.release())
            return future
    future = Future()
    future.set_result(job(*arguments))
    return future


@cache
def _lanes(count: int) -> tuple[ThreadPoolExecutor, Semaphore]:
    return one_core_threads(count), Semaphore(2 * count)


if hasattr(os, "register_at_fork"):  # threads don't survive one
    os.register_at_fork(after_in_child=_lanes.cache_clear)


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
