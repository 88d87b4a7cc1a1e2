"""One captioner and its options, applied to many files."""

import hashlib
import logging
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from lfan.features.store.source import size_and_time
from lfan.inference.library.listing import Listing, Row
from lfan.inference.library.subtitle_files import SubtitleFile, beside
from lfan.inference.subtitles import SUBTITLE_FORMATS, Segment
from lfan.runtime.errors import LfanError
from lfan.runtime.progress import track
from lfan.video.reader import VideoError

if TYPE_CHECKING:
    from lfan.inference.captioner import Captioner

log = logging.getLogger(__name__)


@dataclass
class Job:
    """`model` identifies the captioner in what is written. Failures are logged, and their ids kept."""

    captioner: "Captioner"
    model: str
    alternatives: int | None = None
    segments: bool = False
    sentences: bool = False
    start: float | None = None
    end: float | None = None
    failed: list[str] = field(default_factory=list)

    def rows(self, videos: Mapping[str, Path]) -> Iterator[tuple[str, Row]]:
        """Each video's id, and its caption or its `error`."""
        results = self.captioner.caption_many(videos.values(), start=self.start, end=self.end)
        for (video_id, path), result in zip(track(videos.items(), "Captioning"), results, strict=True):
            row, error = result.as_json(self.alternatives), result.error
            if self.segments and not error:
                try:
                    row["segments"] = list(map(asdict, self._segments(path)))
                except VideoError as failure:
                    row, error = {"error": failure.reason}, failure
            if error:
                self._fail(video_id, error)
            yield video_id, row

    def subtitles(self, videos: Mapping[str, Path], ending: str) -> Iterator[str]:
        for video_id, path in videos.items():
            try:
                yield SUBTITLE_FORMATS[ending](self._segments(path), sentences=self.sentences)
            except VideoError as error:
                self._fail(video_id, error)

    def write_listing(self, videos: Mapping[str, Path], out: Path) -> None:
        listing = Listing(out, self._settings(self.alternatives, self.segments))
        # Taken before the reading, so that a file that changes meanwhile is done again.
        stamps = {video_id: _stamp(path) for video_id, path in videos.items()}
        due = listing.resume(videos, stamps)
        log.info("Captioning %d videos into %s; it holds %d already.", len(due), out, len(videos) - len(due))
        for video_id, row in self.rows(due):
            listing.add(video_id, due[video_id], stamps[video_id], row)
        listing.rewrite()  # another command may have done some of the same videos

    def write_subtitles(self, videos: Mapping[str, Path], ending: str, folder: Path | None) -> Iterator[Path]:
        """Into `folder`, or else beside the videos. Yields each file that is up to date."""
        settings = self._settings(self.sentences)
        kept = ("edited",) if folder else ("edited", "unknown")
        for video_id, path in track(videos.items(), "Captioning"):
            target = folder / f"{video_id}.{ending}" if folder else beside(video_id, path, ending)
            file = SubtitleFile(target, f"{_stamp(path)} {settings}")
            if file.state() not in (*kept, "done"):
                for text in self.subtitles({video_id: path}, ending):
                    if file.state() not in kept:  # again, since a film takes long enough for an edit
                        self._write(video_id, file, text, go_on=not folder)
            if (state := file.state()) == "done":
                yield target
            elif state in kept:
                log.warning("Kept %s, which lfan did not write as it is. Delete it to have it made.", target)

    def _write(self, video_id: str, file: SubtitleFile, text: str, go_on: bool) -> None:
        try:
            file.write(text)
        except LfanError as error:
            if not go_on:
                raise
            self._fail(video_id, error)  # only some of a library's folders may be read-only

    def _segments(self, path: Path) -> list[Segment]:
        return self.captioner.segments(path, start=self.start, end=self.end)

    def _settings(self, *options: object) -> str:
        return hashlib.sha256(repr((self.model, self.start, self.end, *options)).encode()).hexdigest()[:12]

    def _fail(self, video_id: str, error: LfanError) -> None:
        log.error("Skipped %s", error)
        self.failed.append(video_id)


def _stamp(path: Path) -> str:
    """Text, since tools that read JSON numbers as doubles would round nanoseconds."""
    try:
        return "{}:{}".format(*size_and_time(path))
    except OSError:  # reading the video says why
        return ""
