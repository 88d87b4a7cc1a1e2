"""From a request to the model's answers: how many are let in, and what a failure is answered with."""

import asyncio
import errno
import logging
import re
import shutil
from collections.abc import AsyncGenerator, Sequence
from concurrent.futures import Future
from pathlib import Path, PureWindowsPath
from tempfile import mkdtemp
from typing import Any

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from lfan.io.files import writing
from lfan.server.bodies import POLL_SECONDS, too_large, unavailable
from lfan.server.worker import Job, Step, Worker
from lfan.video.container import VideoError

HOW_TO_SEND = "Send one file as the multipart field `video`, as in `curl -F video=@clip.mp4`."

Events = AsyncGenerator[tuple[str, Any], None]

log = logging.getLogger(__name__)


class Intake:
    """A request holds a place from its first byte until its upload is deleted, which bounds the disk too."""

    def __init__(self, worker: Worker, uploads: Path, max_upload_mb: int, max_queue: int) -> None:
        self.worker, self.max_upload_mb = worker, max_upload_mb
        self._uploads, self._max_queue = uploads, max_queue
        self.places: set[Path] = set()  # a folder each

    async def events(self, request: Request, steps: Sequence[Step]) -> Events:
        """The "video_id", then each step's value, with "progress" meanwhile. Refusals are HTTPExceptions."""
        place, job, name, work = None, Job(Path()), "", Future[Any]()
        try:
            place = self._take_place()
            with writing(self._uploads.parent):  # Starlette first keeps the form in a nameless file there
                job.video, name = await self._save(request, place)
            yield "video_id", PureWindowsPath(name).stem
            for step in steps:
                if step == "view" and job.result.blank:
                    continue
                finished = asyncio.wrap_future(work := self.worker.submit(job, step))
                try:
                    while not (await asyncio.wait([finished], timeout=POLL_SECONDS))[0]:
                        self._require_ready()
                        if await request.is_disconnected():
                            raise ClientDisconnect
                        yield "progress", job.progress
                finally:
                    finished.cancel()
                yield step, finished.result()
        except VideoError as error:
            raise HTTPException(422, f"{name}: {error.reason.replace(str(job.video), name)}") from None
        except Exception as error:
            raise _refusal(error) from None
        finally:
            job.is_abandoned = True
            work.cancel()
            if place:  # work that has begun keeps its file
                work.add_done_callback(lambda _: self._free(place))

    def _require_ready(self) -> None:
        if self.worker.status != "ready":
            raise unavailable(f"The server is {self.worker.status}.")

    def _take_place(self) -> Path:
        self._require_ready()
        if len(self.places) >= self._max_queue:
            raise unavailable("The server's queue is full.")
        self._uploads.mkdir(mode=0o700, exist_ok=True)  # systems clear old temporary folders
        self.places.add(place := Path(mkdtemp(dir=self._uploads)))
        return place

    def _free(self, place: Path) -> None:
        shutil.rmtree(place, ignore_errors=True)
        self.places.discard(place)

    async def _save(self, request: Request, folder: Path) -> tuple[Path, str]:
        """The file, and the client's name for it, which is only ever shown."""
        if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            raise HTTPException(415, HOW_TO_SEND)
        async with request.form(max_files=8, max_fields=8) as form:
            if len(form.multi_items()) != 1 or not isinstance(video := form.get("video"), UploadFile):
                raise HTTPException(422, f"{HOW_TO_SEND} No path, URL or other field is taken.")
            if (video.size or 0) > self.max_upload_mb * 2**20:
                raise too_large(self.max_upload_mb)
            given = PureWindowsPath(video.filename or "video")  # it splits at either kind of slash
            # The reader's messages go by the ending. Nothing else of the client's name reaches the disk.
            ending = given.suffix if re.fullmatch(r"[.][A-Za-z0-9]{1,8}", given.suffix) else ""
            with writing(path := folder / f"video{ending}"), path.open("wb") as file:
                await asyncio.to_thread(shutil.copyfileobj, video.file, file)
            return path, given.name


def _refusal(error: Exception) -> HTTPException:
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, ClientDisconnect):
        return HTTPException(499, "The client has left.")
    log.error("A request failed: %r", error, exc_info=error)
    if getattr(error.__cause__ or error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
        return HTTPException(507, "The server has no room for the video.")
    return HTTPException(500, "The server failed on this video. Its log says why.")
