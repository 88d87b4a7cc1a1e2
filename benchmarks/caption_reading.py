"""How the CPU time of reading and splitting annotations grows with the number of captions.

python benchmarks/caption_reading.py
"""

import gc
import json
import pickle
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from lfan.data.config import DataConfig
from lfan.data.splits import read_splits

SIZES = (20_000, 200_000)  # the larger is MSR-VTT's
CAPTIONS_PER_VIDEO = 20
REPEATS = 5


def files(count: int) -> dict[str, bytes]:
    """The same constructed captions in each layout."""
    pairs = [
        (f"video{n // CAPTIONS_PER_VIDEO}", f"a man is talking about car number {n}") for n in range(count)
    ]
    rows = [{"video_id": video_id, "caption": caption} for video_id, caption in pairs]
    words: dict[str, list[list[str]]] = {}
    for video_id, caption in pairs:
        words.setdefault(video_id, []).append(caption.split())
    return {
        "table.csv": "\n".join(map(",".join, [("video_id", "caption"), *pairs])).encode(),
        "lines.txt": "\n".join(map("\t".join, pairs)).encode(),
        "rows.jsonl": "\n".join(map(json.dumps, rows)).encode(),
        "msrvtt.json": json.dumps({"videos": [], "sentences": rows}).encode(),
        "clip4caption.pkl": pickle.dumps(words),
    }


def cpu_seconds(path: Path) -> float:
    gc.collect()
    start = time.process_time()
    read_splits(DataConfig(annotations=path.name), path.parent)
    return time.process_time() - start


def main() -> None:
    with TemporaryDirectory() as folder:
        paths: dict[str, list[Path]] = {}
        for count in SIZES:
            for name, content in files(count).items():
                path = Path(folder, f"{count}-{name}")
                path.write_bytes(content)
                paths.setdefault(name, []).append(path)
        for name, of_layout in paths.items():
            rounds = [[cpu_seconds(path) for path in of_layout] for _ in range(REPEATS)]
            small, large = map(min, zip(*rounds, strict=True))
            print(f"{name:<18}{small:6.2f} s{large:6.2f} s{large / small:6.1f} times")


if __name__ == "__main__":
    main()
