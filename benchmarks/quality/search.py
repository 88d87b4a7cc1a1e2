"""How often search puts the right one of msrvtt-mini's 850 clips first, with a person's caption as the query.

    python benchmarks/quality/search.py tune|test FOLDER

`tune` tries the weights on the validation clips, with five captions of each. `test` scores today's on the
test clips, with the first caption and then with five. The library's captions and keywords are the starter's.
"""

import argparse
import math
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from captioned import VIDEOS, captioned_clips
from subsets import captions_of

from lfan import LibraryRow
from lfan.features.store.folder import Store
from lfan.inference.keywords import keywords_of
from lfan.metrics.verdict import paired_test
from lfan.searching import ranking
from lfan.searching.index import BACKBONE
from lfan.searching.query import QueryEncoder
from lfan.searching.shots import direction, index_shots, recipe_of
from lfan.searching.words import stems
from lfan.video.discovery import find_videos

QUERIES = 5  # of each clip
WEIGHTS = (0, 0.03, 0.05, 0.08, 0.12)
CONTEXTS = (0, 0.25, 0.5, 0.75)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("mode", choices=["tune", "test"])
parser.add_argument("folder", type=Path, help="where features, captions and the index are kept")
options = parser.parse_args()

clips, files = captioned_clips(options.folder), find_videos(VIDEOS)
shots, _ = index_shots(Store(options.folder / "msrvtt-mini-index"), recipe_of(BACKBONE), files, "cpu")
words = {name: tuple(keywords_of(it.caption, it.word_shares)) for name, it in clips.items()}
rows = [
    LibraryRow(name, files[name], it.fingerprint, "", it.caption, corrected=False, keywords=words[name])
    for name, it in clips.items()
]
references = captions_of("msrvtt-mini", "validate" if options.mode == "tune" else "test")
queries = [text for texts in references.values() for text in texts[:QUERIES]]
if not (kept := options.folder / f"queries-{options.mode}.pt").exists():
    encode = QueryEncoder(BACKBONE)
    torch.save(torch.cat([encode([query]) for query in queries]), kept)
embeddings = torch.load(kept)


def hits(firsts: list[str]) -> np.ndarray:
    """[clips, QUERIES]."""
    return np.reshape(firsts, (-1, QUERIES)) == np.array(list(references))[:, None]


def searched(listed: list[LibraryRow], **settings: float) -> np.ndarray:
    with patch.multiple(ranking, ALIKE=ranking.ALIKE, **settings):
        index = ranking.Ranking(shots, listed)
        return hits([index.best(*each, 1)[0].path.stem for each in zip(queries, embeddings, strict=True)])


def bm25(texts: list[str], k1: float = 1.2, b: float = 0.75) -> np.ndarray:
    documents = [Counter(stem for word in text.split() for stem in stems(word)) for text in texts]
    lengths, holders = np.array([it.total() for it in documents]), Counter(w for it in documents for w in it)

    def scores(stem: str) -> np.ndarray:
        counts = np.array([it[stem] for it in documents])
        rarity = math.log(1 + (len(documents) - holders[stem] + 0.5) / (holders[stem] + 0.5))
        return rarity * counts * (k1 + 1) / (counts + k1 * (1 - b + b * lengths / lengths.mean()))

    return hits([list(clips)[np.argmax(sum(map(scores, stems(query))))] for query in queries])


wholes = np.stack([direction(it.frames) for it in clips.values()])
rivals = {
    "embeddings, of the best shot": searched([], CONTEXT_SHARE=0),
    "embeddings, of three frames of the clip": hits(
        [*np.array([*clips])[(embeddings.numpy() @ wholes.T).argmax(1)]]
    ),
    "embeddings, as search has them without captions": searched([]),
    "BM25 over captions": bm25([it.caption for it in clips.values()]),
    "BM25 over captions and keywords": bm25([" ".join(it) for it in words.values()]),
}
if options.mode == "tune":
    print(*(f"{name}: {100 * it.mean():.1f}" for name, it in rivals.items()), sep="\n")
    for share in CONTEXTS:
        found = (searched(rows, MODELS_WEIGHT=it, CONTEXT_SHARE=share).mean() for it in WEIGHTS)
        print(f"context {share}:", *(f"{w}: {100 * it:.1f}," for w, it in zip(WEIGHTS, found, strict=True)))
else:
    own = searched(rows)
    for count in (1, QUERIES):
        print(f"With {count} of each clip's captions, search: {100 * own[:, :count].mean():.1f}")
        for name, rival in rivals.items():
            sides = (np.c_[it[:, :count].mean(axis=1), np.ones(len(it))] for it in (rival, own))
            it = paired_test(*sides, lambda total: 100 * total[0] / total[1])
            print(f"  {name}: {it.a:.1f}; gain {it.gain:+.1f} ({it.low:+.1f}, {it.high:+.1f})")
