"""Subtitle files, each with a record of how it was made, so that a rerun can tell what to leave alone."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from lfan.io.files import read_json_as, write_json, write_text
from lfan.runtime.errors import LfanError
from lfan.video.discovery import normal_id

RECORDS = ".lfan"  # a folder beside the subtitles


def beside(video_id: str, video: Path, ending: str) -> Path:
    """Where players look. Videos that differ only in their endings keep them, as their ids do."""
    video = Path(os.path.abspath(video))  # noqa: PTH100 - beside a link, not its target
    is_whole_name = video_id.rpartition("/")[2] == normal_id(video.name)
    return video.with_name(f"{video.name if is_whole_name else video.stem}.{ending}")


class SubtitleFile:
    """`origin` identifies the video's content, the model and the options."""

    def __init__(self, path: Path, origin: str) -> None:
        self.path, self.origin = path, origin
        self._record = path.parent / RECORDS / f"{path.name}.json"

    def state(self) -> Literal["due", "done", "edited", "unknown"]:
        """An `unknown` file has no record."""
        if not os.path.lexists(self.path):
            return "due"
        if not self._record.exists():
            return "unknown"
        origin = None
        with suppress(LfanError, OSError):  # in doubt, the file is the user's
            origin = read_json_as(self._record, dict[str, str]).get(_digest(self.path.read_bytes()))
        return "edited" if origin is None else "done" if origin == self.origin else "due"

    def write(self, text: str) -> None:
        """The record maps digests to origins. It goes first, and also covers the file being replaced."""
        record = {_digest(self.path.read_bytes()): ""} if self.path.is_file() else {}
        write_json(self._record, record | {_digest(text.encode(errors="backslashreplace")): self.origin})
        write_text(self.path, text)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()  # Windows writes both
