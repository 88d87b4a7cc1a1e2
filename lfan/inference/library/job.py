"""One set of options, applied to many files."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from lfan.inference.library.listing import Listing, absolute, stamp_of
from lfan.inference.library.reading import is_library, read_library, unchanged_videos
from lfan.inference.library.rows import Row
from lfan.inference.library.spreadsheet import Spreadsheet, columns_of
from lfan.inference.markers import to_otio
from lfan.inference.results import Shot
from lfan.inference.subtitles import SUBTITLE_FORMATS, cues_of
from lfan.io.owned import OwnedFile
from lfan.runtime import processes
from lfan.runtime.errors import LfanError
from lfan.runtime.extras import require_extra
from lfan.runtime.progress import track
from lfan.video.discovery import Paths, as_paths, find_videos, normal_id
from lfan.video.inputs import require_range
from lfan.video.reader import VideoError

if TYPE_CHECKING:
    from lfan.inference.captioner import Captioner

Format = Literal["text", "json", "jsonl", "csv", "srt", "vtt", "txt", "otio"]
LISTINGS = ("jsonl", "csv")  # one file for all videos
SIDECARS = (*SUBTITLE_FORMATS, "txt", "otio")  # a file for each

Results = Iterator[tuple[str, list[Row]]]  # by id: the video's row or its shots', or one with its `error`

log = logging.getLogger(__name__)


class LibraryResult(NamedTuple):
    files: list[Path]  # the listing, or each video's file that is up to date
    failed: list[str]  # ids


def caption_library(
    captioner: "Captioner",
    videos: Paths,
    out: str | Path | None = None,
    *,
    format: Format | None = None,
    shots: bool = False,
    prefix: str = "",
    alternatives: int | None = None,
    segments: bool = False,
    sentences: bool = True,
    start: float | None = None,
    end: float | None = None,
    part: str = "1/1",
) -> LibraryResult:
    """Caption files and folders into `out`. A rerun does only what is missing, and keeps corrections.

    `out` is a JSON Lines or CSV file, or a folder for the other formats. Without it, those go beside their
    videos. A listing may stand in for `videos`, whose files are then made from its rows.
    """
    format = format or ("csv" if str(out).lower().endswith(".csv") else "jsonl")
    job = Job(format, alternatives, segments, sentences, start, end, shots, prefix)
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
    shots: bool
    prefix: str
    failed: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        require_range(self.start, self.end)
        if self.alternatives and self.format not in ("text", "json", "jsonl"):
            raise LfanError("--alternatives goes with --format text, json or jsonl.")
        if self.segments and "json" not in self.format:
            raise LfanError("--segments goes with --format json or jsonl.")
        if self.shots and (self.alternatives or self.segments or self.format == "txt"):
            raise LfanError(
                "--alternatives, --segments and --format txt are of whole videos. Leave out --shots."
            )
        if self.prefix and self.format != "txt":
            raise LfanError("--prefix goes with --format txt.")
        if self.format == "otio":
            require_extra("markers", "Writing markers", "opentimelineio")

    @property
    def is_timed(self) -> bool:
        return self.shots or self.format in (*SUBTITLE_FORMATS, "otio")

    def write(self, load: Callable[[], "Captioner"], paths: Paths, out: Path | None, part: str) -> list[Path]:
        """The model is loaded last, so that mistakes are refused at once and torchrun can place it."""
        if self.format not in SIDECARS and not (self.format in LISTINGS and out):
            raise LfanError(f"Give jsonl or csv with a file in `out`, or one of {', '.join(SIDECARS)}.")
        paths = as_paths(paths)
        if self.format in SIDECARS and len(paths) == 1 and is_library(paths[0]):
            return self._write_from_listing(paths[0], out, part)
        with processes.together():
            videos = dict(processes.own_share(processes.on_main(lambda: [*videos_of(paths, part).items()])))
            captioner = load()
            if out and self.format in LISTINGS:
                return [self._write_listing(captioner, videos, out)]
            settings = self._settings(captioner._identity(), self.sentences)
            origins = {video_id: f"{stamp_of(path)} {settings}" for video_id, path in videos.items()}
            return self._write_sidecars(videos, origins, lambda due: self.rows(captioner, due), out)

    def rows(
        self, captioner: "Captioner", videos: Mapping[str, Path], paths: Iterable[Path] | None = None
    ) -> Results:
        """`paths` are the videos', as they are needed."""
        paths, start, end = paths or videos.values(), self.start, self.end
        # A video's shots fill batches by themselves.
        wholes = (
            (None for _ in paths) if self.is_timed else captioner.caption_many(paths, start=start, end=end)
        )
        for (video_id, path), whole in zip(track(videos.items(), "Captioning"), wholes, strict=True):
            try:
                if not whole:
                    for_reading = self.format in SUBTITLE_FORMATS and not self.shots
                    rows = list(
                        map(asdict, captioner.shots(path, start=start, end=end, split_long=for_reading))
                    )
                elif whole.error:
                    raise whole.error
                else:
                    rows = [whole.as_json(self.alternatives)]
                    if self.segments:
                        rows[0]["segments"] = list(
                            map(asdict, captioner.segments(path, start=start, end=end))
                        )
            except VideoError as error:
                self._fail(video_id, error)
                rows = [{"error": error.reason}]
            yield video_id, rows

    def sidecar(self, video: Path, rows: Sequence[Row]) -> str:
        if self.format == "txt":
            return " ".join([*self.prefix.split(), *rows[0]["caption"].split()]) + "\n"
        shots = [Shot(*(row[each.name] for each in fields(Shot))) for row in rows]
        shots.sort(key=lambda shot: shot.start)
        if self.format == "otio":
            return to_otio(shots, video)
        return SUBTITLE_FORMATS[self.format](cues_of(shots), sentences=self.sentences)

    def _write_listing(self, captioner: "Captioner", videos: Mapping[str, Path], out: Path) -> Path:
        sheet = Spreadsheet([*columns_of(self.shots), "model_caption", "record"])
        settings = self._settings(captioner._identity(), self.alternatives, self.segments)
        listing = Listing(out, settings, sheet if self.format == "csv" else None)
        due, places = listing.resume(videos), {}
        log.info("Captioning %d videos into %s; it holds %d already.", len(due), out, len(videos) - len(due))

        def paths() -> Iterator[Path]:
            for video_id, path in due.items():
                places[video_id] = listing.place(video_id, path)  # first, in case it changes as it is read
                yield path

        for video_id, rows in self.rows(captioner, due, paths()):
            listing.add(places.pop(video_id), *rows)
        listing.resume({})  # another command may have done some of the same videos
        return out

    def _write_from_listing(self, listing: Path, folder: Path | None, part: str) -> list[Path]:
        """No model runs, so the files have the listing's corrections."""
        listed, rows = read_library(listing), defaultdict[Path, list[Row]](list)
        if self.start is not None or self.end is not None:
            raise LfanError("--start and --end choose a part of a video, and not of a listing.")
        if any((row.start is not None) != self.is_timed for row in listed):
            need = "with" if self.is_timed else "without"
            raise LfanError(f"--format {self.format} needs a listing made {need} --shots, unlike {listing}.")
        for row in listed:
            rows[row.path].append(asdict(row) | {"blank": row.blank and not row.corrected})
        unchanged = unchanged_videos(listed)
        for path in rows.keys() - unchanged:
            self._fail(
                rows[path][0]["video_id"], VideoError(path, "it is gone or changed. Caption it again.")
            )
        videos = videos_of(sorted(unchanged), part)
        origins = {it: self._settings(rows[path], self.sentences) for it, path in videos.items()}
        return self._write_sidecars(videos, origins, lambda due: ((it, rows[due[it]]) for it in due), folder)

    def _write_sidecars(
        self,
        videos: Mapping[str, Path],
        origins: Mapping[str, str],
        results: Callable[[Mapping[str, Path]], Results],
        folder: Path | None,
    ) -> list[Path]:
        files, due = {}, {}
        for video_id, path in videos.items():
            target = folder / f"{video_id}.{self.format}" if folder else _beside(video_id, path, self.format)
            where = f" {absolute(path)}" * (self.format == "otio")  # a timeline has its video's path
            files[video_id] = file = OwnedFile(target, origins[video_id] + where)
            if file.recorded_origin() != file.origin and not file.is_users():
                due[video_id] = path
        for video_id, rows in results(due):
            try:
                if "error" not in rows[0] and not files[video_id].is_users():  # it may be edited meanwhile
                    files[video_id].write(self.sidecar(videos[video_id], rows))
            except LfanError as error:
                if folder:
                    raise
                self._fail(video_id, error)  # only some of a library's folders may be read-only
        for file in filter(OwnedFile.is_users, files.values()):
            log.warning("Kept %s, which lfan did not write as it is. Delete it to have it made.", file.path)
        return [file.path for file in files.values() if file.recorded_origin() == file.origin]

    def _settings(self, source: object, *options: object) -> str:
        """Newer options count only when given, so that older files resume."""
        times = [None if time is None else float(time) for time in (self.start, self.end)]
        newer = filter(None, (self.shots, self.prefix))
        return hashlib.sha256(repr((source, *times, *options, *newer)).encode()).hexdigest()[:12]

    def _fail(self, video_id: str, error: LfanError) -> None:
        log.error("Skipped %s", error)
        self.failed.append(video_id)


def _beside(video_id: str, video: Path, ending: str) -> Path:
    """Where players look. Videos that differ only in their endings keep them, as their ids do."""
    video = Path(absolute(video))
    is_whole_name = video_id.rpartition("/")[2] == normal_id(video.name)
    return video.with_name(f"{video.name if is_whole_name else video.stem}.{ending}")
