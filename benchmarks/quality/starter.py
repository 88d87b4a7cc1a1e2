"""Score the starter on real clips whose captions it never read.

    python benchmarks/quality/starter.py confidence|int8|exported [--clips N]

`confidence` scores both starters on msrvtt-mini's 750 training and test clips, and the default in fifths by
confidence. `int8` scores msrvtt-stills' validation clips with the backbone in float32 and in int8.
`exported` sets the default beside its export on the 750, with `--float32` in that precision.
Features and exports are kept in the working folder.
"""

import argparse
from itertools import islice
from pathlib import Path

import numpy as np
from pycocoevalcap.cider.cider import Cider
from subsets import DATA, captions_of

import lfan
from lfan.checkpoint.finding import load_checkpoint
from lfan.features.store.folder import Store, StoreReader
from lfan.metrics.ptb import tokenize
from lfan.ranking.ranker import Candidate

FLOAT32 = "recipe.streams.appearance.int8=false"


def caption(subset: str, names: list[str], *overrides: str, model: Path | None = None) -> dict[str, str]:
    captioner = lfan.Captioner.from_pretrained(model, overrides=overrides)
    results = captioner.caption_many(DATA / subset / "videos" / f"{name}.mp4" for name in names)
    return {name: result.caption for name, result in zip(names, results, strict=True)}


def from_store(starter: str, names: list[str]) -> dict[str, Candidate]:
    """msrvtt-mini's clips, whose features the starters share."""
    lfan.extract(DATA / "msrvtt-mini/videos", "siglip", store := Path("stores/mini-siglip"), device="cpu")
    model, reader = load_checkpoint(starter), StoreReader(Store(store), ["appearance"])
    ranked = model.network().rank(list(map(reader.read, names)), model.description.search)
    return {name: best for name, (best, *_) in zip(names, ranked, strict=True)}


def texts(results: dict[str, Candidate]) -> dict[str, str]:
    return {name: result.text for name, result in results.items()}


def compare(sides: dict[str, dict[str, str]], references: dict[str, list[str]]) -> None:
    (first, a), (second, b) = sides.items()
    print(f"{len(a.items() & b.items())} of {len(references)} captions are the same.")
    for metric, it in lfan.compare(a, b, references).metrics.items():
        gain = f"{it.gain:+.1f} ({it.low:+.1f}, {it.high:+.1f})"
        print(f"{metric}: {first} {it.a:.1f}, {second} {it.b:.1f}, {gain}")


def confidence(clips: int | None) -> None:
    references = dict(islice(captions_of("msrvtt-mini", "train", "test").items(), clips))
    before, results = (from_store(name, list(references)) for name in ("starter-2", "starter-3"))
    compare({"starter-2": texts(before), "starter-3": texts(results)}, references)
    print(f"starter-3 has {len(set(texts(results).values()))} distinct captions.")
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
    sides = {"float32": caption("msrvtt-stills", list(references), FLOAT32)}
    compare(sides | {"int8": caption("msrvtt-stills", list(references))}, references)


def exported(clips: int | None) -> None:
    references = dict(islice(captions_of("msrvtt-mini", "train", "test").items(), clips))
    names, folder = list(references), Path("exported-float32" if options.float32 else "exported")
    if not folder.exists():
        lfan.export(out=folder, overrides=[FLOAT32] * options.float32)
    own = caption("msrvtt-mini", names, FLOAT32) if options.float32 else texts(from_store("starter", names))
    compare({"torch": own, "exported": caption("msrvtt-mini", names, model=folder)}, references)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("figure", choices=["confidence", "int8", "exported"])
parser.add_argument("--clips", type=int, help="use only the first so many")
parser.add_argument("--float32", action="store_true")
options = parser.parse_args()
{"confidence": confidence, "int8": int8, "exported": exported}[options.figure](options.clips)
