"""Keeping the next piece of input ready."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from typing import TypeVar

from lfan.runtime.lanes import one_core_threads

Item = TypeVar("Item")
Fetched = TypeVar("Fetched")


def one_ahead(
    fetch: Callable[[Item], Fetched],
    items: Iterable[Item],
    one_core: bool = False,
    depth: int = 1,
    keeps: Callable[[Item], bool] = lambda _: True,
) -> Generator[Future[Fetched], None, None]:
    """A thread fetches the next `depth` items while this one is in use. `result` raises an item's error.

    `one_core` is for when a model runs on the CPU, since two teams of torch's threads slow each other down.
    `items` is iterated in the caller's thread, as a database cursor must be. Taking the next may close or
    overwrite the last, so that is fetched first unless it `keeps`.
    """
    fetches: deque[Future[Fetched]] = deque()
    with one_core_threads(1) if one_core else ThreadPoolExecutor(1) as thread:
        try:
            for item in items:
                fetches.append(thread.submit(fetch, item))
                if len(fetches) > depth:
                    yield fetches.popleft()
                if not keeps(item):
                    wait(fetches)
        except Exception:  # that of `items` takes its turn, so that it costs none of the items before it
            yield from fetches
            raise
        yield from fetches


def read_ahead(
    read: Callable[[Item], Fetched], items: Iterable[Item], keeps: Callable[[Item], bool]
) -> Generator[Fetched, None, None]:
    """What `read` gives for each of a user's items, two ahead and on one core."""
    with closing(one_ahead(read, items, one_core=True, depth=2, keeps=keeps)) as fetches:
        yield from (each.result() for each in fetches)
