"""Write a sweep of two ways to turn four frames' tokens into 16, for a vision-language model.

    python benchmarks/quality/few_tokens.py FOLDER && lfan sweep FOLDER/tokens.yaml

It trains on 120 videos of msrvtt-stills. Of its validation videos, 20 choose the epoch and 120 are scored.
"""

import sys
from pathlib import Path

import yaml
from subsets import EXPERIMENTS, ids_of, split_files

folder = Path(sys.argv[1]).absolute()
training, held_out = (ids_of("msrvtt-stills", split) for split in ("train", "validate"))
splits = {"train": training[::24][:120], "validate": held_out[1::24][:20], "test": held_out[::4][:120]}
sweep = {
    "base": str(EXPERIMENTS / "msrvtt-stills/vision-language.yaml"),
    "seeds": [0, 1, 2],
    "common": {"data.splits": split_files(folder, splits)},
    "variants": {
        "Mean over frames": {"model.encoder": {"type": "tokens", "reduce": "mean"}},
        "Latent graph": {"model.encoder": {"type": "tokens", "reduce": "latent", "latent_nodes": 16}},
    },
}
(folder / "tokens.yaml").write_text(yaml.safe_dump(sweep, sort_keys=False))
