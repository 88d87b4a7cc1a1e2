"""Whatever a program may hold of a video, opened as a `Video`."""

import math
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, TypeAlias

import numpy as np
from PIL.Image import Image

from lfan.runtime.errors import LfanError
from lfan.video.excerpts import Excerpt
from lfan.video.frame_folder import open_video
from lfan.video.picture_files import open_file
from lfan.video.pictures import Pictures
from lfan.video.reader import Video, VideoError

Frames: TypeAlias = np.ndarray | Sequence[np.ndarray | Image]
VideoInput: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Image | Frames


def require_range(start: float | None, end: float | None) -> None:
    if not 0 <= (start or 0) < (math.inf if end is None else end):
        raise LfanError(f"Give times in seconds with 0 ≤ start < end, not start={start} and end={end}.")


@contextmanager
def open_input(source: VideoInput, start: float | None = None, end: float | None = None) -> Iterator[Video]:
    """`start` and `end` are on the player's clock. A still picture is the same at any time."""
    require_range(start, end)
    with ExitStack() as temporary:
        video = _open(source, temporary)
        first, last = video.start, video.start + video.duration
        if video.is_still or (start is None and end is None):
            yield video
        elif (since := max(first, start or 0)) < (until := min(last, end or last)):
            yield Excerpt(video, since, until)
        else:
            raise VideoError(
                video.path, f"its picture runs from {first:g} to {last:g} s. Choose times within that."
            )


def _open(source: Any, temporary: ExitStack) -> Video:
    if isinstance(source, str | os.PathLike):
        return open_video(Path(source), or_still=True)
    if isinstance(source, bytes | bytearray | memoryview):
        return _open_file(Path("<bytes>"), BytesIO(source), temporary)
    if isinstance(source, Image):
        return Pictures(Path("<picture>"), [source])
    if hasattr(source, "read"):
        name = getattr(source, "name", None)
        return _open_file(Path(name if isinstance(name, str) else "<file>"), source, temporary)
    if hasattr(source, "ndim"):
        source = source if source.ndim == 4 else [source]
    elif not isinstance(source, Sequence):
        raise VideoError(
            Path(f"<{type(source).__name__}>"),
            "it is not a video. Give a path, bytes, a binary file, a picture or a list of frames.",
        )
    if not len(source):
        raise VideoError(Path("<frames>"), "there are none. Give at least one frame.")
    return Pictures(Path("<frames>"), source)


def _open_file(name: Path, file: IO[bytes], temporary: ExitStack) -> Video:
    try:
        if not isinstance(file.read(0), bytes):
            raise VideoError(name, "it is open as text. Open it with mode 'rb'.")
        if not (hasattr(file, "seekable") and file.seekable()):  # a video is read more than once
            stream, file = file, temporary.enter_context(TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(stream, file)
        return open_file(name, file)
    except (OSError, ValueError) as error:
        raise VideoError(name, f"it cannot be read ({error}).") from error
