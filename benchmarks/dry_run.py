"""A dry run's estimate against the real command, each in a new process. The target is a factor of 1.5.

python benchmarks/dry_run.py [--cpu-time] [--no-meteor] [train|sweep FILE OVERRIDE ...]

By default, it trains a small LFAN on 200 clips of msrvtt-mini for about a minute, extraction included. The
store and the run are temporary. On a busy machine, --cpu-time counts CPU time on both sides; then set
OMP_NUM_THREADS=1. Weights must have been downloaded. Linux only.
"""

import argparse
import json
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

TARGET = 1.5
CLIPS = {"train": 120, "validate": 40, "test": 40}


def default_experiment(folder: Path) -> Path:
    mini = Path(os.environ["LFAN_DATA"], "msrvtt-mini").absolute()
    videos = json.loads((mini / "videodatainfo.json").read_text(encoding="utf-8"))["videos"]
    for split, count in CLIPS.items():
        ids = [each["video_id"] for each in videos if each["split"] == split][:count]
        (folder / f"{split}.txt").write_text("\n".join(ids))
    data = {"annotations": str(mini / "videodatainfo.json"), "videos": str(mini / "videos")}
    data["splits"] = {split: str(folder / f"{split}.txt") for split in CLIPS}
    settings = {"base": "lfan-small", "recipe": "tiny", "data": data, "training": {"epochs": 10}}
    (file := folder / "experiment.yaml").write_text(json.dumps(settings))
    return file


def cpu_time() -> float:
    """With that of finished child processes, such as METEOR's Java."""
    return time.process_time() + sum(os.times()[2:4])


def estimated(options: argparse.Namespace, out: Path) -> tuple[float, int, int]:
    import lfan
    from lfan.training.dry_run import estimate

    if options.cpu_time:
        estimate.clock = cpu_time
    function = lfan.estimate_sweep if options.command == "sweep" else lfan.estimate_training
    found = function(options.file, options.overrides, out=out, meteor=not options.no_meteor)
    print(found.text(), flush=True)
    return found.total_seconds, found.disk.total(), found.memory or 0


def measured(options: argparse.Namespace, out: Path) -> tuple[float, int, int]:
    """The whole command, from Python's start."""
    command = [sys.executable, "-m", "lfan", options.command, str(options.file), *options.overrides]
    command += ["--out", str(out), *["--no-meteor"] * options.no_meteor]
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        sys.exit("The real command failed.")
    seconds = usage.ru_utime + usage.ru_stime if options.cpu_time else time.perf_counter() - started
    return seconds, sum(file.stat().st_size for file in out.rglob("*")), usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true")
    parser.add_argument(
        "--no-meteor", action="store_true", help="Java's memory is otherwise in the real peak"
    )
    parser.add_argument("command", nargs="?", choices=["train", "sweep"], default="train")
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("overrides", nargs="*")
    options = parser.parse_args()
    with TemporaryDirectory() as name:
        options.file, out = options.file or default_experiment(Path(name)), Path(name, "out")
        options.overrides.append("data.store=null")
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            estimates = process.submit(estimated, options, out).result()
        reals = measured(options, out)
    units = {"seconds of CPU" if options.cpu_time else "seconds": 1, "MB of disk": 1e6, "MB of memory": 1e6}
    for (unit, size), estimate, real in zip(units.items(), estimates, reals, strict=True):
        verdict = "within" if 1 / TARGET <= estimate / real <= TARGET else "OUTSIDE"
        figures = f"estimated {estimate / size:.1f}, real {real / size:.1f}, ratio {estimate / real:.2f}"
        print(f"{unit}: {figures}, {verdict} {TARGET}")


if __name__ == "__main__":
    main()
