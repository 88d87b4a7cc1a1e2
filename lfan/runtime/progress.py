"""Progress on standard error, which keeps standard output for results."""

import logging
import sys
import time
from collections.abc import Collection, Iterator
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress

from lfan.runtime import processes

Item = TypeVar("Item")
SECONDS_BETWEEN_LOG_LINES = 30

log = logging.getLogger(__name__)
console = Console(stderr=True)


def track(items: Collection[Item], description: str) -> Iterator[Item]:
    """Iterate under a bar on a terminal, and with an occasional log line elsewhere."""
    if console.is_terminal and processes.is_main():
        on_screen = sys.stdout.isatty()  # results then go above the bar; piped ones are left alone
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=console, transient=True, redirect_stdout=on_screen) as bar:
            yield from bar.track(items, total=len(items), description=escape(description))
        return
    started = last_line = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if (now := time.monotonic()) - last_line > SECONDS_BETWEEN_LOG_LINES:
            minutes_left = (now - started) / done * (len(items) - done) / 60
            log.info("%s: %d of %d, about %.0f min left", description, done, len(items), minutes_left)
            last_line = now
