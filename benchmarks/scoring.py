"""CPU time and peak memory of `lfan score --no-meteor` on 30,000 clips with 20 references each.

python benchmarks/scoring.py [CHECKOUT ...]

Each checkout of lfan, this one by default, scores the same files in a process of its own. The clips are
constructed from MSR-VTT's 7,010 real ones in LFAN_DATA: each further copy of a clip has one word of each
caption replaced, so that its n-grams are not all repeats.
"""

import csv
import json
import os
import random
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from lfan.config.paths import data_root
from lfan.data.clips import group_by_video
from lfan.data.formats.records import read_records

CLIPS = 30_000


def write_files(folder: Path) -> None:
    clips = group_by_video(read_records(data_root() / "msrvtt/train_val_videodatainfo.json"))
    words = [word for clip in clips for word in clip.captions[0].split()]
    chance = random.Random(0)

    def changed(caption: str) -> str:
        tokens = caption.split()
        tokens[chance.randrange(len(tokens))] = chance.choice(words)
        return " ".join(tokens)

    predictions = {}
    with (folder / "references.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["video_id", "caption"])
        for number in range(CLIPS):
            captions = clips[number % len(clips)].captions
            table.writerows((number, text if number < len(clips) else changed(text)) for text in captions)
            predictions[number] = changed(changed(chance.choice(captions)))
    (folder / "predictions.json").write_text(json.dumps(predictions))


def measure(checkout: Path, folder: Path) -> None:
    command = [sys.executable, "-m", "lfan", "score", "predictions.json", "--references", "references.csv"]
    environment = os.environ | {"PYTHONPATH": str(checkout.absolute())}
    with subprocess.Popen(
        [*command, "--no-meteor", "--json"], cwd=folder, env=environment, stdout=subprocess.PIPE
    ) as process:
        _, _, usage = os.wait4(process.pid, 0)  # the output is too short to fill the pipe
        scores = json.loads(process.communicate()[0])
    seconds, gigabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    print(f"{checkout}: {seconds:.1f} s, {gigabytes:.2f} GB, {scores}")


def main() -> None:
    with TemporaryDirectory() as folder:
        write_files(Path(folder))
        for checkout in sys.argv[1:] or [Path(__file__).parents[1]]:
            measure(Path(checkout), Path(folder))


if __name__ == "__main__":
    main()
