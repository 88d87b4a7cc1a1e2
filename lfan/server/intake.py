"""From a request to a job: who is let in, how many at once, and what a failure is answered with."""

import asyncio
import errno
import logging
import secrets
import shutil
from collections.abc import AsyncIterator
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from lfan.server.uploads import Body, Upload
from lfan.server.worker import Abandoned, Event, Job, Unavailable, Worker
from lfan.video.container import VideoError

Events = AsyncIterator[tuple[Event, Any]]

log = logging.getLogger(__name__)


class Intake:
    """A request holds a place from its first byte until its upload is deleted, which bounds the disk too."""

    def __init__(
        self, worker: Worker, uploads: Path, *, max_upload_mb: int, max_queue: int, token: str | None
    ) -> None:
        self.worker, self.max_upload_mb, self.max_queue, self.token = worker, max_upload_mb, max_queue, token
        self._uploads = uploads
        self.places: set[Path] = set()  # a folder each

    async def submit(self, request: Request, *, view: bool, segments: bool) -> tuple[Upload, Events]:
        """A refusal is an HTTPException: from this call, or from the events once the job has begun."""
        body, place = Body(request, self.max_upload_mb), None
        try:
            self._check_token(request)
            body.check_headers()
            place = self._take_place()
            upload = await body.save(place)
            return upload, self._start(request, upload, view, segments)
        except Exception as error:
            if place:
                self._free(place)
            await body.discard()
            raise _refusal(error) from None

    def _check_token(self, request: Request) -> None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if self.token and not (
            scheme.lower() == "bearer" and secrets.compare_digest(given.strip().encode(), self.token.encode())
        ):
            message = "The token is missing or wrong. Send it as `Authorization: Bearer TOKEN`."
            raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})

    def _take_place(self) -> Path:
        self.worker.require_ready()
        if len(self.places) >= self.max_queue:
            raise Unavailable("The server's queue is full. Try again shortly.")
        self._uploads.mkdir(mode=0o700, exist_ok=True)  # systems clear old temporary folders
        self.places.add(place := Path(mkdtemp(dir=self._uploads)))
        return place

    def _free(self, place: Path) -> None:
        shutil.rmtree(place, ignore_errors=True)
        self.places.discard(place)

    def _start(self, request: Request, upload: Upload, view: bool, segments: bool) -> Events:
        loop, told = asyncio.get_running_loop(), asyncio.Queue[tuple[Event, Any]]()

        def hear(event: Event, value: Any) -> None:
            if event == "end":  # here, since nobody may be reading the events any more
                watcher.cancel()
                self._free(upload.path.parent)
                value = value and _refusal(value, upload)
            told.put_nowait((event, value))

        def tell(event: Event, value: Any) -> None:
            loop.call_soon_threadsafe(hear, event, value)

        async def watch() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            self.worker.abandon(job)

        async def events() -> Events:
            while (item := await told.get())[0] != "end":
                yield item
            if item[1]:
                raise item[1]

        self.worker.submit(job := Job(upload.path, tell, view, segments))
        watcher = asyncio.create_task(watch())
        return events()


def _refusal(error: Exception, upload: Upload | None = None) -> HTTPException:
    match error:
        case HTTPException():
            return error
        case VideoError() if upload:
            return HTTPException(422, f"{upload.name}: {error.reason.replace(str(upload.path), upload.name)}")
        case Unavailable():
            return HTTPException(503, str(error), {"Retry-After": "1"})
        case Abandoned() | ClientDisconnect():
            return HTTPException(499, "The client has left.")
    log.error("A request failed: %r", error, exc_info=error)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return HTTPException(507, "The server has no room for the video.")
    return HTTPException(500, "The server failed on this video. Its log says why.")
