"""Do the regions hold words that the frames lack, and does a trained encoder keep them?

    python benchmarks/quality/region_words.py RUN [RUN ...]

The runs are of experiments/msrvtt-stills/lfan-owlvit.yaml. A ridge regression, fitted on the training clips,
predicts which words a validation clip's captions use. Its score is the mean average precision over words.
"""

import sys
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.run_folder import Run
from lfan.data.batches import stack_videos, to_device
from lfan.evaluation.opening import Setup, open_dataset
from lfan.features.extractors.owlvit import OwlVitRegions
from lfan.models.decoders.base import sources_of
from lfan.models.layers.masking import masked_mean

CAPTIONS = 2  # that must use a word for a clip to count as showing it
SHARES = (0.01, 0.2)  # of the training clips that show a word; commoner ones are mostly function words
PENALTIES = torch.logspace(0, 3, 13)
DRAWS = 200

torch.set_grad_enabled(False)
first = Run(Path(sys.argv[1]))
dataset = open_dataset(first, Setup.of_run(first).data, ["train", "validation"])
clips, fitted = [*dataset.splits["train"], *dataset.splits["validation"]], len(dataset.splits["train"])
streams = to_device(stack_videos([dataset.reader.read(clip.store_id) for clip in clips]), torch.device("cpu"))

uses = [Counter(word for text in clip.captions for word in set(text.lower().split())) for clip in clips]
shown = Counter(word for of_clip in uses[:fitted] for word, count in of_clip.items() if count >= CAPTIONS)
words = sorted(word for word, count in shown.items() if SHARES[0] <= count / fitted <= SHARES[1])
labels = torch.tensor([[of_clip[word] >= CAPTIONS for word in words] for of_clip in uses]).float()


def predictions(blocks: list[torch.Tensor]) -> torch.Tensor:
    """`blocks` [clips, D] to [validation clips, words]. Leaving one out chooses the penalty."""
    centred = [block - block[:fitted].mean(dim=0) for block in blocks]
    inputs = torch.cat([block / block[:fitted].norm(dim=1).mean() for block in centred], dim=1)
    targets = labels[:fitted] - labels[:fitted].mean(dim=0)
    left, values, right = torch.linalg.svd(inputs[:fitted], full_matrices=False)
    along = left.T @ targets

    def left_out_error(penalty: torch.Tensor) -> float:
        kept = values**2 / (values**2 + penalty)
        return float(((targets - left * kept @ along) / (1 - left**2 @ kept)[:, None]).square().mean())

    penalty = min(PENALTIES, key=left_out_error)
    return inputs[fitted:] @ right.T * (values / (values**2 + penalty)) @ along


def precision(scores: torch.Tensor, rows: torch.Tensor) -> float:
    hits = labels[fitted:][rows].gather(0, scores[rows].argsort(dim=0, descending=True))
    at_hits = hits * hits.cumsum(dim=0) / torch.arange(1, len(rows) + 1)[:, None]
    return 100 * float((at_hits.sum(dim=0) / hits.sum(dim=0)).nanmean())


frames, regions = streams["motion"].values.mean(dim=1), streams["regions"]
boxes, mask = regions.values.flatten(1, 2), regions.mask.flatten(1, 2)
queries = F.normalize(OwlVitRegions(OwlVitRegions.Config(type="owlvit", words=tuple(words))).queries)
mean, best = masked_mean(boxes, mask), (boxes @ queries.T).masked_fill(~mask[..., None], -1).amax(dim=1)
probed = {
    "frames": [frames],
    "the regions' mean": [mean],
    "each word's best region": [best],
    "frames and the regions' mean": [frames, mean],
    "frames, the mean and the best regions": [frames, mean, best],
}
for run in sys.argv[1:]:
    network = Checkpoint.read(Path(run)).network().eval()
    encoded = network.encode(streams)
    sources = sources_of(encoded, list(encoded.memories))
    means = {name: masked_mean(source.values, source.mask) for name, source in sources.items()}
    probed |= {f"{run}: {name}": [it] for name, it in means.items()} | {f"{run}: all": list(means.values())}

every, chance = torch.arange(len(clips) - fitted), torch.Generator().manual_seed(0)
draws = torch.randint(len(every), (DRAWS, len(every)), generator=chance)
print(f"{len(words)} words; the gain is on frames alone, with its 95% interval over clips")
reference = None
for name, blocks in probed.items():
    scores = predictions(blocks)
    drawn = np.array([precision(scores, rows) for rows in draws])
    reference = drawn if reference is None else reference
    low, high = np.percentile(drawn - reference, [2.5, 97.5])
    print(f"{name}: {precision(scores, every):.1f} ({low:+.1f}, {high:+.1f})")
