"""Caption many small files, some bad, kill the job at random rows, and check its rows and memory. Linux only.

python benchmarks/library.py [--files 10000] [--kills 5] [--seed 0]
"""

import json
import os
import random
import signal
import time
from collections import Counter
from pathlib import Path

import typer
from forked import EXPERIMENT, Command, workplace

import lfan

OUT = Path("captions.jsonl")
BAD_EVERY = 50
WARM_ROWS = 100  # memory is compared from here on
ALLOWED_GROWTH_MIB = 20


def make_library(files: int) -> dict[str, Path | None]:
    """By id, the clip that each file is a copy of. Bad files are empty, text or cut short."""
    clips, originals = sorted(Path("clips").glob("*.mp4")), {}
    for number in range(files):
        clip, is_bad = clips[number % len(clips)], number % BAD_EVERY == BAD_EVERY - 1
        # An MP4 box that players skip. Exact copies would take each other's rows, and leave no work.
        content = clip.read_bytes() + b"\0\0\0\x0cfree" + number.to_bytes(4)
        file = Path(f"library/{number // 500}/{number:06}.mp4")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes([b"", b"no video", content[: len(content) // 2]][number % 3] if is_bad else content)
        originals[file.stem] = None if is_bad else clip
    return originals


def watch(command: Command, kill_at: float) -> list[tuple[int, float]]:
    """Rows and resident MiB as the command goes on, until it ends or is killed."""
    samples = []
    while not os.waitid(os.P_PID, command.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        rows = OUT.read_bytes().count(b"\n") if OUT.exists() else 0
        if pages := int(Path(f"/proc/{command.pid}/statm").read_text().split()[1]):
            samples.append((rows, pages * os.sysconf("SC_PAGESIZE") / 2**20))
        if rows >= kill_at:
            os.kill(command.pid, signal.SIGKILL)
            break
        time.sleep(0.5)
    return samples


def main(files: int = 10_000, kills: int = 5, seed: int = 0) -> None:
    with workplace():
        small = ["recipe.streams.appearance=null", "recipe.streams.regions=null", "training.epochs=20"]
        small += ["model.encoder={type: mean_pool, width: 16}", "data.store=store"]
        model = lfan.train(EXPERIMENT, small, out="model", meteor=False).run
        originals, captioner = make_library(files), lfan.Captioner.from_pretrained(model)
        expected = {clip: clip and captioner.caption(clip) for clip in set(originals.values())}
        stops = sorted(random.Random(seed).sample(range(1, files * 9 // 10), kills))
        arguments = ["caption", "library", "--model", str(model), "--format", "jsonl", "--out", str(OUT)]
        growth, killed = 0.0, 0
        for stop in [*stops, float("inf")]:
            samples = watch(command := Command(arguments), stop)
            killed += (status := command.wait().status) == -signal.SIGKILL
            warm = [mib for rows, mib in samples if rows >= samples[0][0] + WARM_ROWS] or [samples[-1][1]]
            growth = max(growth, max(warm) - warm[0])
            print(
                f"rows {samples[0][0]} to {samples[-1][0]}: status {status}, "
                f"{warm[0]:.0f} MiB once warm, then at most {max(warm):.0f}"
            )
        rows = [json.loads(line) for line in OUT.read_bytes().splitlines()]

    listed = Counter(row["video_id"] for row in rows)
    faults = {
        "kills missed": kills - killed,
        "files missing": len(originals.keys() - listed.keys()),
        "files listed twice": len(rows) - len(listed),
        "wrong rows": sum(row.get("caption") != expected[originals[row["video_id"]]] for row in rows),
        f"MiB of growth beyond {ALLOWED_GROWTH_MIB}": max(0, round(growth - ALLOWED_GROWTH_MIB)),
    }
    captions = {row["caption"] for row in rows if "caption" in row}
    print(
        f"{len(rows)} rows, {sum('error' in row for row in rows)} errors, {len(captions)} distinct captions"
    )
    print(", ".join(f"{count} {fault}" for fault, count in faults.items()))
    raise typer.Exit(any(faults.values()))


if __name__ == "__main__":
    typer.run(main)
