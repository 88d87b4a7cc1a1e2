"""Keeping the next piece of input ready."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from itertools import chain, pairwise
from typing import TypeVar

import torch

Item = TypeVar("Item")
Fetched = TypeVar("Fetched")


def one_ahead(
    fetch: Callable[[Item], Fetched], items: Iterable[Item], one_core: bool = False
) -> Generator[Future[Fetched], None, None]:
    """A thread fetches the next item while this one is in use. An item's error is raised by its `result`.

    `one_core` is for when a model runs on the CPU, since two teams of torch's threads slow each other down.
    """
    with _thread(one_core) as thread:
        fetches = chain((thread.submit(fetch, item) for item in items), [Future()])
        yield from (current for current, _ in pairwise(fetches))


def read_ahead(
    read: Callable[[Item], Fetched], items: Iterable[Item], keeps: Callable[[Item], bool], depth: int = 2
) -> Generator[Fetched, None, None]:
    """Read up to `depth` of a user's items ahead, on one core.

    `items` is iterated in the caller's thread, as a database cursor must be. Taking the next may close or
    overwrite the last, so that is read first unless it `keeps`.
    """
    with _thread(one_core=True) as thread:
        reading: deque[Future[Fetched]] = deque()
        for future in _submitted(thread, read, items, keeps):
            reading.append(future)
            if len(reading) > depth:
                yield reading.popleft().result()
        while reading:
            yield reading.popleft().result()


def _submitted(
    thread: Executor, read: Callable[[Item], Fetched], items: Iterable[Item], keeps: Callable[[Item], bool]
) -> Iterator[Future[Fetched]]:
    """An exception of `items` takes its turn, so that it costs none of the items before it."""
    try:
        for item in items:
            yield (future := thread.submit(read, item))
            if not keeps(item):
                wait([future])
    except Exception as error:
        future = Future()
        future.set_exception(error)
        yield future


def _thread(one_core: bool) -> ThreadPoolExecutor:
    thread = ThreadPoolExecutor(1)
    if one_core:
        # A thread takes torch's count on first use, and setting a count also sets that of later threads.
        threads = torch.get_num_threads()
        thread.submit(torch.get_num_threads)
        thread.submit(torch.set_num_threads, 1).result()
        torch.set_num_threads(threads)
    return thread
