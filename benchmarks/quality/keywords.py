"""Whether keywords find the clips that people describe with an everyday noun.

    python benchmarks/quality/keywords.py tune|test FOLDER

`tune` tries each least share on msrvtt-mini's validation clips. `test` scores today's on the other 750, whose
captions the starter never read. A clip is wanted for a noun if three or more of its 20 captions use it.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np
from captioned import Clip, captioned_clips
from subsets import captions_of

from lfan.inference import keywords
from lfan.metrics.verdict import interval
from lfan.text.splitting import Splitter

# Fixed before any result was seen.
REGULAR = "girl boy dog cat horse car road kitchen food bowl table water ball guitar phone computer stage"
PLURALS = {"man": "men", "woman": "women", "baby": "babies"} | {it: f"{it}s" for it in REGULAR.split()}
SHARES = (0.2, 0.15, 0.12, 0.1, 0.08, 0.06, 0.05, 0.04, 0.03)


def nouns_in(words: list[str]) -> list[bool]:
    return [noun in words or plural in words for noun, plural in PLURALS.items()]


def ratio(parts: np.ndarray, wholes: np.ndarray) -> str:
    """Of two masks [clips, nouns], with a 95% interval over the clips."""
    counts = np.c_[(parts & wholes).sum(axis=1), wholes.sum(axis=1)]
    low, high = interval((counts, lambda total: 100 * total[0] / total[1]))
    return f"{100 * counts[:, 0].sum() / wholes.sum():.1f}% ({low:.1f}, {high:.1f}) of {wholes.sum()}"


def report(title: str, lists: list[list[str]], uses: np.ndarray, by_noun: bool = False) -> None:
    found, wanted = np.array(list(map(nouns_in, lists))), uses >= 3
    hits, clips = (found & wanted).sum(axis=0), wanted.sum(axis=0)
    print(
        f"{title}: {np.mean(list(map(len, lists))):.1f} words a clip; recall {ratio(found, wanted)}, and "
        f"{100 * np.mean(hits[clips > 0] / clips[clips > 0]):.1f}% as a mean over nouns; precision "
        f"{ratio(wanted, found)}, or {ratio(uses > 0, found)} if one use is enough"
    )
    if by_noun:
        print(*(f"{noun} {hit}/{of}" for noun, hit, of in zip(PLURALS, hits, clips, strict=True)), sep=", ")


def main(mode: str, clips: dict[str, Clip]) -> None:
    references = captions_of("msrvtt-mini", *(["validate"] if mode == "tune" else ["train", "test"]))
    uses = np.array([np.sum([nouns_in(Splitter().split(it)) for it in of], 0) for of in references.values()])
    chosen = [clips[name] for name in references]
    report("Captions alone", [keywords.keywords_of(each.caption) for each in chosen], uses)
    for share in SHARES if mode == "tune" else [keywords.LEAST_SHARE]:
        with patch.object(keywords, "LEAST_SHARE", share):
            lists = [keywords.keywords_of(each.caption, each.word_shares) for each in chosen]
        report(f"Least share {share}", lists, uses, by_noun=mode == "test")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["tune", "test"])
    parser.add_argument("folder", type=Path, help="where features and captions are kept")
    options = parser.parse_args()
    main(options.mode, captioned_clips(options.folder))
