"""Limits of size and time on what a client sends. Starlette's size limit would refuse without a reason."""

import asyncio
import time
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lfan.server.worker import Worker

FORM_BYTES = 2**16  # room for the form's boundaries and headers
SILENT_SECONDS = 60.0  # a client that has vanished must not keep its place
DISCARD_SECONDS = 10.0
POLL_SECONDS = 0.2  # how soon a wait notices that the server is stopping


def too_large(max_mb: int) -> HTTPException:
    return HTTPException(413, f"The video exceeds the limit of {max_mb} MB. Cut or compress it.")


def unavailable(cause: str) -> HTTPException:
    return HTTPException(503, f"{cause} Try again shortly.", {"Retry-After": "1"})


def with_limited_bodies(app: ASGIApp, worker: Worker, max_mb: int) -> ASGIApp:
    async def limited(scope: Scope, receive: Receive, send: Send) -> None:
        headers, received, is_whole = Headers(scope=scope), 0, False
        is_coming = headers.get("expect", "").lower() != "100-continue"

        async def next_part(deadline: float) -> Message:
            nonlocal is_coming, is_whole
            is_coming = False
            while worker.status != "stopping":
                if time.monotonic() >= deadline:
                    raise HTTPException(408, "The upload stalled. Send it again.", {"Connection": "close"})
                with suppress(TimeoutError):
                    part = await asyncio.wait_for(receive(), POLL_SECONDS)
                    is_whole = not (is_coming := part.get("more_body", False))
                    return part
            raise unavailable("The server is stopping.")

        async def receive_within_limits() -> Message:
            nonlocal received
            if is_whole:
                return await receive()
            # A chunked body declares no length.
            if max(received, int(headers.get("content-length", 0))) > max_mb * 2**20 + FORM_BYTES:
                raise too_large(max_mb)
            part = await next_part(time.monotonic() + SILENT_SECONDS)
            received += len(part.get("body", b""))
            return part

        async def send_after_body(message: Message) -> None:
            """Many clients read no answer until all is sent, and would see a broken pipe for a refusal."""
            deadline = time.monotonic() + DISCARD_SECONDS
            with suppress(HTTPException):
                while is_coming:
                    await next_part(deadline)
            await send(message)

        with suppress(asyncio.CancelledError):  # of a request that outlasts the server's stop
            await app(scope, receive_within_limits, send_after_body)

    return limited
