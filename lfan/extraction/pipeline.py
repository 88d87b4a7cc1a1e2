"""Filling a store with whatever it lacks."""

import logging
import os
import re
import time
import zlib
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import repeat
from pathlib import Path

from lfan.config.loading import load_yaml
from lfan.extraction.digests import weights_digests
from lfan.extraction.featurizer import Featurizer, PreparedVideo
from lfan.extraction.recipe import Recipe
from lfan.runtime import processes
from lfan.runtime.devices import pick_device
from lfan.runtime.errors import LfanError, some_of
from lfan.runtime.prefetch import one_ahead
from lfan.runtime.progress import track
from lfan.store.folder import Store, StoreReader
from lfan.store.shards import Entry
from lfan.store.source import Source
from lfan.structures import Features
from lfan.video.discovery import Paths, find_videos, normal_id
from lfan.video.excerpts import ClipSource, VideoPart, clip_of, file_of
from lfan.video.frame_folder import open_video
from lfan.video.reader import Video, VideoError

# Shards close at either limit. The first bounds the work that a kill can lose, the second memory.
SHARD_SECONDS = 60
SHARD_BYTES = 256 * 2**20
COPIES_PER_SHARD = 64

log = logging.getLogger(__name__)


@dataclass
class ExtractionReport:
    """Video ids by outcome. `failed` gives each one's reason, and `fingerprints` the others' content."""

    extracted: list[str] = field(default_factory=list)
    present: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    fingerprints: dict[str, str] = field(default_factory=dict)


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
    return fill_store(Store(Path(out)), parsed, find_videos(videos), device, part)


def open_reader(store: Store, recipe: Recipe, fingerprints: Mapping[str, str] | None = None) -> StoreReader:
    """A reader of the recipe's streams. Features of another recipe are refused."""
    for name in recipe.streams:
        if (stored := store.recipe(name)) is not None:
            recipe.of_stream(name).require_same(stored, store.path / name)
    return StoreReader(store, recipe.streams, fingerprints)


def fingerprint_videos(store: Store, recipe: Recipe, videos: Mapping[str, ClipSource]) -> dict[str, str]:
    """The fingerprints that extraction would record, by id. Files that can't be read are left out.

    A file that the store knows is not hashed, and `fill_store` on this `store` hashes none of them again.
    """
    sources, _ = _describe(store, open_reader(store, recipe), videos)
    return {video_id: source.fingerprint for video_id, source in sources.items()}


def fill_store(
    store: Store, recipe: Recipe, videos: Mapping[str, ClipSource], device: str, part: str = "1/1"
) -> ExtractionReport:
    """Each process extracts its share of the files, and all get the whole report."""
    files = processes.on_main(lambda: _by_file(_part_of(videos, part)))
    own = {video_id: clip for clips in processes.own_share(files) for video_id, clip in clips.items()}
    whole = ExtractionReport()
    for report in processes.gather(_extract_missing(store, recipe, own, device)):
        whole.extracted += report.extracted
        whole.present += report.present
        whole.failed |= report.failed
        whole.fingerprints |= report.fingerprints
    return whole


def _part_of(videos: Mapping[str, ClipSource], part: str) -> dict[str, ClipSource]:
    """A video's part follows from its name alone, so machines agree even if their lists of files don't."""
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", part)
    number, parts = map(int, match.groups()) if match else (0, 0)
    if not 1 <= number <= parts:
        raise LfanError(f"Cannot read the part {part!r}. Write I/N with I from 1 to N, as in 2/4.")

    def is_own(video_id: str, clip: ClipSource) -> bool:
        name = normal_id(clip.path.stem) if isinstance(clip, VideoPart) else video_id
        return zlib.crc32(name.encode(errors="backslashreplace")) % parts == number - 1

    return {video_id: clip for video_id, clip in videos.items() if is_own(video_id, clip)}


def _by_file(videos: Mapping[str, ClipSource]) -> list[dict[str, ClipSource]]:
    files: dict[str, dict[str, ClipSource]] = defaultdict(dict)
    for video_id, clip in videos.items():
        files[os.path.realpath(file_of(clip))][video_id] = clip
    return list(files.values())


def _extract_missing(
    store: Store, recipe: Recipe, videos: Mapping[str, ClipSource], device: str
) -> ExtractionReport:
    report, reader = ExtractionReport(), open_reader(store, recipe)
    sources, unreadable = _describe(store, reader, videos)
    for video_id, error in unreadable.items():
        _fail(report, video_id, error)
    missing = _missing_streams(reader, sources)
    report.present = [video_id for video_id in sources if video_id not in missing]
    needed = [name for name in recipe.streams if any(name in streams for streams in missing.values())]
    if needed:
        store.require_writable(needed)
    _warn_of_other_weights(store, recipe, [name for name in recipe.streams if name not in needed])
    _renew_restored(store, reader, sources)

    if needed:
        log.info(
            "Extracting %d videos into %s; it holds %d already.",
            len(missing),
            store.path,
            len(report.present),
        )
        if processes.count() > 1:
            log.info("Those counts are of the first of %d processes' shares.", processes.count())
        featurizer = Featurizer(recipe, pick_device(device))
        featurizer.load(needed)  # first, since weights that are still to be downloaded have no digest
        buffer = _ShardBuffer(store, recipe, weights_digests(recipe, needed))
        with closing(buffer), closing(_features(featurizer, videos, missing)) as results:
            for video_id, result in results:
                if isinstance(result, VideoError):
                    _fail(report, video_id, result)
                else:
                    buffer.add(video_id, sources[video_id], *result)
                    report.extracted.append(video_id)
    report.fingerprints = {key: each.fingerprint for key, each in sources.items() if key not in report.failed}
    return report


def _describe(
    store: Store, reader: StoreReader, videos: Mapping[str, ClipSource]
) -> tuple[dict[str, Source], dict[str, VideoError]]:
    """Each video's source, and the error of each that has none."""
    for entries in reader.entries.values():
        store.fingerprinter.remember(each.source for locations in entries.values() for each in locations)
    sources, errors = {}, {}
    for video_id, clip in track(videos.items(), "Checking files"):
        try:
            video_id.encode()
            sources[video_id] = store.fingerprinter.describe(clip)
        except UnicodeEncodeError:
            reason = "its name is not UTF-8, so it cannot be an id. Rename it."
            errors[video_id] = VideoError(file_of(clip), reason)
        except VideoError as error:
            errors[video_id] = error
    return sources, errors


def _missing_streams(reader: StoreReader, sources: Mapping[str, Source]) -> dict[str, list[str]]:
    """By id, the streams that have no entry for the video's present content."""
    missing = defaultdict(list)
    for video_id, source in sources.items():
        for name in reader.entries:
            if reader.find(name, video_id, source.fingerprint) is None:
                missing[video_id].append(name)
    return dict(missing)


def _renew_restored(store: Store, reader: StoreReader, sources: Mapping[str, Source]) -> None:
    """When a file returns to an earlier content, copy that content's entry, so that it is the newest again.

    A newer entry from another path belongs to another data set, and stays the newest.
    """
    for name, index in reader.indexes.items():
        restored = [
            (video_id, source, earlier)
            for video_id, source in sources.items()
            if (earlier := reader.find(name, video_id, source.fingerprint))
            and (newest := index[normal_id(video_id)]) is not earlier
            and newest.source.path == source.path
        ]
        if not restored:
            continue
        try:
            store.require_writable([name])
        except LfanError:
            ids = some_of([video_id for video_id, _, _ in restored])
            log.warning("%s is read-only, so its newest entries of %s stay out of date.", store.path, ids)
            return
        for first in range(0, len(restored), COPIES_PER_SHARD):
            copies = restored[first : first + COPIES_PER_SHARD]
            store.add(name, [replace(held.entry(key), source=source) for key, source, held in copies])


def _warn_of_other_weights(store: Store, recipe: Recipe, streams: Sequence[str]) -> None:
    """These streams gain nothing, so they stay consistent, and right for a model that was trained on them."""
    for name, digest in weights_digests(recipe, filter(store.weights, streams)).items():
        if digest != store.weights(name):
            log.warning(
                "%s was extracted with other weights than its recipe names now. To use the new weights, "
                "use another store or delete that folder.",
                store.path / name,
            )


def _features(
    featurizer: Featurizer, videos: Mapping[str, ClipSource], missing: Mapping[str, list[str]]
) -> Generator[tuple[str, tuple[Video, dict[str, Features]] | VideoError], None, None]:
    """Each video's missing streams, or its error. A thread decodes the next while the extractors run."""
    files = _by_file({video_id: videos[video_id] for video_id in missing})
    decoded = (each for clips in files for each in _read_file(featurizer, clips, missing))
    readings = one_ahead(lambda _: next(decoded), missing, one_core=featurizer.device.type == "cpu")
    with closing(readings):
        for _, reading in zip(track(missing, "Extracting"), readings, strict=True):
            video_id, prepared = reading.result()
            if isinstance(prepared, VideoError):
                yield video_id, prepared
                continue
            try:
                yield video_id, (prepared.video, featurizer.run(prepared))
            except VideoError as error:
                yield video_id, error


def _read_file(
    featurizer: Featurizer, sources: Mapping[str, ClipSource], streams: Mapping[str, list[str]]
) -> Iterator[tuple[str, PreparedVideo | VideoError]]:
    """Exactly one outcome for each clip of one file."""
    waiting, clips = dict(sources), {}
    try:
        video = open_video(file_of(next(iter(sources.values()))))
        for video_id, source in sources.items():
            try:
                clips[video_id] = clip_of(video, source)
            except VideoError as error:
                del waiting[video_id]
                yield video_id, error
        if ids := list(clips):
            for number, prepared in featurizer.read_clips([*clips.values()], [streams[key] for key in ids]):
                del waiting[ids[number]]
                yield ids[number], prepared
    except VideoError as error:
        yield from zip(waiting, repeat(error))


def _fail(report: ExtractionReport, video_id: str, error: VideoError) -> None:
    log.error("Skipped %s", error)
    report.failed[video_id] = str(error)


class _ShardBuffer:
    """Collects entries and writes them as shards. `weights` has the extractors' digests, by stream."""

    def __init__(self, store: Store, recipe: Recipe, weights: Mapping[str, str]) -> None:
        self.store, self.recipe, self.weights = store, recipe, weights
        for name in weights:
            self._require_same_weights(name, store.weights(name))
        self._reset()

    def add(self, video_id: str, source: Source, video: Video, streams: Mapping[str, Features]) -> None:
        span, times = (video.start, video.start + video.duration), video.start + self.recipe.instants(video)
        for name, features in streams.items():
            self.entries[name].append(Entry(normal_id(video_id), source, span, times, features))
            self.bytes += features.values.nbytes
        if self.bytes > SHARD_BYTES or time.monotonic() - self.opened > SHARD_SECONDS:
            self.flush()

    def flush(self) -> None:
        waiting = self.entries
        self._reset()
        for name, entries in waiting.items():
            # Another process may have begun this stream since the checks at the start.
            recipe = self.recipe.of_stream(name)
            recipe.require_same(self.store.claim(name, recipe.plain()), self.store.path / name)
            if name in self.weights:
                self._require_same_weights(name, self.store.claim_weights(name, self.weights[name]))
            self.store.add(name, entries)

    close = flush

    def _require_same_weights(self, name: str, recorded: str | None) -> None:
        if recorded and recorded != self.weights[name]:
            raise LfanError(
                f"{self.store.path / name} holds features from other weights: their SHA-256 began "
                f"{recorded[:12]}, and that of the weights now under the same name begins "
                f"{self.weights[name][:12]}. Restore the old weights, use another store, or delete "
                "that folder."
            )

    def _reset(self) -> None:
        self.entries: dict[str, list[Entry]] = defaultdict(list)
        self.bytes = 0
        self.opened = time.monotonic()
