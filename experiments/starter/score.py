"""Score a run on msrvtt-mini's training and test clips together, which is less noisy than either alone.

    python experiments/starter/score.py RUN [search.beam=1 ...]

The figure means something only for a run that read no caption of those clips.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import lfan
from lfan.config.paths import data_root

run, *overrides = sys.argv[1:]
captions: dict[str, str] = {}
for split in ("train", "test"):
    captions |= lfan.evaluate(run, split, overrides, meteor=False).captions
with TemporaryDirectory() as folder:
    predictions = Path(folder) / "predictions.json"
    predictions.write_text(json.dumps([{"id": name, "caption": text} for name, text in captions.items()]))
    scores = lfan.score(predictions, data_root() / "msrvtt-mini/videodatainfo.json", meteor=False)
words = sum(len(text.split()) for text in captions.values()) / len(captions)
print(json.dumps(scores | {"clips": len(captions), "distinct": len(set(captions.values())), "words": words}))
