"""A query over 100,000 shots, and a rerun over 2,000 unchanged files. Linux only.

python benchmarks/search.py

The index and the listing are constructed: random embeddings and captions, for files that are no videos, so
that any attempt to decode one would fail. The text tower is the real one. The exit status is 1 on a miss.
"""

import json
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import lfan

FILES, SHOTS_EACH, SECONDS, FILES_IN_SHARD = 2000, 50, 4, 10
MOST_SECONDS, MOST_MB = 0.2, 1000
QUERIES = ["a dog in a kitchen", "word7 and word900", "two people walk along a beach at sunset"] * 7


def construct(folder: Path) -> None:
    from lfan.features.store.folder import Store
    from lfan.features.store.shards import Entry
    from lfan.inference.library.rows import line_of, new_row
    from lfan.searching.index import BACKBONE
    from lfan.searching.shots import STREAM, recipe_of
    from lfan.structures import Features

    chance, store, entries, rows = np.random.default_rng(0), Store(folder / "index"), [], []
    store.claim(STREAM, recipe_of(BACKBONE).of_stream(STREAM).plain())
    (folder / "videos").mkdir()
    for name in map(str, range(FILES)):
        (path := folder / f"videos/{name}.mp4").write_text(name)
        source, starts = store.fingerprinter.describe(path), SECONDS * np.arange(SHOTS_EACH, dtype=float)
        vectors = chance.normal(size=(SHOTS_EACH, 768))
        vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)
        entries.append(Entry(name, source, (0, SECONDS * SHOTS_EACH), starts, Features(vectors)))
        if len(entries) == FILES_IN_SHARD:
            store.add(STREAM, entries)
            entries = []
        place = {"video_id": name, "path": str(path), "stamp": "", "fingerprint": source.fingerprint}
        for start, numbers in zip(starts, chance.zipf(1.3, (SHOTS_EACH, 12)) % 5000, strict=True):
            words = [f"word{number}" for number in numbers]
            said = {"start": start, "end": start + SECONDS, "caption": " ".join(words[:8]), "keywords": words}
            rows.append(line_of(new_row(place, said, "0" * 12)))
    (folder / "shots.jsonl").write_text("".join(rows))


def measure(folder: Path, captions: str | None) -> dict[str, float]:
    started = time.perf_counter()
    index = lfan.SearchIndex(
        folder / "videos", captions=captions and folder / captions, store=folder / "index"
    )
    loading, seconds = time.perf_counter() - started, []
    for query in QUERIES:
        started = time.perf_counter()
        index.search(query)
        seconds.append(time.perf_counter() - started)
    return {
        "seconds to load": round(loading, 1),
        "median query": round(float(np.median(seconds)), 3),
        "slowest query": round(max(seconds), 3),
        "peak MB": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6),
        "files decoded": len(index.failed),
    }


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


if __name__ == "__main__":
    missed = False
    with TemporaryDirectory() as name:
        in_new_process(construct, Path(name))
        for captions in (None, "shots.jsonl"):
            found = in_new_process(measure, Path(name), captions)
            print("With captions:" if captions else "Pictures alone:", json.dumps(found))
            missed |= found["median query"] > MOST_SECONDS or found["peak MB"] > MOST_MB
            missed |= found["files decoded"] > 0
    sys.exit(missed)
