"""Write two sweeps that compare a pretrained decoder with one trained from scratch, on 200 videos and on all.

    python benchmarks/quality/language_decoders.py FOLDER && lfan sweep FOLDER/200.yaml

Half of the validation videos choose the epoch, and the other half are scored.
"""

import sys
from pathlib import Path

import yaml
from subsets import EXPERIMENTS, ids_of, split_files

folder, base = Path(sys.argv[1]).absolute(), EXPERIMENTS / "msrvtt-stills/language-decoder.yaml"
training, held_out = (ids_of("msrvtt-stills", split) for split in ("train", "validate"))

# The small decoder runs as long as the pretrained one, and also longer, which still costs it far less time.
for count, own_epochs, pretrained_epochs in [(200, 24, 8), (len(training), 10, 2)]:
    spread = [training[at * len(training) // count] for at in range(count)]
    splits = {"train": spread, "validate": held_out[::2], "test": held_out[1::2]}
    sweep = {
        "base": str(base),
        "seeds": [0, 1, 2],
        "common": {"data.splits": split_files(folder, splits)},
        "variants": {
            "From scratch": {"training.epochs": own_epochs},
            "From scratch, as few epochs": {"training.epochs": pretrained_epochs},
            "FLAN-T5-small": {"model.decoder": {"type": "pretrained"}, "training.epochs": pretrained_epochs},
        },
    }
    (folder / f"{count}.yaml").write_text(yaml.safe_dump(sweep, sort_keys=False))
