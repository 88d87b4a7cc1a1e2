"""Write an experiment that leaves four of MSR-VTT's categories out, and is tested on their stills alone.

python benchmarks/quality/unseen.py FOLDER && lfan train FOLDER/unseen.yaml
"""

import json
import sys
from pathlib import Path

import yaml
from subsets import DATA, EXPERIMENTS

CATEGORIES = {9, 11, 13, 14}  # vehicles, travel, animals, and children and family

folder, base = Path(sys.argv[1]).absolute(), EXPERIMENTS / "starter-2/starter.yaml"
folder.mkdir(parents=True, exist_ok=True)
corpus, stills = (
    json.loads((DATA / name).read_bytes())["videos"]
    for name in ("msrvtt/train_val_videodatainfo.json", "msrvtt-stills/videodatainfo.json")
)
for split in ("train", "validate", "test"):
    ids = [
        it["video_id"]
        for it in stills
        if it["split"] == split and (it["category"] in CATEGORIES) == (split == "test")
    ]
    (folder / f"{split}.txt").write_text("\n".join(ids))
left_out = yaml.safe_load(base.read_bytes())["caption_corpus"]["leave_out"]
settings = {
    "base": str(base),
    "data": {"splits": {split: str(folder / f"{split}.txt") for split in ("train", "validate", "test")}},
    "caption_corpus": {
        "leave_out": left_out + [it["video_id"] for it in corpus if it["category"] in CATEGORIES]
    },
}
(folder / "unseen.yaml").write_text(yaml.safe_dump(settings))
