"""What has to be settled before torch is loaded, and loading it quickly."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def let_idle_threads_sleep() -> None:
    """OpenMP's threads spin as they wait. On a busy machine, that takes the core from the one they wait for.

    OpenMP reads this once, as torch loads it.
    """
    if "torch" not in sys.modules:
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@contextmanager
def loading_for_good() -> Iterator[None]:
    """For modules and models that stay until the process ends: the garbage collector never visits them."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
