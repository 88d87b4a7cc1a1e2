"""Putting off a request to stop until the work is saved."""

import signal
import threading
from typing import Any, Self


class DeferredStop:
    """Holds back SIGTERM, and SIGUSR2 if it has a handler: that is submitit's notice of pre-emption."""

    def __init__(self) -> None:
        self.pending: list[int] = []
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():  # no other thread may set a handler
            has_notice = hasattr(signal, "SIGUSR2") and callable(signal.getsignal(signal.SIGUSR2))
            for number in [signal.SIGTERM, signal.SIGUSR2] if has_notice else [signal.SIGTERM]:
                self._handlers[number] = signal.signal(number, lambda number, _: self.pending.append(number))
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        while self.pending:
            signal.raise_signal(self.pending.pop(0))

    def deliver(self) -> None:
        """Pass what was held back to its usual handler, which may end the process."""
        self.__exit__()
        self.__enter__()
