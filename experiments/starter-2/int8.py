"""What the eight-bit backbone costs the starter, on msrvtt-stills' validation clips.

python experiments/starter-2/int8.py
"""

from pathlib import Path

import numpy as np

import lfan
from lfan.config.paths import data_root
from lfan.data.corpus import CorpusPlan
from lfan.runs.building import restore_captioner
from lfan.runs.experiment import Experiment
from lfan.runs.pretrained import load_model

FLOAT32 = ["recipe.streams.appearance.int8=false", "data.store=stores/stills-siglip-float32"]

saved = load_model(None)
captioner, captions, frames = restore_captioner(saved), [], []
for overrides in (FLOAT32, []):
    stills = Experiment.load(Path(__file__).with_name("starter.yaml"), overrides)
    corpus = CorpusPlan(stills.data, stills.recipe, data_root(), Path(), ["validation"]).extract("cpu")
    references = {clip.video_id: clip.captions for clip in corpus.splits["validation"]}
    features = [corpus.reader.read(clip.store_id) for clip in corpus.splits["validation"]]
    ranked = captioner.rank(features, saved.description.search)
    captions.append({name: best.text for name, (best, *_) in zip(references, ranked, strict=True)})
    rows = np.concatenate([each["appearance"].values for each in features]).astype(float)
    frames.append(rows / np.linalg.norm(rows, axis=1, keepdims=True))

same = sum(captions[0][name] == captions[1][name] for name in references)
print(f"{same} of {len(references)} captions are the same.")
print(f"The frames' mean cosine is {(frames[0] * frames[1]).sum(axis=1).mean():.4f}.")
for metric, it in lfan.compare(*captions, references).metrics.items():
    print(
        f"{metric}: {it.a:.1f} in float32, {it.b:.1f} in int8, {it.gain:+.1f} ({it.low:+.1f}, {it.high:+.1f})"
    )
