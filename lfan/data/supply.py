"""Where clips come from: video files, a store that is filled from them, or another program's features."""

import hashlib
import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from lfan.data.clips import Clip
from lfan.data.manifest import MISSING
from lfan.data.matching import match_files
from lfan.features.pipeline import fill_store, fingerprint_videos, open_reader
from lfan.features.recipe import Recipe
from lfan.features.store.features import FeatureReader
from lfan.features.store.folder import Store
from lfan.features.store.per_video import PerVideoReader
from lfan.features.store.source import Fingerprinter, Source
from lfan.runtime import processes
from lfan.runtime.errors import LfanError, some_of
from lfan.video.discovery import find_videos
from lfan.video.excerpts import ClipSource, VideoPart
from lfan.video.reader import VideoError


class Supplied(NamedTuple):
    reader: FeatureReader
    fingerprints: dict[str, str]  # by store id; a clip whose video could not be read has none
    weights: dict[str, str]  # digests of the extractors' weights, by stream, where known
    precisions: dict[str, str]  # that they ran in, likewise


class FileSupply:
    """Videos alone. A subclass also supplies their features."""

    absent = "are not among the videos"

    def __init__(self, videos: Path | None) -> None:
        self.files = find_videos(videos) if videos else {}
        self.names: Mapping[str, object] = self.files
        self.fingerprints: dict[str, str] = {}  # of the matched clips, by store id

    def match(self, clips: Sequence[Clip], id_map: dict[str, str]) -> list[Clip]:
        """The clips that are at hand, under the names that they have here."""
        found, fingerprinter = match_files(clips, self.names, id_map)[0], Fingerprinter()
        for name, source in self.sources(found).items():
            with suppress(VideoError):  # reading the video says why
                self.fingerprints[name] = fingerprinter.describe(source).fingerprint
        return found

    def sources(self, clips: Sequence[Clip]) -> dict[str, ClipSource]:
        """By store id, for the clips that have a file."""
        return {
            clip.store_id: VideoPart(file, *clip.interval) if clip.interval else file
            for clip in clips
            if (file := self.files.get(clip.file_stem))
        }

    def contents(self) -> dict[str, str]:
        """By store id, digests that are equal only for copies of one video."""
        return self.fingerprints

    def pending(self, clips: Sequence[Clip]) -> dict[str, ClipSource]:
        """What would have to be extracted."""
        return {}

    def supply(self, clips: Sequence[Clip], device: str) -> Supplied:
        raise NotImplementedError


class StoreSupply(FileSupply):
    """Several data sets may share a store and its ids, so a clip's entry is chosen by its file's content.

    For a clip without a file, `recorded` has the fingerprint that a run last used. With `keep_store`, what
    the store lacks is extracted into a temporary one.
    """

    def __init__(
        self, store: Store, recipe: Recipe, videos: Path | None, recorded: Mapping[str, str], keep_store: bool
    ) -> None:
        super().__init__(videos)
        self.absent = f"are neither in data.videos nor extracted from there into {store.path}"
        self.store, self.recipe, self.videos = store, recipe, videos
        self.recorded, self.keep_store = recorded, keep_store
        self.held = open_reader(store, recipe)
        self.names = {**self.held.fingerprints(), **self.files}

    def match(self, clips: Sequence[Clip], id_map: dict[str, str]) -> list[Clip]:
        found, _ = match_files(clips, self.names, id_map)
        sources = self.sources(found)
        self.fingerprints = processes.on_main(lambda: fingerprint_videos(self.store, self.recipe, sources))
        stored = [clip.store_id for clip in found if clip.store_id not in sources]
        homes, reused = self._folders() if stored else (set(), set())
        ambiguous = []
        for name in stored:
            recorded = self.recorded.get(name)
            own = [each for each in self.held.sources(name) if self._is_own(each, homes)]
            entries = [each for each in own if each.fingerprint == recorded]
            if not entries and (recorded is None or (self.videos and recorded != MISSING)):
                entries = [each for each in own if Path(each.path).parent not in reused]
            if entries:
                self.fingerprints[name] = entries[-1].fingerprint
            if len({each.path for each in entries}) > 1:
                ambiguous.append(name)
        if ambiguous:
            raise LfanError(
                f"{self.store.path} holds features of several files for {some_of(ambiguous)}. Set "
                "data.videos to choose by content, or extract this data set into a store of its own."
            )
        return [clip for clip in found if clip.store_id in sources or clip.store_id in self.fingerprints]

    def pending(self, clips: Sequence[Clip]) -> dict[str, ClipSource]:
        return {
            name: source
            for name, source in self.sources(clips).items()
            if self.fingerprints.get(name) not in [each.fingerprint for each in self.held.sources(name)]
        }

    def supply(self, clips: Sequence[Clip], device: str) -> Supplied:
        sources, target = self.sources(clips), self.store
        if self.keep_store and (sources := self.pending(clips)):
            target = Store(Path(processes.on_main(lambda: tempfile.mkdtemp(prefix="lfan-features-"))))
        report = fill_store(target, self.recipe, sources, device, like=self.store)
        fingerprints = {name: it for name, it in self.fingerprints.items() if name not in report.failed}
        fingerprints |= report.fingerprints

        reader = open_reader(self.store, self.recipe, fingerprints)
        if target is not self.store:
            weakref.finalize(reader, shutil.rmtree, target.path, ignore_errors=True)
            for stream, index in open_reader(target, self.recipe).indexes.items():
                reader.indexes[stream] |= index
        weights = {name: digest for name in self.recipe.streams if (digest := target.weights(name))}
        precisions = {name: it for name in self.recipe.streams if (it := target.precision(name))}
        return Supplied(reader, fingerprints, weights, precisions)

    def _folders(self) -> tuple[set[Path], set[Path]]:
        """Where these videos lay when they were extracted, and where mostly other videos had their ids."""
        agree: dict[Path, dict[str, list[bool]]] = {}
        for name, fingerprint in self.fingerprints.items():
            for entry in self.held.sources(name):
                of_folder = agree.setdefault(Path(entry.path).parent, {})
                of_folder.setdefault(name, []).append(entry.fingerprint == fingerprint)
        homes = {folder for folder, ids in agree.items() if all(map(any, ids.values()))}
        return homes, {folder for folder, ids in agree.items() if fmean(map(all, ids.values())) < 0.5}

    def _is_own(self, entry: Source, homes: set[Path]) -> bool:
        """Whether an entry whose file is gone is of this data set, and not of another with the same ids."""
        path = Path(entry.path)
        return not self.videos or path.is_relative_to(self.videos.resolve()) or path.parent in homes


class InPlaceSupply(FileSupply):
    absent = "are not in data.features"

    def __init__(self, reader: PerVideoReader) -> None:
        super().__init__(None)
        self.reader, self.held = reader, reader.fingerprints()
        self.names = self.held

    def match(self, clips: Sequence[Clip], id_map: dict[str, str]) -> list[Clip]:
        found = []
        for split in dict.fromkeys(clip.split for clip in clips):
            of_split = [clip for clip in clips if clip.split == split]
            # X-modaler's references name the videos' files, but its features go by their ids.
            by_id = {clip.video_id: clip.video_id for clip in of_split}
            found += (
                match_files(of_split, self.names, id_map)[0] or match_files(of_split, self.names, by_id)[0]
            )
        found = [clip for clip in found if clip.store_id in self.names]  # a span needs features of its own
        self.fingerprints = {clip.store_id: self.held[clip.store_id] for clip in found}
        return found

    def contents(self) -> dict[str, str]:
        """These fingerprints cover only the first frame. Regions are large, and read only if alone."""
        streams = [stream for _, stream in sorted(self.reader.streams.items())]
        streams = [stream for stream in streams if not stream.regions] or streams
        return {
            name: hashlib.sha256(b"".join(each.read(name).values.tobytes() for each in streams)).hexdigest()
            for name in self.fingerprints
        }

    def supply(self, clips: Sequence[Clip], device: str) -> Supplied:
        return Supplied(self.reader, self.fingerprints, weights={}, precisions={})
