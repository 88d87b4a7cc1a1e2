"""`lfan finetune` in several situations. Each draw prints one line of JSON.

    python benchmarks/quality/finetuning.py few|terms|drawn|german|chinese|vlm DRAW

`vlm` starts from SmolVLM2-256M, and the others from the starter.
`few`, `terms` and `vlm` take their clips from msrvtt-mini's training split, and score on its test split with
all 20 references. The house terms, and the drawn clips with their German and Chinese, are constructed.
"""

import csv
import json
import random
import re
import sys
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from subsets import DATA, captions_of

import lfan
from lfan.checkpoint.model_folder import Checkpoint
from lfan.data.drawn import DrawnConfig, draw_dataset
from lfan.features.store.folder import Store, StoreReader
from lfan.metrics.coco import CocoScorer

HOUSE_TERMS = {
    **{"man": "operator", "woman": "hostess", "person": "unit", "people": "crew", "girl": "trainee"},
    **{"car": "rig", "video": "reel", "game": "sim", "talking": "briefing", "playing": "piloting"},
}
# For each drawn word, its German and its Chinese.
FOREIGN = {
    **{"small": ("klein", "小"), "large": ("groß", "大"), "red": ("rot", "红色"), "green": ("grün", "绿色")},
    **{"blue": ("blau", "蓝色"), "yellow": ("gelb", "黄色"), "white": ("weiß", "白色")},
    **{"circle": ("Kreis", "圆形"), "square": ("Würfel", "方块"), "triangle": ("Keil", "三角形")},
    **{"left": ("links", "左"), "right": ("rechts", "右"), "up": ("oben", "上"), "down": ("unten", "下")},
}
PATTERNS = ["Ein {}er, {}er {} gleitet nach {}.", "一个{}的{}{}\N{FULLWIDTH COMMA}向{}移动。"]


def in_house_terms(caption: str) -> str:
    return re.sub(r"\w+", lambda word: HOUSE_TERMS.get(word[0].lower(), word[0]), caption)


def translated(caption: str, language: int) -> str:
    return PATTERNS[language].format(
        *(FOREIGN[word][language] for word in caption.split() if word in FOREIGN)
    )


def real_rows(count: int, captions: list[int], chance: random.Random) -> list[tuple[str, str, str]]:
    training, test = (captions_of("msrvtt-mini", split) for split in ("train", "test"))
    rows = [(name, text, "test") for name, texts in test.items() for text in texts]
    for number, name in enumerate(chance.sample(list(training), count)):
        split = "train" if number % 10 else "validation"
        rows += [(name, text, split) for text in chance.sample(training[name], chance.choice(captions))]
    return rows


def drawn_rows(file: Path, chance: random.Random) -> list[tuple[str, str, str]]:
    clips = [json.loads(line) for line in file.read_bytes().splitlines()]
    own = chance.sample([clip["video_id"] for clip in clips if clip["split"] == "train"], 200)
    splits = {name: "train" if number % 10 else "validation" for number, name in enumerate(own)}
    splits |= {clip["video_id"]: "test" for clip in clips if clip["split"] == "test"}
    return [
        (clip["video_id"], text, splits[clip["video_id"]])
        for clip in clips
        if clip["video_id"] in splits
        for text in clip["captions"]
    ]


def by_confidence(run: Path, store: str, rows: list[tuple[str, str, str]]) -> list[tuple[float, float]]:
    """The mean confidence and CIDEr of each third of the test clips."""
    model, references = Checkpoint.read(run), defaultdict(list)
    for name, text, split in rows:
        if split == "test":
            references[name].append(text)
    reader = StoreReader(Store(Path(store)), model.description.streams)
    ranked = model.network().rank(list(map(reader.read, references)), model.description.search)
    said = {name: best.text for name, (best, *_) in zip(references, ranked, strict=True)}
    scores = CocoScorer(references, CocoScorer.Config(type="coco")).statistics(said)[:, 0]
    sure = np.array([best.confidence for best, *_ in ranked])
    return [
        (sure[it].mean().round(2), scores[it].mean().round(1)) for it in np.array_split(sure.argsort(), 3)
    ]


case, draw = sys.argv[1:]
chance, folder = random.Random(draw), Path(f"runs/finetuning/{case}-{draw}")
folder.mkdir(parents=True, exist_ok=True)
if case in ("few", "terms", "vlm"):
    videos, store = (
        DATA / "msrvtt-mini/videos",
        "stores/mini-tower" if case == "vlm" else "stores/mini-siglip",
    )
    rows = real_rows(40 if case == "few" else 100, [5] if case == "vlm" else [1, 2], chance)
    rows = [(name, in_house_terms(text) if case == "terms" else text, split) for name, text, split in rows]
else:
    file = draw_dataset(DrawnConfig(train=260, validation=40, test=60), Path("stores/shapes"))
    videos, store, rows = file.parent, "stores/shapes-siglip", drawn_rows(file, chance)
    if case != "drawn":
        rows = list(
            dict.fromkeys((name, translated(text, case == "chinese"), split) for name, text, split in rows)
        )
with (folder / "captions.csv").open("w", encoding="utf-8", newline="") as table:
    csv.writer(table).writerows([("video_id", "caption", "split"), *rows])

changes = [f"data.store={store}", f"seed={draw}"]
model, started = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct" if case == "vlm" else None, time.monotonic()
result = lfan.finetune(
    videos, folder / "captions.csv", out=folder / "run", model=model, overrides=changes, meteor=False
)
said, references = result.test.captions, {(name, text) for name, text, _ in rows}
words = [word for caption in said.values() for word in caption.split()]
figures = {name: scores["test"]["CIDEr"] for name, scores in result.baselines.items()} | {
    "model": result.test.scores["CIDEr"],
    "identified": result.test.scores["identified"],
    "seconds": round(time.monotonic() - started),
    "exact": sum(pair in references for pair in said.items()),
    "house terms": sum(word in HOUSE_TERMS.values() for word in words),
    "replaced words": sum(word in HOUSE_TERMS for word in words),
}
figures["CIDEr by thirds of confidence"] = by_confidence(result.run, store, rows)
print(
    json.dumps(
        {"case": case, "draw": draw}
        | figures
        | {"example": next(iter(said.values())), "verdict": str(result.verdict)},
        ensure_ascii=False,
    )
)
