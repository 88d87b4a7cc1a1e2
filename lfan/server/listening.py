"""Running an app beside the calling thread, and stopping that thread on a signal."""

import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread, current_thread, main_thread

import uvicorn
from starlette.types import ASGIApp

from lfan.runtime.errors import LfanError

LAST_ANSWERS_SECONDS = 3


@contextmanager
def listening(app: ASGIApp, host: str, port: int) -> Iterator[str]:
    """Yields the address."""
    is_ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
    except OSError as error:
        raise LfanError(f"Cannot listen on {host}:{port}. Choose another --port or --host.") from error
    # asyncio does this only for sockets of its own making. Without it, an answer's body lags its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    config = uvicorn.Config(
        app, log_config=None, ws="none", lifespan="off", timeout_graceful_shutdown=LAST_ANSWERS_SECONDS
    )
    server = uvicorn.Server(config)
    thread = Thread(target=server.run, args=([listener],), name="lfan-http", daemon=True)
    with listener:
        thread.start()
        try:
            yield f"http://{f'[{host}]' if is_ipv6 else host}:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def until_signalled() -> Iterator[None]:
    """Ctrl+C, SIGTERM and SIGHUP leave the block quietly, with its cleaning up done."""
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    before = {
        number: handler
        for number in numbers
        # nohup's choice stands, and only the main thread may set a handler.
        if (handler := signal.getsignal(number)) != signal.SIG_IGN and current_thread() is main_thread()
    }

    def stop(*_: object) -> None:
        for number in before:  # a closing terminal may hang up twice, and the second would cut the cleaning
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in before:
        signal.signal(number, stop)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
