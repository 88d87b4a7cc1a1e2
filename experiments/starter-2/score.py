"""Score a model beside starter-1 on msrvtt-mini's 750 training and test clips, and by its confidence.

    python experiments/starter-2/score.py [MODEL]

The figures mean something only for a model that read no caption of those clips.
"""

import sys
from pathlib import Path

import h5py
import numpy as np

import lfan
from lfan.config.paths import data_root
from lfan.data.corpus import CorpusPlan
from lfan.runs.building import restore_captioner
from lfan.runs.experiment import Experiment
from lfan.runs.pretrained import load_model
from lfan.structures import Features

MINI = ["data.annotations=msrvtt-mini/videodatainfo.json", "data.videos=msrvtt-mini/videos"]

mini = Experiment.load(Path(__file__).with_name("starter.yaml"), [*MINI, "data.store=stores/mini-siglip"])
corpus = CorpusPlan(mini.data, mini.recipe, data_root(), Path(), ["train", "test"]).extract("cpu")
clips = [*corpus.splits["train"], *corpus.splits["test"]]
references = {clip.video_id: clip.captions for clip in clips}


def best_of(model, features):
    saved = load_model(model)
    ranked = restore_captioner(saved).rank(features, saved.description.search)
    return {name: best for name, (best, *_) in zip(references, ranked, strict=True)}


with h5py.File(data_root() / "msrvtt-mini/xclip-b32.hdf5") as file:
    old = best_of("starter-1", [{"motion": Features(file[name][:])} for name in references])
new = best_of(sys.argv[1] if sys.argv[1:] else None, [corpus.reader.read(clip.store_id) for clip in clips])

for some in (clips, corpus.splits["test"]):
    sides = [{clip.video_id: each[clip.video_id].text for clip in some} for each in (old, new)]
    print(
        f"{len(some)} clips, with {' and '.join(str(len({*it.values()})) for it in sides)} distinct captions"
    )
    for metric, it in lfan.compare(*sides, {name: references[name] for name in sides[0]}).metrics.items():
        print(f"  {metric}: {it.a:.1f} to {it.b:.1f}, {it.gain:+.1f} ({it.low:+.1f}, {it.high:+.1f})")

scorer = mini.scorer(clips)
scores = np.array(list(map(scorer.from_statistics, scorer.statistics({k: it.text for k, it in new.items()}))))
confidences = np.array([each.confidence or 0 for each in new.values()])
for fifth in np.array_split(confidences.argsort(), 5):
    margin = 1.96 * scores[fifth].std() / len(fifth) ** 0.5
    print(f"Confidence {confidences[fifth].mean():.2f}: CIDEr {scores[fifth].mean():.1f} ± {margin:.1f}")
print("Called blank:", [name for name, each in new.items() if each.blank])
