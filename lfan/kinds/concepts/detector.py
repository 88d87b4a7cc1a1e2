"""From a clip's likeness to words and entries, to the chance that people would use each word of it.

One small network judges all words alike. It knows none by name, so it serves words and subjects that the
paired clips lack. S counts the words on a clip's shortlist.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.kinds.concepts.index import ConceptIndex, Likeness

# What the detector may weigh: a word's own likeness to the clip, and to its best frame; its use in the
# entries whose words suit the clip; and its use for the training clips that look like this one.
Evidence = Literal["clip", "frames", "texts", "pictures"]

SHORTLIST, NAMED_DIRECTLY = 256, 96
NEIGHBOURS = 64
SHARPNESSES = (40.0, 12.0)  # of the softmax over neighbours' cosines: the nearest few, and many
FLOOR = 1e-3  # under a share, before its logarithm
# The kind of evidence in each of the network's inputs. None is how common the word is.
COLUMNS = ("clip",) * 3 + ("frames",) + ("texts",) * 3 + ("pictures",) * 3 + (None, "clip")
WIDTH, STEPS, ROWS_PER_STEP = 32, 1500, 4096


class Detected(NamedTuple):
    shares: Tensor  # [B, V]: the share of the clip's captions that would have the word
    mentions: Tensor  # [B, V]: the chance that any of them would


class Detector(nn.Module):
    def __init__(self, evidence: Sequence[Evidence]) -> None:
        super().__init__()
        self.evidence = evidence
        self.judge = nn.Sequential(
            nn.Linear(len(COLUMNS), WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, 2)
        ).requires_grad_(False)

    def forward(self, index: ConceptIndex, likeness: Likeness) -> Detected:
        words, inputs = self.shortlist(index, likeness)
        chances = self.judge(inputs).sigmoid().unbind(dim=-1)
        return Detected(*(torch.zeros_like(likeness.words).scatter_(1, words, each) for each in chances))

    def shortlist(self, index: ConceptIndex, likeness: Likeness, hidden: int = 0) -> tuple[Tensor, Tensor]:
        """Words [B, S], and the evidence for each [B, S, columns]. It skips the `hidden` nearest entries."""
        direct, every = (
            10 * likeness.words,
            torch.arange(len(index.entry_words), device=likeness.words.device),
        )
        best = direct.amax(dim=1, keepdim=True)
        texts = _from_neighbours(index, likeness.texts, every, hidden)
        pictures = _from_neighbours(index, likeness.pictures, index.tables.pictured, hidden // 4)
        columns = [direct, best, (direct - best).exp(), 10 * likeness.frames, *texts, *pictures]
        columns += [_logarithm(index.tables.priors / FLOOR**0.5), 10 * likeness.aligned]
        columns = [
            column.expand_as(direct) * (kind is None or kind in self.evidence)
            for kind, column in zip(COLUMNS, columns, strict=True)
        ]
        urgency = columns[5] + columns[8] + columns[10] / 4
        if "clip" in self.evidence:
            urgency = urgency.scatter(1, direct.topk(min(NAMED_DIRECTLY, direct.shape[1])).indices, torch.inf)
        words = urgency.topk(min(SHORTLIST, direct.shape[1])).indices
        return words, torch.stack([column.gather(1, words) for column in columns], dim=-1)

    def fit(self, examples: Iterable[tuple[Tensor, Tensor]]) -> None:
        """Each example has a shortlist's evidence [B, S, columns], and its words' true shares [B, S]."""
        inputs, shares = (torch.cat(parts).flatten(0, 1) for parts in zip(*examples, strict=True))
        targets = torch.stack([shares, (shares > 0).float()], dim=-1)
        self.judge.requires_grad_(True)
        adam = torch.optim.Adam(self.judge.parameters())
        for step in range(STEPS):
            adam.param_groups[0]["lr"] = 1e-2 * (1 - step / STEPS)
            rows = torch.randint(len(inputs), [min(ROWS_PER_STEP, len(inputs))])
            F.binary_cross_entropy_with_logits(self.judge(inputs[rows]), targets[rows]).backward()
            adam.step()
            adam.zero_grad()
        self.judge.requires_grad_(False)


def _from_neighbours(index: ConceptIndex, cosines: Tensor, entries: Tensor, hidden: int) -> list[Tensor]:
    """Each word's share [B, V] among the nearest few and among many, and how near the nearest is [B, 1]."""
    hidden = min(hidden, cosines.shape[1] // 4)
    nearness, nearest = cosines.topk(min(hidden + NEIGHBOURS, cosines.shape[1]))
    nearness, nearest = nearness[:, hidden:].clamp(min=-1), entries[nearest[:, hidden:]]
    shares = [index.shares_in(nearest, (sharpness * nearness).softmax(dim=1)) for sharpness in SHARPNESSES]
    return [*map(_logarithm, shares), 4 * nearness[:, :1]]


def _logarithm(shares: Tensor) -> Tensor:
    return (shares / FLOOR).log1p() / 3
