"""Score the starter on real clips whose captions it never read.

    python benchmarks/quality/starter.py confidence|int8 [--clips N]

`confidence` scores msrvtt-mini's 750 training and test clips, together and in fifths by confidence.
`int8` scores msrvtt-stills' validation clips with the backbone in float32 and in int8.
"""

import argparse
from itertools import islice

import numpy as np
from pycocoevalcap.cider.cider import Cider
from subsets import DATA, captions_of

import lfan
from lfan.metrics.ptb import tokenize


def caption(subset: str, names: list[str], *overrides: str) -> dict[str, lfan.CaptionResult]:
    captioner = lfan.Captioner.from_pretrained(overrides=overrides)
    videos = (DATA / subset / "videos" / f"{name}.mp4" for name in names)
    return dict(zip(names, captioner.caption_many(videos), strict=True))


def texts(results: dict[str, lfan.CaptionResult]) -> dict[str, str]:
    return {name: result.caption for name, result in results.items()}


def confidence(clips: int | None) -> None:
    references = dict(islice(captions_of("msrvtt-mini", "train", "test").items(), clips))
    results = caption("msrvtt-mini", list(references))
    print(lfan.score(texts(results), references, meteor=False))
    print(f"{len(results)} clips, with {len(set(texts(results).values()))} distinct captions")
    _, scores = Cider().compute_score(
        {name: [tokenize(text) for text in each] for name, each in references.items()},
        {name: [tokenize(text)] for name, text in texts(results).items()},
    )
    confidences = np.array([each.confidence or 0 for each in results.values()])
    for fifth in np.array_split(confidences.argsort(), 5):
        mean, margin = 100 * scores[fifth].mean(), 196 * scores[fifth].std() / len(fifth) ** 0.5
        print(f"Confidence {confidences[fifth].mean():.2f}: CIDEr {mean:.1f} ± {margin:.1f}")


def int8(clips: int | None) -> None:
    references = dict(islice(captions_of("msrvtt-stills", "validate").items(), clips))
    exact, usual = (
        texts(caption("msrvtt-stills", list(references), f"recipe.streams.appearance.int8={setting}"))
        for setting in ("false", "true")
    )
    print(f"{len(exact.items() & usual.items())} of {len(references)} captions are the same.")
    for metric, it in lfan.compare(exact, usual, references).metrics.items():
        gain = f"{it.gain:+.1f} ({it.low:+.1f}, {it.high:+.1f})"
        print(f"{metric}: {it.a:.1f} in float32, {it.b:.1f} in int8, {gain}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("figure", choices=["confidence", "int8"])
parser.add_argument("--clips", type=int, help="use only the first so many")
options = parser.parse_args()
{"confidence": confidence, "int8": int8}[options.figure](options.clips)
