"""What each of the starter's methods adds, on the validation clips of msrvtt-stills and msrvtt-mini.

    python experiments/starter-2/methods.py [MODEL]

Every row has the model's decoder. The detector is fitted anew for each, on the features in `stores/`.
"""

import sys
from dataclasses import replace
from pathlib import Path

import torch

import lfan
from lfan.concepts.fitting import learn_from_pairs
from lfan.config.paths import data_root
from lfan.data.corpus import CorpusPlan
from lfan.runs.building import restore_captioner
from lfan.runs.concept_data import pairs_of
from lfan.runs.experiment import Experiment
from lfan.runs.pretrained import load_model

PLAIN, PHRASES, BOTH = {"beam": 4, "consensus": False}, {"match": 0.0}, {}
ROWS = {
    "Words near the clip": ({"evidence": ("clip",), "align": False}, PLAIN),
    "+ words near its best frame": ({"evidence": ("clip", "frames"), "align": False}, PLAIN),
    "+ the nearest entries' words": ({"evidence": ("clip", "frames", "texts"), "align": False}, PLAIN),
    "+ the nearest pictures' words": ({"align": False}, PLAIN),
    "+ alignment on real pairs": (None, PLAIN),
    "+ beam 32, reranked by the entries' phrases": (None, PHRASES),
    "+ reranked by the clip's own words": (None, BOTH),
}

saved = load_model(sys.argv[1] if sys.argv[1:] else None)
stills = Experiment.load(Path(__file__).with_name("starter.yaml"))
elsewhere = {
    "annotations": "msrvtt-mini/videodatainfo.json",
    "videos": "msrvtt-mini/videos",
    "store": "stores/mini-siglip",
}
corpora = [
    CorpusPlan(data, stills.recipe, data_root(), Path(), splits).extract("cpu")
    for data, splits in [
        (stills.data, ["train", "validation"]),
        (stills.data.model_copy(update=elsewhere), ["validation"]),
    ]
]
pairs = pairs_of(corpora[0], "appearance", saved.vocabulary)
references = {clip.video_id: clip.captions for each in corpora for clip in each.splits["validation"]}
features = [each.reader.read(clip.store_id) for each in corpora for clip in each.splits["validation"]]

before = None
for name, (changes, search) in ROWS.items():
    description = saved.description
    model = description.model.model_copy(
        update={"concepts": description.model.concepts.model_copy(update=changes)}
    )
    captioner = restore_captioner(replace(saved, description=description.model_copy(update={"model": model})))
    if changes:
        torch.manual_seed(0)
        for layer in captioner.network.concepts.detector.judge[::2]:
            layer.reset_parameters()
        learn_from_pairs(captioner.network.concepts, pairs)
    ranked = captioner.rank(features, description.search.model_copy(update=search))
    captions = {video_id: best.text for video_id, (best, *_) in zip(references, ranked, strict=True)}
    gains = lfan.compare(before or captions, captions, references).metrics
    cells = [
        f"{it.b:.1f} | {it.gain:+.1f} ({it.low:+.1f}, {it.high:+.1f})"
        for it in (gains["CIDEr"], gains["identified"])
    ]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)
    before = captions
