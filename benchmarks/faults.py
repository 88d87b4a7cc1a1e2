"""Disturb extraction, training and a sweep at random moments, and compare with the undisturbed result.

python benchmarks/faults.py [--kills 20] [--full-disks 5] [--rivals 5] [--seed 0]
"""

import argparse
import csv
import json
import os
import random
import resource
import shutil
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import h5py
import torch
from forked import EXPERIMENT, Command, complete, workplace

from lfan.features import shard_buffer

OUT = Path("out")
COMMANDS = {
    "extract": ["extract", "clips", "--recipe", "recipe.yaml", "--out", str(OUT), "--device", "cpu"],
    "train": ["train", EXPERIMENT, "data.store=store", "--out", str(OUT), "--no-meteor"],
    "sweep": ["sweep", "sweep.yaml", "--out", str(OUT), "--no-meteor"],
}
SWEEP = {
    "base": EXPERIMENT,
    "seeds": [0, 1],
    "common": {"training.epochs": 2},
    "variants": {"LSTM": {}, "GRU": {"model.decoder.attention_cell": "gru"}},
}


class Failure(Exception):
    pass


def kill(command: Command, _: Sequence[str], chance: random.Random) -> bool:
    """Each fault returns whether it struck before the command was over."""
    os.kill(command.pid, signal.SIGKILL)
    return command.wait().status == -signal.SIGKILL


def fill_disk(command: Command, _: Sequence[str], chance: random.Random) -> bool:
    """From now on the kernel fails each write that passes some size, partway, as on a full disk."""
    size = int(2 ** chance.uniform(0, 13))
    resource.prlimit(command.pid, resource.RLIMIT_FSIZE, (size, size))
    ending = command.wait()
    if ending.status and (ending.status != 1 or "free space" not in ending.output):
        raise Failure(f"a full disk gave status {ending.status} and no clear message:\n{ending.output}")
    return ending.status == 1


def start_rival(command: Command, arguments: Sequence[str], chance: random.Random) -> bool:
    """The same command again: both must succeed, or one be refused."""
    if os.waitid(os.P_PID, command.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        command.wait()
        return False
    rival = Command(arguments)
    winner, other = sorted([command.wait(), rival.wait()], key=lambda ending: ending.status != 0)
    if winner.status or (other.status and "Another command" not in other.output):
        raise Failure(f"two commands ended with:\n{winner.output}\n{other.output}")
    return True


def finished_work() -> Counter[tuple[str, ...]]:
    """Each stored video, and each epoch with its seconds, which would differ if it were trained again."""
    work: Counter[tuple[str, ...]] = Counter()
    for shard in OUT.rglob("*.h5"):
        with h5py.File(shard) as file:
            work.update((str(shard.parent), video_id) for video_id in file["ids"].asstr())
    for history in OUT.rglob("history.json"):
        work.update((str(history), str(epoch)) for epoch in json.loads(history.read_text()))
    return work


def result() -> dict[str, object]:
    """All that the output holds, leftovers included, but for timings and how videos fall into shards."""
    held: dict[str, object] = {}
    for path in sorted(path for path in OUT.rglob("*") if path.is_file()):
        if path.suffix == ".h5":
            with h5py.File(path) as file:
                for number, video_id in enumerate(file["ids"].asstr()):
                    rows = slice(*file["offsets"][number : number + 2])
                    names = [name for name in ("times", "values", "boxes", "mask") if name in file]
                    held[f"{path.parent}/{video_id}"] = [file[name][rows].tobytes() for name in names]
        elif path.name == "history.json":
            held[str(path)] = [epoch | {"seconds": 0} for epoch in json.loads(path.read_text())]
        elif path.name == "state.pt":
            held[str(path)] = {name: value.tolist() for name, value in torch.load(path)["weights"].items()}
        elif path.name == "table.csv":
            held[str(path)] = [
                row | {"minutes": 0, "ms a caption": 0}
                for row in csv.DictReader(path.read_text().splitlines())
            ]
        elif path.name != ".lock":
            held[str(path)] = None if path.name.startswith(("table.", "cost.")) else path.read_bytes()
    return held


class Trials:
    def __init__(self, arguments: Sequence[str], chance: random.Random) -> None:
        self.arguments, self.chance = arguments, chance
        shutil.rmtree(OUT, ignore_errors=True)
        started = time.monotonic()
        complete(arguments)
        self.seconds = time.monotonic() - started
        self.expected, self.work = result(), finished_work().total()

    def run(self, fault: Callable[[Command, Sequence[str], random.Random], bool]) -> float:
        """Returns the share of the work that was finished when the fault had struck."""
        while True:
            shutil.rmtree(OUT, ignore_errors=True)
            command = Command(self.arguments)
            time.sleep(self.chance.uniform(0, self.seconds))
            if fault(command, self.arguments, self.chance):
                break
        before = finished_work()
        if fault is not start_rival:
            complete(self.arguments)
            if lost := before - (after := finished_work()) or after - Counter(set(after)):
                raise Failure(f"finished work was lost or done again: {list(lost)}")
        found = result()
        if wrong := [
            name for name in found | self.expected if found.get(name, 0) != self.expected.get(name, 0)
        ]:
            raise Failure(f"these differ from the undisturbed result: {wrong}")
        return len(before) / self.work


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"kills": 20, "full-disks": 5, "rivals": 5, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    counts = {kill: options.kills, fill_disk: options.full_disks, start_rival: options.rivals}
    passed: Counter[object] = Counter()
    shard_buffer.SHARD_SECONDS = 0  # a shard for each video, so that faults meet many writes
    with workplace():
        Path("sweep.yaml").write_text(json.dumps(SWEEP))
        for name, arguments in COMMANDS.items():
            trials = Trials(arguments, random.Random(f"{options.seed} {name}"))
            for fault, count in counts.items():
                for _ in range(count):
                    try:
                        print(f"{name}, {fault.__name__} with {trials.run(fault):.0%} finished: equal")
                        passed[fault] += 1
                    except (Failure, RuntimeError) as error:
                        print(f"{name}, {fault.__name__}: FAILED, {error}")
    for fault, count in counts.items():
        print(f"{fault.__name__}: {passed[fault]} of {count * len(COMMANDS)}")
    return int(passed.total() != sum(counts.values()) * len(COMMANDS))


if __name__ == "__main__":
    sys.exit(main())
