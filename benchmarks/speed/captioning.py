"""`lfan caption` from process start to last line, beside a vision-language model or another commit."""

import resource
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from lfan.config.paths import data_root

VISION_LANGUAGE = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
CHECKOUT = Path(__file__).parents[2]


class Command(NamedTuple):
    source: Path  # the folder that holds its `lfan`
    options: Sequence[str]
    clips: int


def timed(command: Command, videos: Sequence[Path]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    before, started = _cpu_of_children(), time.perf_counter()
    line = [sys.executable, "-m", "lfan", "caption", *map(str, videos), *command.options]
    # Python puts the working folder first on its path, which picks the version.
    subprocess.run(line, cwd=command.source, check=True, capture_output=True)
    return time.perf_counter() - started, _cpu_of_children() - before


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: Command, videos: Sequence[Path]) -> dict[str, float]:
    """The cost of a clip is that of the folder, less the start-up and first clip."""
    first, whole = timed(command, videos[:1]), timed(command, videos[: command.clips])
    seconds, cpu = ((all_ - one) / (command.clips - 1) for one, all_ in zip(first, whole, strict=True))
    return {"first_seconds": first[0], "folder_seconds": whole[0], "seconds_each": seconds, "cpu_each": cpu}


def compare(
    clips: int, turns: int, device: str, against: str | None, models: Sequence[str]
) -> dict[str, object]:
    """Each side computes as it does by default, which is in bfloat16 only where the hardware has it."""
    videos = sorted(data_root().absolute().glob("msrvtt-mini/videos/*"))[:clips]
    on_device = ["--device", device]
    commands = {"lfan": Command(CHECKOUT, on_device, clips)}
    for model in models:
        where = str(Path(model).absolute()) if Path(model).exists() else model
        commands[model] = Command(CHECKOUT, [*on_device, "--model", where], clips)
    with TemporaryDirectory() as other:
        if against:
            archive = subprocess.check_output(["git", "archive", against, "lfan"], cwd=CHECKOUT)
            subprocess.run(["tar", "-x", "-C", other], input=archive, check=True)
            commands[against] = Command(Path(other), on_device, clips)
        else:
            general = [*on_device, "--model", VISION_LANGUAGE]
            commands["vision_language"] = Command(CHECKOUT, general, max(2, clips // 8))
        for command in commands.values():
            timed(command, videos[:1])  # downloads, compiles and fills the disk cache
        rounds = [{name: measure(it, videos) for name, it in commands.items()} for _ in range(turns)]
    sides = {
        name: {key: median(each[name][key] for each in rounds) for key in figures}
        for name, figures in rounds[0].items()
    }
    *ours, theirs = sides
    keys = ("first_seconds", "seconds_each", "cpu_each")
    ratios = {name: {key: sides[theirs][key] / sides[name][key] for key in keys} for name in ours}
    return {"clips": clips, "turns": turns, **sides, "ratios": ratios}
