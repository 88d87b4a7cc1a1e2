"""The files and variables that the manual supposes its reader to have. All are constructed."""

import csv
import json
import shutil
from pathlib import Path

import h5py
import numpy as np

import lfan
from tests.builders import random_streams, tiny_model

FEW = tuple(f"train{number:04d}" for number in range(6))
OTHERS = ("validation0000", "validation0001")


class Props:
    """Makes them in the working folder, from a folder of drawn clips."""

    def __init__(self, drawn):
        self.drawn = drawn
        rows = map(json.loads, (drawn / "captions.jsonl").read_bytes().splitlines())
        self.captions = {row["video_id"]: row["captions"] for row in rows}

    def files_for(self, text):
        """Each file that the text names, unless the page has made it already."""
        makers = {
            **dict.fromkeys(["clip.mp4", "new.mp4"], self._video),
            **dict.fromkeys(["predictions.json", "a.json", "b.json"], self._predictions),
            "clips": lambda path: self._videos(path, FEW),
            "captions.csv": lambda path: self._table(path, FEW),
            **dict.fromkeys(["more", "videos"], lambda path: self._videos(path, OTHERS)),
            "more.csv": lambda path: self._table(path, OTHERS),
            "data/kitchen": self._kitchen,
            "data/sign": self._signs,
            "runs/quickstart": lambda path: lfan.train("experiments/quickstart.yaml", out=path),
        }
        for name, make in makers.items():
            if name.removeprefix("data/") in text and not Path(name).exists():
                make(Path(name))
        if "--captions shots.csv" in text:
            self._correct(Path("shots.csv"))

    def variables_for(self, page):
        if page.path.name == "models.md":
            return {"model": tiny_model({"type": "baseline"}), "streams": random_streams()}
        return {}

    def _video(self, path):
        shutil.copy(self.drawn / "test0000.mp4", path)

    def _videos(self, folder, clips):
        folder.mkdir(parents=True)
        for clip in clips:
            shutil.copy(self.drawn / f"{clip}.mp4", folder)

    def _table(self, path, clips):
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(
                [("video", "caption"), *((f"{it}.mp4", self.captions[it][0]) for it in clips)]
            )

    def _correct(self, listing):
        with listing.open(encoding="utf-8-sig", newline="") as file:
            header, first, *others = csv.reader(file)
        first[header.index("caption")] = "Rosa's red circle"
        with listing.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header, first, *others])

    def _predictions(self, path):
        path.write_text(json.dumps({it: self.captions[it][-1] for it in FEW}), encoding="utf-8")

    def _kitchen(self, folder):
        self._videos(folder / "videos", FEW)
        self._table(folder / "captions.csv", FEW)
        _features(folder / "clip.hdf5", FEW)
        lines = (f"text-{clip} {it}\n" for clip, each in self.captions.items() for it in each)
        (folder / "text.txt").write_text("".join(lines), encoding="utf-8")

    def _signs(self, folder):
        (folder := folder / "wlasl100").mkdir(parents=True)
        _features(folder / "hands.hdf5", FEW)
        rows = (f"{clip}\ttrain\t{('yes', 'no')[at % 2]}\n" for at, clip in enumerate(FEW))
        (folder / "labels.tsv").write_text("".join(["id\tsplit\tgloss\n", *rows]), encoding="utf-8")


def _features(path, clips):
    chance = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        for clip in clips:
            file[clip] = chance.normal(size=(4, 8)).astype(np.float32)
