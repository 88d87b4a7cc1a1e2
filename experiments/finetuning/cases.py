"""`lfan finetune` in four situations. Each draw prints one line of JSON.

    python experiments/finetuning/cases.py few|terms|drawn|german|chinese DRAW [HELD_OUT_SPLIT]

`few` and `terms` take their clips from msrvtt-mini's training split, and score on its test split with all 20
references. The house terms and the drawn clips, with their German and Chinese captions, are constructed.
"""

import csv
import json
import random
import re
import sys
from pathlib import Path

import lfan
from lfan.config.paths import data_root
from lfan.data.clips import group_by_video
from lfan.data.drawn import DrawnConfig, draw_dataset
from lfan.data.formats.records import read_records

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


def real_rows(count: int, chance: random.Random, held_out: str) -> list[tuple[str, str, str]]:
    clips = group_by_video(read_records(data_root() / "msrvtt-mini/videodatainfo.json", "utf-8"))
    own = chance.sample([clip for clip in clips if clip.split == "train"], count)
    rows = [
        (clip.video_id, text, "test") for clip in clips if clip.split == held_out for text in clip.captions
    ]
    for number, clip in enumerate(own):
        split = "train" if number % 10 else "validation"
        rows += [(clip.video_id, text, split) for text in chance.sample(clip.captions, chance.choice([1, 2]))]
    return rows


case, draw, held_out = [*sys.argv[1:], "test"][:3]
chance, folder = random.Random(draw), Path(f"runs/finetuning/{case}-{draw}-{held_out}")
folder.mkdir(parents=True, exist_ok=True)
if case in ("few", "terms"):
    videos, store = data_root() / "msrvtt-mini/videos", "stores/mini-siglip"
    rows = real_rows(40 if case == "few" else 100, chance, held_out)
    rows = [(name, in_house_terms(text) if case == "terms" else text, split) for name, text, split in rows]
else:
    file = draw_dataset(DrawnConfig(train=260, validation=40, test=60), Path("stores/shapes"))
    videos, store, clips = file.parent, "stores/shapes-siglip", group_by_video(read_records(file, "utf-8"))
    own = chance.sample([clip for clip in clips if clip.split == "train"], 200)
    splits = {clip.video_id: "train" if number % 10 else "validation" for number, clip in enumerate(own)}
    splits |= {clip.video_id: "test" for clip in clips if clip.split == held_out}
    rows = [
        (it.video_id, text, splits[it.video_id])
        for it in clips
        if it.video_id in splits
        for text in it.captions
    ]
    if case != "drawn":
        rows = list(
            dict.fromkeys((name, translated(text, case == "chinese"), split) for name, text, split in rows)
        )
with (folder / "captions.csv").open("w", encoding="utf-8", newline="") as table:
    csv.writer(table).writerows([("video_id", "caption", "split"), *rows])

changes = [f"data.store={store}", f"seed={draw}"]
result = lfan.finetune(videos, folder / "captions.csv", out=folder / "run", overrides=changes, meteor=False)
said, references = result.test.captions, {(name, text) for name, text, _ in rows}
words = [word for caption in said.values() for word in caption.split()]
figures = {name: scores["test"]["CIDEr"] for name, scores in result.baselines.items()} | {
    "model": result.test.scores["CIDEr"],
    "exact": sum(pair in references for pair in said.items()),
    "house terms": sum(word in HOUSE_TERMS.values() for word in words),
    "replaced words": sum(word in HOUSE_TERMS for word in words),
}
print(
    json.dumps(
        {"case": case, "draw": draw}
        | figures
        | {"example": next(iter(said.values())), "verdict": result.verdict},
        ensure_ascii=False,
    )
)
