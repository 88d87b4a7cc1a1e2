"""What the whole will take, and the stopwatch that works its time out from a few repetitions."""

import shutil
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import TypeVar

import torch
from rich.filesize import decimal

STAGES = ("set-up", "extraction", "training", "captioning", "scoring")
# After the first repetition, which warms up, timing ends at either limit.
MOST_REPETITIONS, ENOUGH_SECONDS = 12, 2.0

Result = TypeVar("Result")

clock: Callable[[], float] = time.perf_counter


@dataclass
class Estimate:
    """For runs one after another on this machine. Sizes are in bytes."""

    seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(STAGES, 0.0))
    disk: Counter[Path] = field(default_factory=Counter)  # what each folder gains
    memory: int | None = None  # at its peak; None where the system doesn't tell
    gpu_memory: int | None = None
    device: str = "cpu"
    clips: int = 0  # to extract
    runs: int = 0
    steps: int = 0

    @property
    def total_seconds(self) -> float:
        return sum(self.seconds.values())

    def text(self) -> str:
        counts = {
            "extraction": f"clips: {self.clips:,}",
            "training": f"runs: {self.runs}, steps: {self.steps:,}",
        }
        rows = [
            ("Time", _duration(self.total_seconds), f"on this machine's {self.device}, one run at a time")
        ]
        rows += [(f"  {name}", _duration(it), counts.get(name, "")) for name, it in self.seconds.items()]
        for folder, size in self.disk.items():
            free = shutil.disk_usage(nearest_folder(folder)).free
            warning = ", which is NOT ENOUGH" * (size > free)
            rows.append(("Disk", decimal(size), f"in {folder}; {decimal(free)} are free{warning}"))
        peaks = {"Memory": self.memory, "GPU memory": self.gpu_memory}
        rows += [(name, decimal(size), "at the peak") for name, size in peaks.items() if size]
        return "".join(f"{name:<12} {amount:>10}  {remark}".rstrip() + "\n" for name, amount, remark in rows)


@dataclass
class Stopwatch:
    estimate: Estimate
    device: torch.device

    def once(self, work: Callable[[], Result]) -> tuple[Result, float]:
        started, result = clock(), work()
        torch.get_device_module(self.device).synchronize()
        return result, clock() - started

    def time(self, stage: str, times: float, work: Callable[[], Result]) -> Result:
        """Do `work` at least once, and add to the stage what doing it so many `times` would take."""
        result, first = self.once(work)
        later: list[float] = []
        while len(later) + 1 < min(times, MOST_REPETITIONS) and sum(later) < ENOUGH_SECONDS:
            del result  # two at once would raise the peak of memory
            result, seconds = self.once(work)
            later.append(seconds)
        self.estimate.seconds[stage] += first + (times - 1) * fmean(later or [first])
        return result


def nearest_folder(path: Path) -> Path:
    """The path, or else the closest folder above it that exists."""
    return next(each for each in (path, *path.absolute().parents) if each.is_dir())


def _duration(seconds: float) -> str:
    for unit, length in {"days": 86400, "hours": 3600, "min": 60}.items():
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.0f} s"
