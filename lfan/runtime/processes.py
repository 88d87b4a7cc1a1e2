"""Working as one of the processes that `torchrun` starts. Alone, nothing here loads torch or Accelerate.

Processes exchange everything but tensors through `gather`. One that meets a user's error sends that in place
of its next value, so the others learn of it at their own next `gather`, and none is left waiting.
"""

import atexit
import os
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import TypeVar, cast

from lfan.runtime.errors import LfanError

# One may extract for hours while another waits. A process that dies is noticed at once, whatever this is.
PATIENCE = timedelta(days=2)

Value = TypeVar("Value")


class SharedError(LfanError):
    """A user's error that every process raises at the same time."""


def count() -> int:
    # Some clusters set WORLD_SIZE for every job. Only a launcher sets LOCAL_RANK too.
    return int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if count() > 1 else 0


def is_main() -> bool:
    """Whether this is the process that writes and prints."""
    return rank() == 0


def own_share(items: Sequence[Value]) -> Sequence[Value]:
    """Each item goes to exactly one process. Nothing is repeated to make the shares equal."""
    return items[rank() :: count()]


def part_filter(part: str) -> Callable[[str], bool]:
    """Whether a name is in part I/N. Nothing else decides, so machines agree even if their lists don't."""
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", part)
    number, parts = map(int, match.groups()) if match else (0, 0)
    if not 1 <= number <= parts:
        raise LfanError(f"Cannot read the part {part!r}. Write I/N with I from 1 to N, as in 2/4.")
    return lambda name: zlib.crc32(name.encode(errors="backslashreplace")) % parts == number - 1


def gather(value: Value) -> list[Value]:
    """Every process's `value`, by rank. It travels between the hosts, so no GPU is waited for."""
    if count() == 1:
        return [value]
    from accelerate.utils import gather_object

    _join()
    values = gather_object([value])
    for each in values:
        if isinstance(each, SharedError):
            raise each
    return values


def wait() -> None:
    """Call this before exchanging tensors, which cannot carry news of an error."""
    gather(None)


def on_main(work: Callable[[], Value]) -> Value:
    """The main process works, and all get its result."""
    return cast(Value, gather(work() if is_main() else None)[0])


@contextmanager
def together() -> Iterator[None]:
    """Around a whole command: it succeeds in every process, or a user's error in one is raised in all."""
    wait()
    try:
        yield
    except (LfanError, OSError) as error:
        if count() > 1 and not isinstance(error, SharedError):
            gather(SharedError(str(error)))
        raise
    wait()


@cache
def _join() -> None:
    """Also makes this process's own GPU the one that `cuda` means."""
    import torch
    from accelerate import PartialState

    gpus = torch.cuda.is_available()
    state = PartialState(cpu=not gpus, backend="cpu:gloo,cuda:nccl" if gpus else "gloo", timeout=PATIENCE)
    atexit.register(state.destroy_process_group)
