"""What each fast path earns: a benchmark's CPU time with the path switched off, over its time as usual.

python benchmarks/fast_paths.py NAME [--videos 32] [--turns 3] [--paths PATH...]

One thread, float32. Every turn does the same work, and the settings alternate. Needs LFAN_DATA.
"""

import argparse
import time
from statistics import median

import torch
from speed import models
from speed.work import Setting

from lfan.models.ops.choice import FAST_PATHS, switched_off
from lfan.runtime.memory import reusing_memory
from lfan.runtime.products import fast_products

TASKS = {"train": models.training, "search": models.searching}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=[f"{task}-{paper}" for task in TASKS for paper in models.PAPERS])
    parser.add_argument("--videos", type=int, default=32)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--paths", nargs="+", choices=FAST_PATHS, default=FAST_PATHS)
    options = parser.parse_args()
    task, paper = options.name.split("-")
    torch.set_num_threads(1)
    torch.manual_seed(0)
    setting = Setting(torch.device("cpu"), bfloat16=False, seconds=0, videos=options.videos, same_batch=True)
    work = TASKS[task](paper, setting)
    work()  # the warm-up

    seconds: dict[tuple[str, ...], list[float]] = {(): []} | {(path,): [] for path in options.paths}
    for _ in range(options.turns):
        for paths, turns in seconds.items():
            with switched_off(*paths):
                started = time.process_time()
                work()
                turns.append(time.process_time() - started)
    for paths, turns in seconds.items():
        label, shown = f"without {paths[0]}" if paths else "as usual", " ".join(f"{it:.2f}" for it in turns)
        print(f"{label:24} {median(turns) / median(seconds[()]) - 1:+5.0%}   seconds: {shown}")


if __name__ == "__main__":
    with reusing_memory(), fast_products():
        main()
