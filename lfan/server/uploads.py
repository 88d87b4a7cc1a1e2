"""Reading one video from a multipart request, within limits of size and time."""

import asyncio
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message

FORM_BYTES = 2**16  # room for the form's boundaries and headers
SILENT_SECONDS = 60.0  # a client that has vanished must not keep its place
DISCARD_SECONDS = 10.0
HOW_TO_SEND = "Send one file as the multipart field `video`, as in `curl -F video=@clip.mp4`."


@dataclass(frozen=True)
class Upload:
    path: Path
    name: str  # the client's, which is only ever shown

    @property
    def video_id(self) -> str:
        return PureWindowsPath(self.name).stem


class Body:
    """The body of one request, which is either saved or discarded."""

    def __init__(self, request: Request, max_mb: int) -> None:
        self._request, self._max_bytes, self._received = request, max_mb * 2**20, 0
        self._too_large = f"The video exceeds the limit of {max_mb} MB. Cut or compress it."
        self._is_coming = request.headers.get("expect", "").lower() != "100-continue"

    def check_headers(self) -> None:
        if not self._request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            raise HTTPException(415, HOW_TO_SEND)
        if int(self._request.headers.get("content-length", 0)) > self._max_bytes + FORM_BYTES:
            raise HTTPException(413, self._too_large)

    async def save(self, folder: Path) -> Upload:
        try:
            form = await Request(self._request.scope, self._receive).form(max_files=8, max_fields=8)
        except ValueError as error:  # the parser's own errors, which older Starlettes let through
            raise HTTPException(400, f"The form is malformed. {HOW_TO_SEND}") from error
        try:
            match form.multi_items():
                case [("video", UploadFile() as video)]:
                    if (video.size or 0) > self._max_bytes:
                        raise HTTPException(413, self._too_large)
                    return await run_in_threadpool(_store, video, folder)
            raise HTTPException(422, f"{HOW_TO_SEND} No path, URL or other field is taken.")
        finally:
            await form.close()

    async def discard(self) -> None:
        """Many clients read no answer until all is sent, and would see a broken pipe for a refusal."""
        with suppress(TimeoutError):
            async with asyncio.timeout(DISCARD_SECONDS):
                while self._is_coming:
                    self._is_coming = (await self._request.receive()).get("more_body", False)

    async def _receive(self) -> Message:
        try:
            message = await asyncio.wait_for(self._request.receive(), SILENT_SECONDS)
        except TimeoutError:
            self._is_coming = False
            raise HTTPException(408, "The upload stalled. Send it again.", {"Connection": "close"}) from None
        self._is_coming = message.get("more_body", False)
        self._received += len(message.get("body", b""))
        if self._received > self._max_bytes + FORM_BYTES:  # a chunked body declares no length
            raise HTTPException(413, self._too_large)
        return message


def _store(video: UploadFile, folder: Path) -> Upload:
    given = PureWindowsPath(video.filename or "video")  # it splits at either kind of slash
    # The reader's messages go by the ending. Nothing else of the client's name reaches the disk.
    path = folder / f"video{given.suffix if re.fullmatch(r'[.][A-Za-z0-9]{1,8}', given.suffix) else ''}"
    with path.open("wb") as file:
        shutil.copyfileobj(video.file, file)
    return Upload(path, given.name)
