"""One set of options, applied to many files."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from lfan.inference.library.listing import Listing, absolute, stamp_of
from lfan.inference.library.rows import Row
from lfan.inference.subtitles import SUBTITLE_FORMATS
from lfan.io.owned import OwnedFile
from lfan.runtime import processes
from lfan.runtime.errors import LfanError
from lfan.runtime.progress import track
from lfan.video.discovery import Paths, find_videos, normal_id
from lfan.video.inputs import require_range
from lfan.video.reader import VideoError

if TYPE_CHECKING:
    from lfan.inference.captioner import Captioner

log = logging.getLogger(__name__)


class LibraryResult(NamedTuple):
    files: list[Path]  # the listing, or each subtitle file that is up to date
    failed: list[str]  # ids


def caption_library(
    captioner: "Captioner",
    videos: Paths,
    out: str | Path | None = None,
    *,
    format: Literal["jsonl", "srt", "vtt"] = "jsonl",
    alternatives: int | None = None,
    segments: bool = False,
    sentences: bool = True,
    start: float | None = None,
    end: float | None = None,
    part: str = "1/1",
) -> LibraryResult:
    """Caption files and folders into `out`. A rerun does only what is missing, and keeps corrections.

    `out` is a JSON Lines file, or a folder for subtitles. Without it, subtitles go beside their videos.
    """
    job = Job(format, alternatives, segments, sentences, start, end)
    return LibraryResult(job.write(lambda: captioner, videos, Path(out) if out else None, part), job.failed)


def videos_of(paths: Paths, part: str) -> dict[str, Path]:
    is_in_part = processes.part_filter(part)
    return {video_id: path for video_id, path in find_videos(paths).items() if is_in_part(video_id)}


@dataclass
class Job:
    """Failures are logged, and their ids kept."""

    format: str
    alternatives: int | None
    segments: bool
    sentences: bool
    start: float | None
    end: float | None
    failed: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        require_range(self.start, self.end)
        if self.alternatives and self.format in SUBTITLE_FORMATS:
            raise LfanError("--alternatives goes with --format text, json or jsonl.")
        if self.segments and "json" not in self.format:
            raise LfanError("--segments goes with --format json or jsonl.")

    def write(self, load: Callable[[], "Captioner"], paths: Paths, out: Path | None, part: str) -> list[Path]:
        """The model is loaded last, so that mistakes are refused at once and torchrun can place it."""
        if self.format not in SUBTITLE_FORMATS and not (self.format == "jsonl" and out):
            raise LfanError("Give the format jsonl with a file in `out`, or the format srt or vtt.")
        with processes.together():
            videos = dict(processes.own_share(processes.on_main(lambda: [*videos_of(paths, part).items()])))
            if out and self.format == "jsonl":
                return [self._write_listing(load(), videos, out)]
            return list(self._write_subtitles(load(), videos, out))

    def rows(
        self, captioner: "Captioner", videos: Mapping[str, Path], paths: Iterable[Path] | None = None
    ) -> Iterator[tuple[str, Row]]:
        """Each video's id, and its caption or its `error`. `paths` are the videos', as they are needed."""
        results = captioner.caption_many(paths or videos.values(), start=self.start, end=self.end)
        for (video_id, path), result in zip(track(videos.items(), "Captioning"), results, strict=True):
            row, error = result.as_json(self.alternatives), result.error
            if self.segments and not error:
                try:
                    row["segments"] = [*map(asdict, captioner.segments(path, start=self.start, end=self.end))]
                except VideoError as failure:
                    row, error = {"error": failure.reason}, failure
            if error:
                self._fail(video_id, error)
            yield video_id, row

    def subtitles(self, captioner: "Captioner", video_id: str, path: Path) -> str | None:
        try:
            segments = captioner.segments(path, start=self.start, end=self.end)
        except VideoError as error:
            self._fail(video_id, error)
            return None
        return SUBTITLE_FORMATS[self.format](segments, sentences=self.sentences)

    def _write_listing(self, captioner: "Captioner", videos: Mapping[str, Path], out: Path) -> Path:
        listing = Listing(out, self._settings(captioner, self.alternatives, self.segments))
        due, places = listing.resume(videos), {}
        log.info("Captioning %d videos into %s; it holds %d already.", len(due), out, len(videos) - len(due))

        def paths() -> Iterator[Path]:
            for video_id, path in due.items():
                places[video_id] = listing.place(video_id, path)  # first, in case it changes as it is read
                yield path

        for video_id, row in self.rows(captioner, due, paths()):
            listing.add(places.pop(video_id), row)
        listing.resume({})  # another command may have done some of the same videos
        return out

    def _write_subtitles(
        self, captioner: "Captioner", videos: Mapping[str, Path], folder: Path | None
    ) -> Iterator[Path]:
        settings = self._settings(captioner, self.sentences)
        for video_id, path in track(videos.items(), "Captioning"):
            target = folder / f"{video_id}.{self.format}" if folder else _beside(video_id, path, self.format)
            file = OwnedFile(target, f"{stamp_of(path)} {settings}")
            if file.recorded_origin() != file.origin and not file.is_users():
                text = self.subtitles(captioner, video_id, path)
                try:
                    if text is not None and not file.is_users():  # a film takes long enough for an edit
                        file.write(text)
                except LfanError as error:
                    if folder:
                        raise
                    self._fail(video_id, error)  # only some of a library's folders may be read-only
            if file.recorded_origin() == file.origin:
                yield target
            elif file.is_users():
                log.warning("Kept %s, which lfan did not write as it is. Delete it to have it made.", target)

    def _settings(self, captioner: "Captioner", *options: object) -> str:
        times = [None if time is None else float(time) for time in (self.start, self.end)]
        return hashlib.sha256(repr((captioner._identity(), *times, *options)).encode()).hexdigest()[:12]

    def _fail(self, video_id: str, error: LfanError) -> None:
        log.error("Skipped %s", error)
        self.failed.append(video_id)


def _beside(video_id: str, video: Path, ending: str) -> Path:
    """Where players look. Videos that differ only in their endings keep them, as their ids do."""
    video = Path(absolute(video))
    is_whole_name = video_id.rpartition("/")[2] == normal_id(video.name)
    return video.with_name(f"{video.name if is_whole_name else video.stem}.{ending}")
