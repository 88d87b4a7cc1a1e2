"""Time `lfan extract` on two cores, idle and beside one busy process. Linux only.

    python benchmarks/busy_machine.py FOLDER_OF_CLIPS [--clips 40] [--recipe siglip] [--spinning]

Start-up is measured with one clip and subtracted, since it runs on one thread and would hide a slowdown.
--spinning adds the same with OpenMP's own way of waiting.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

from lfan.video.discovery import find_videos

TARGET = 2.5
OPENMP_SPINS = "300000"  # libgomp's default, which overrides OMP_WAIT_POLICY


@contextmanager
def busy_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def seconds_to_extract(videos: list[Path], recipe: str, variables: dict[str, str]) -> float:
    with TemporaryDirectory() as store:
        command = [sys.executable, "-m", "lfan", "extract", *map(str, videos), "--recipe", recipe]
        started = time.perf_counter()
        subprocess.run(
            [*command, "--out", store, "--device", "cpu"],
            env=os.environ | {"OMP_NUM_THREADS": "2"} | variables,
            check=True,
            capture_output=True,
        )
        return time.perf_counter() - started


def main(folder: Path, clips: int = 40, recipe: str = "siglip", spinning: bool = False) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    videos = sorted(find_videos(folder).values())[: clips + 1]
    seconds_to_extract(videos[:1], recipe, {})  # downloads the backbone and fills the disk cache

    def work(variables: dict[str, str]) -> float:
        return seconds_to_extract(videos, recipe, variables) - seconds_to_extract(
            videos[:1], recipe, variables
        )

    ways = {"lfan": {}} | ({"spinning": {"GOMP_SPINCOUNT": OPENMP_SPINS}} if spinning else {})
    for name, variables in ways.items():
        idle = work(variables)
        with busy_process():
            busy = work(variables)
        if min(idle, busy) <= 0:
            sys.exit("The work is lost in the start-up's noise. Give more --clips.")
        print(f"{name}: {len(videos) - 1} clips take {idle:.1f} s idle and {busy:.1f} s busy.", end=" ")
        print(f"Ratio {busy / idle:.2f}; the target is at most {TARGET}.")


if __name__ == "__main__":
    typer.run(main)
