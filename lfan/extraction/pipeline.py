"""Filling a store with whatever it lacks."""

import logging
import re
import time
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from lfan.config.loading import load_yaml
from lfan.extraction.featurizer import Featurizer
from lfan.extraction.recipe import Recipe
from lfan.runtime import processes
from lfan.runtime.devices import pick_device
from lfan.runtime.errors import LfanError
from lfan.runtime.prefetch import one_ahead
from lfan.runtime.progress import track
from lfan.store.folder import Store, StoreReader
from lfan.store.shards import Entry
from lfan.store.source import Source
from lfan.video.discovery import Paths, find_videos
from lfan.video.frame_folder import open_video
from lfan.video.reader import VideoError

# Shards close at either limit. The first bounds the work that a kill can lose, the second memory.
SHARD_SECONDS = 60
SHARD_BYTES = 256 * 2**20

log = logging.getLogger(__name__)


@dataclass
class ExtractionReport:
    """Video ids by outcome. `failed` gives each one's reason."""

    extracted: list[str] = field(default_factory=list)
    present: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)


@processes.together()
def extract(
    videos: Paths,
    recipe: str | Path,
    out: str | Path,
    overrides: Sequence[str] = (),
    *,
    device: str = "auto",
    part: str = "1/1",
) -> ExtractionReport:
    """Add the features of video files and folders to the store at `out`, skipping what it holds.

    A video that can't be read is reported, and the others go on. `part="2/4"` does the second of four
    parts of the videos, while other commands do the rest.
    """
    parsed = Recipe.parse(load_yaml(Path(recipe), overrides), recipe)
    return fill_store(Store(Path(out)), parsed, _part_of(find_videos(videos), part), device)


def _part_of(videos: Mapping[str, Path], part: str) -> dict[str, Path]:
    """A video's part follows from its id alone, so machines agree even if their lists of files don't."""
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", part)
    number, parts = map(int, match.groups()) if match else (0, 0)
    if not 1 <= number <= parts:
        raise LfanError(f"Cannot read the part {part!r}. Write I/N with I from 1 to N, as in 2/4.")
    return {
        video_id: path
        for video_id, path in videos.items()
        if zlib.crc32(video_id.encode(errors="backslashreplace")) % parts == number - 1
    }


def open_reader(store: Store, recipe: Recipe) -> StoreReader:
    """A reader of the recipe's streams. Features of another recipe are refused."""
    for name in recipe.streams:
        if (stored := store.recipe(name)) is not None:
            recipe.of_stream(name).require_same(stored, store.path / name)
    return StoreReader(store, recipe.streams)


def fill_store(store: Store, recipe: Recipe, videos: Mapping[str, Path], device: str) -> ExtractionReport:
    """Each process extracts its share of the videos, and all get the whole report."""
    own = dict(processes.own_share(processes.on_main(lambda: list(videos.items()))))
    whole = ExtractionReport()
    for report in processes.gather(_extract_missing(store, recipe, own, device)):
        whole.extracted += report.extracted
        whole.present += report.present
        whole.failed |= report.failed
    return whole


def _extract_missing(
    store: Store, recipe: Recipe, videos: Mapping[str, Path], device: str
) -> ExtractionReport:
    report = ExtractionReport()
    jobs = _plan(open_reader(store, recipe), videos, report)
    if not jobs:
        return report
    log.info("Extracting %d videos into %s; it holds %d already.", len(jobs), store.path, len(report.present))
    if processes.count() > 1:
        log.info("Those counts are of the first of %d processes' shares.", processes.count())
    featurizer = Featurizer(recipe, pick_device(device))
    featurizer.load(name for name in recipe.streams if any(name in job.streams for job in jobs))

    buffer = _ShardBuffer(store, recipe)
    readings = one_ahead(
        lambda job: featurizer.read(open_video(videos[job.video_id]), job.streams),
        jobs,
        one_core=featurizer.device.type == "cpu",
    )
    try:
        for job, reading in zip(track(jobs, "Extracting"), readings, strict=True):
            try:
                video, features = reading.result().video, featurizer.run(reading.result())
            except VideoError as error:
                _fail(report, job.video_id, str(error))
                continue
            span, times = (0.0, video.duration), recipe.instants(video)
            buffer.add(
                {name: Entry(job.video_id, job.source, span, times, features[name]) for name in features}
            )
            report.extracted.append(job.video_id)
    finally:
        buffer.flush()
        readings.close()
    return report


@dataclass(frozen=True)
class _Job:
    video_id: str
    source: Source
    streams: list[str]


def _plan(reader: StoreReader, videos: Mapping[str, Path], report: ExtractionReport) -> list[_Job]:
    """The streams that each video lacks, or has from a file that was since replaced."""
    jobs = []
    for video_id, path in track(videos.items(), "Checking files"):
        held = {name: index[video_id].source for name, index in reader.indexes.items() if video_id in index}
        try:
            source = _describe(video_id, path, known=next(iter(held.values()), None))
        except VideoError as error:
            _fail(report, video_id, str(error))
            continue
        current = {name for name in held if held[name].fingerprint == source.fingerprint}
        if missing := [name for name in reader.indexes if name not in current]:
            jobs.append(_Job(video_id, source, missing))
        else:
            report.present.append(video_id)
    return jobs


def _describe(video_id: str, path: Path, known: Source | None) -> Source:
    try:
        video_id.encode()
        return Source.of(path, known)
    except UnicodeEncodeError:
        raise VideoError(path, "its name is not UTF-8, so it cannot be an id. Rename it.") from None
    except OSError as error:
        raise VideoError(path, f"{error.strerror}.") from error


def _fail(report: ExtractionReport, video_id: str, reason: str) -> None:
    log.error("Skipped %s", reason)
    report.failed[video_id] = reason


class _ShardBuffer:
    def __init__(self, store: Store, recipe: Recipe) -> None:
        self.store = store
        self.recipe = recipe
        self._reset()

    def add(self, entries: Mapping[str, Entry]) -> None:
        for name, entry in entries.items():
            self.entries[name].append(entry)
            self.bytes += entry.features.values.nbytes
        if self.bytes > SHARD_BYTES or time.monotonic() - self.opened > SHARD_SECONDS:
            self.flush()

    def flush(self) -> None:
        waiting = self.entries
        self._reset()
        for name, entries in waiting.items():
            # Another process may have begun this stream since the check at the start.
            recipe = self.recipe.of_stream(name)
            recipe.require_same(self.store.claim(name, recipe.plain()), self.store.path / name)
            self.store.add(name, entries)

    def _reset(self) -> None:
        self.entries: dict[str, list[Entry]] = defaultdict(list)
        self.bytes = 0
        self.opened = time.monotonic()
