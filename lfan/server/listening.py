"""Running an app beside the calling thread, and stopping that thread on a signal."""

import signal
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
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
    is_main = current_thread() is main_thread()  # no other may set a handler
    numbers = [it for it in numbers if signal.getsignal(it) != signal.SIG_IGN and is_main]  # nohup's stays

    def stop(*_: object) -> None:
        for number in numbers:  # a closing terminal may hang up twice, and the second would cut the cleaning
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    with ExitStack() as restoring, suppress(KeyboardInterrupt):
        for number in numbers:
            restoring.callback(signal.signal, number, signal.signal(number, stop) or signal.SIG_DFL)
        yield
