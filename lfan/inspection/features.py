"""Reports on stores, and on other programs' features. Every value is read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lfan.features.store.folder import Store, StoreReader, is_finite
from lfan.features.store.layouts.arrays import ArrayFile
from lfan.features.store.layouts.base import FeatureFile
from lfan.features.store.layouts.hdf5 import NamedVideos
from lfan.features.store.layouts.rows import USUAL_ROW_IDS, Rows, count_rows
from lfan.features.store.per_video import ForeignStream
from lfan.runtime.errors import LfanError, some_of
from lfan.runtime.progress import track

MAX_LISTED_FAULTS = 10


@contextmanager
def noting(problems: list[str]) -> Iterator[None]:
    """A fault in the block becomes one of the problems, so that the rest is still described."""
    try:
        yield
    except LfanError as error:
        problems.append(str(error))


def describe_store(path: Path) -> dict[str, Any]:
    store, streams = Store(path), {}
    problems: list[str] = []
    held: list[set[tuple[str, str]]] = []  # for each stream, its ids with their newest fingerprints
    shared: set[str] = set()
    for name in store.streams():
        held.append(set())
        with noting(problems):
            reader = StoreReader(store, [name])
            held[-1].update(reader.fingerprints().items())
            shared.update(filter(reader.ambiguous, reader.entries[name]))
            streams[name] = _describe_stream(store, name, reader, problems)
    complete = {video_id for video_id, _ in set.intersection(*held)} if held else set()
    if partial := sorted({video_id for pairs in held for video_id, _ in pairs} - complete):
        problems.append(f"Some stream is missing or out of date for {some_of(partial)}. Extract again.")
    if shared:
        problems.append(
            f"Different files have the ids {some_of(sorted(shared))}. Their features can be used only "
            "together with the videos, or by a run that has used them before."
        )
    return {"kind": "store", "videos": len(complete), "streams": streams, "problems": problems}


def _describe_stream(store: Store, name: str, reader: StoreReader, problems: list[str]) -> dict[str, Any]:
    shape, not_finite = None, []
    for video_id, locations in track(reader.entries[name].items(), f"Checking {name}"):
        for location in {each.source.path: each for each in locations}.values():
            shape = list((features := location.read()).values.shape)
            if not all(map(is_finite, features.arrays().values())):
                not_finite.append(video_id)
    if not_finite:
        problems.append(f"{name} is not finite for {some_of(not_finite)}.")
    precisions = [store.precision(name), "unknown" if store.has_unknown_precision(name) else None]
    return {
        "videos": len(reader.entries[name]),
        "shape": shape,
        "precision": " and ".join(filter(None, precisions)) or None,
        "recipe": store.recipe(name),
    }


def describe_hdf5(path: Path) -> dict[str, Any]:
    if (count := count_rows(path)) is None:
        return describe_features([NamedVideos(path)])
    report = describe_features([Rows(path, "", [f"row {row}" for row in range(count)])])
    del report["first_ids"]
    if count not in USUAL_ROW_IDS:
        report["problems"].append(
            f"{count} rows are neither MSVD's 1,970 nor MSR-VTT's 10,000. If this is one shard, name them "
            "all with a * in data.features. Otherwise give data.row_ids an id for each row."
        )
    return report | {"row_ids": USUAL_ROW_IDS.get(count)}


def describe_array_files(paths: Sequence[Path]) -> dict[str, Any]:
    files, faults = [], list[str]()
    for path in paths:
        with noting(faults):
            files.append(ArrayFile(path))
    if not files:
        raise LfanError(faults[0])
    return describe_features(files, faults)


def describe_features(files: Sequence[FeatureFile], known_faults: Sequence[str] = ()) -> dict[str, Any]:
    stream = ForeignStream(files)
    shapes, zeros, faults = [], [], list(known_faults)
    for video_id in track(stream.outlines, "Checking features"):
        with noting(faults):
            values = stream.read(video_id).values
            shapes.append(list(values.shape))
            if not values.any():
                zeros.append(video_id)
    problems = faults[:MAX_LISTED_FAULTS]
    if len(faults) > len(problems):
        problems.append(f"{len(faults) - len(problems)} more videos cannot be read.")
    if zeros:
        empty = some_of(zeros)
        problems.append(f"Nothing but zeros is stored for {empty}. Their extraction may have failed.")
    return {
        "kind": "features",
        "layout": files[0].layout,
        "videos": len(shapes),
        **({"shortest": min(shapes), "longest": max(shapes)} if shapes else {}),
        "first_ids": sorted(stream.outlines)[:3],
        "problems": problems,
    }
