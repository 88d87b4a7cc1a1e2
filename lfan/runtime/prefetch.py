"""Keeping the next piece of input ready."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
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
    with ThreadPoolExecutor(1) as thread:
        if one_core:
            # A thread takes torch's count on first use, and setting a count also sets that of later threads.
            threads = torch.get_num_threads()
            thread.submit(torch.get_num_threads)
            thread.submit(torch.set_num_threads, 1).result()
            torch.set_num_threads(threads)
        fetches = chain((thread.submit(fetch, item) for item in items), [Future()])
        yield from (current for current, _ in pairwise(fetches))
