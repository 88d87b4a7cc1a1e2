"""Training's memory and time per step, on constructed stores that are larger than the cache.

python benchmarks/large_store.py

Times are the process's CPU time, which other work on the machine disturbs less than the clock's. The model
is tiny, so that any cost that grows with the store stands out. The exit status is 1 if a bound is broken.
"""

import json
import re
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from forked import complete, workplace

from lfan.features.recipe import Recipe
from lfan.features.store.folder import Store
from lfan.features.store.shards import Entry
from lfan.features.store.source import Source
from lfan.structures import Features
from lfan.training.loop import Trainer

FRAMES, SIDE, BATCH = 32, 32, 32
CLIP_MIB = FRAMES * SIDE**2 * 2 / 2**20
VIEWS_MIB = 2 * SIDE**2 * 4 / 2**20  # the nearest-neighbour baseline's two vectors of a clip
SMALL, LARGE, HELD_OUT, SHARD = 1_000, 10_000, 8, 100
EPOCHS = {SMALL: 5, LARGE: 1}
CACHES_MIB = {SMALL: (0, 2048), LARGE: (0, 128, 2048)}
ALLOWANCE_MIB = 64  # for the larger store's index and captions
RECIPE = {"frames": FRAMES, "streams": {"motion": {"type": "difference", "size": SIDE}}}


class Cost(NamedTuple):
    peak_mib: float
    step_ms: float


def construct(clips: int) -> str:
    """Write a store of random float16 features, with random captions. Returns their experiment."""
    chance, store = np.random.default_rng(0), Store(Path(f"store-{clips}"))
    store.claim("motion", Recipe.parse(RECIPE, "the benchmark").of_stream("motion").plain())
    splits = ["train"] * clips + ["validation", "test"] * HELD_OUT
    features = Features(chance.normal(size=(FRAMES, SIDE**2)).astype(np.float16))
    entries = [
        Entry(f"clip{number}", Source("constructed", str(number), 0, 0), (0, 1), np.zeros(FRAMES), features)
        for number in range(len(splits))
    ]
    for first in range(0, len(entries), SHARD):
        store.add("motion", entries[first : first + SHARD])
    rows = [
        {"video_id": entry.video_id, "split": split, "caption": " ".join(chance.choice([*"abcdefghij"], 8))}
        for entry, split in zip(entries, splits, strict=True)
    ]
    Path(f"captions-{clips}.json").write_text(json.dumps(rows))
    experiment = {
        "device": "cpu",
        "data": {"annotations": f"captions-{clips}.json", "store": str(store.path)},
        "recipe": RECIPE,
        "model": {
            "encoder": {"type": "mean_pool", "width": 16},
            "decoder": {"type": "recurrent", "width": 32, "embedding_width": 8, "attention_width": 8},
        },
        "training": {"epochs": EPOCHS[clips], "videos_per_batch": BATCH},
        "search": {"beam": 1, "max_tokens": 8},
    }
    (path := Path(f"experiment-{clips}.yaml")).write_text(json.dumps(experiment))
    return str(path)


def report_each_epochs_time() -> None:
    train_epoch = Trainer._train_epoch

    def timed(*arguments: Any) -> list[float]:
        started = time.process_time()
        loss = train_epoch(*arguments)
        print(f"CPU seconds: {time.process_time() - started}")
        return loss

    Trainer._train_epoch = timed  # type: ignore[method-assign, assignment]


def measure(experiment: str, clips: int, cache_mib: int) -> Cost:
    out = f"--out=run-{clips}-{cache_mib}"
    ending = complete(["train", experiment, f"training.cache_mib={cache_mib}", out, "--no-meteor"])
    seconds = sum(map(float, re.findall(r"CPU seconds: (\S+)", ending.output)))
    return Cost(ending.peak_mib, 1000 * seconds / (EPOCHS[clips] * -(-clips // BATCH)))


def main() -> int:
    report_each_epochs_time()
    # Both first, so that every command starts from equal memory.
    experiments = {clips: construct(clips) for clips in CACHES_MIB}
    costs, broken = {}, False
    print(
        "| Clips | Store, MiB | `cache_mib` | Peak, MiB | Bound, MiB | CPU ms a step |",
        "|---" * 6 + "|",
        sep="\n",
    )
    for clips, caches in CACHES_MIB.items():
        for cache in caches:
            peak, step = costs[clips, cache] = measure(experiments[clips], clips, cache)
            held = max(min(cache, clips * CLIP_MIB), clips * VIEWS_MIB)  # one after the other
            bound = costs[SMALL, 0].peak_mib + held + ALLOWANCE_MIB
            broken |= peak > bound
            print(f"| {clips:,} | {clips * CLIP_MIB:.0f} | {cache} | {peak:.0f} | {bound:.0f} | {step:.1f} |")
    for cache in CACHES_MIB[SMALL]:
        ratio = costs[LARGE, cache].step_ms / costs[SMALL, cache].step_ms
        print(f"With cache_mib={cache}, a step takes {ratio:.2f} times as long on the larger store.")
    return int(broken)


if __name__ == "__main__":
    with workplace():
        sys.exit(main())
