"""Write an experiment that leaves four of MSR-VTT's categories out, and is tested on their stills alone.

python experiments/starter-2/unseen.py FOLDER && lfan train FOLDER/unseen.yaml
"""

import json
import sys
from pathlib import Path

import yaml

from lfan.config.loading import load_yaml
from lfan.config.paths import data_root

CATEGORIES = {9, 11, 13, 14}  # vehicles, travel, animals, and children and family

folder, base = Path(sys.argv[1]).absolute(), Path(__file__).with_name("starter.yaml").absolute()
folder.mkdir(parents=True, exist_ok=True)
corpus, stills = (
    json.loads((data_root() / name).read_bytes())["videos"]
    for name in ("msrvtt/train_val_videodatainfo.json", "msrvtt-stills/videodatainfo.json")
)
for split in ("train", "validate", "test"):
    ids = [
        it["video_id"]
        for it in stills
        if it["split"] == split and (it["category"] in CATEGORIES) == (split == "test")
    ]
    (folder / f"{split}.txt").write_text("\n".join(ids))
left_out = load_yaml(base)["caption_corpus"]["leave_out"]
settings = {
    "base": str(base),
    "data": {"splits": {split: str(folder / f"{split}.txt") for split in ("train", "validate", "test")}},
    "caption_corpus": {
        "leave_out": left_out + [it["video_id"] for it in corpus if it["category"] in CATEGORIES]
    },
}
(folder / "unseen.yaml").write_text(yaml.safe_dump(settings))
