"""What the report of one run says."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from lfan.io.files import read_json
from lfan.metrics.intervals import interval
from lfan.reports import charts
from lfan.reports.baselines import against_baselines
from lfan.reports.footage import find_footage
from lfan.reports.scored import ScoredRun
from lfan.reports.view import clip_view
from lfan.runs.building import parameter_count
from lfan.runs.run import Run
from lfan.runtime.progress import track
from lfan.text.splitting import Splitter
from lfan.training.objectives.table import OBJECTIVES
from lfan.video.excerpts import ClipSource, open_clip
from lfan.video.reader import VideoError

SCORED_SPLITS = ("validation", "test")
COMMONEST = 3

log = logging.getLogger(__name__)


def describe_run(
    run: Run, split: str, overrides: Sequence[str], pictures: int, videos: Path | None
) -> dict[str, Any]:
    """The values for assets/run.html."""
    scored = ScoredRun(run, SCORED_SPLITS, overrides)
    metric, history = scored.scorers[split].main_metric, read_json(run.history)
    rows, references, scores = scored.rows(split), scored.references(split), run.scores()
    # An interval from today's references would not be that of a score from other ones.
    intervals = {
        name: {key: interval(part) for key, part in parts.items() if name not in scored.changed}
        for name, parts in scored.breakdowns.items()
    }

    chosen = _worst_and_a_spread(rows, pictures)
    footage = find_footage(scored, [scored.clips[split][video_id] for video_id in chosen], videos)
    views = [(each, _view(scored, split, each, footage.get(each))) for each in track(chosen, "Pictures")]

    choice = run.choice()
    best = choice.epochs if choice else _best_epoch(scored, history)
    curves = {"Training loss": "loss", f"Validation {metric}": "validation_score"}
    return {
        "metric": metric,
        "about": _about(scored, choice.epochs if choice else len(history)),
        "notices": scored.notices,
        "teachers": [scored.teacher] if scored.teacher else [],
        "scores": scores,
        "intervals": intervals,
        "baselines": against_baselines(run, split, metric, intervals[split].get(metric)),
        "best_epoch": best,
        "variety": _variety(scored, split),
        "commonest": Counter(scored.captions[split].values()).most_common(COMMONEST),
        "charts": {
            title: charts.curve(title, [epoch[key] for epoch in history], best)
            for title, key in curves.items()
            if scored.experiment.model.decoder and best
        },
        "data": {"sides": [{"clips": rows}], "references": list(references.items()), "views": views},
    }


def _about(scored: ScoredRun, epochs: int) -> str:
    model = scored.experiment.model
    if not model.decoder and (bank := scored.saved.bank):
        return f"Retrieval from {len(bank.entries):,} entries of a caption corpus, with no training."
    assert model.decoder
    return (
        f"Encoder {model.encoder.type}, decoder {model.decoder.type}, "
        f"{parameter_count(scored.saved) / 1e6:.2f} M parameters, seed {scored.experiment.seed}, "
        f"{epochs} epochs."
    )


def _best_epoch(scored: ScoredRun, history: Sequence[Mapping[str, Any]]) -> int:
    """As `Trainer.best` chose it: the later on a tie, and the last if nothing trained the decoder."""
    if not any(OBJECTIVES[name].trains_decoder for name in scored.experiment.objectives.active()):
        return len(history)
    return max((epoch["validation_score"], number) for number, epoch in enumerate(history, start=1))[1]


def _variety(scored: ScoredRun, split: str) -> dict[str, tuple[float, ...]]:
    """Diversity statistics, each as a pair: of the model's captions, and of one reference a clip."""
    unit = "character" if scored.experiment.text.tokens == "character" else "word"
    tokenizer = Splitter.model_validate({"tokens": unit})
    written = [scored.captions[split].values(), [texts[0] for texts in scored.references(split).values()]]
    sides = [[tuple(tokenizer.split(text)) for text in side] for side in written]
    return {
        "captions": tuple(map(len, sides)),
        "distinct captions": tuple(len(set(side)) for side in sides),
        f"distinct {unit}s": tuple(len(set().union(*side)) for side in sides),
        f"mean length in {unit}s": tuple(fmean(map(len, side)) for side in sides),
        "longest": tuple(max(map(len, side)) for side in sides),
    }


def _worst_and_a_spread(rows: Sequence[Mapping[str, Any]], count: int) -> list[str]:
    """Half are the worst clips, and the rest are spread evenly over the ranks, from the best down."""
    ranked = [row["id"] for row in sorted(rows, key=lambda row: row["score"])]
    count = min(count, len(ranked))
    spread = np.linspace(len(ranked) - 1, count // 2, count - count // 2).round().astype(int)
    return ranked[: count // 2] + [ranked[rank] for rank in spread]


def _view(scored: ScoredRun, split: str, video_id: str, source: ClipSource | None) -> dict[str, Any]:
    model, clip = scored.captioner, scored.clips[split][video_id]
    features, caption = scored.corpus.reader.read(clip.store_id), scored.captions[split][video_id]
    tokens: Sequence[int] = model.tokenizer.encode(caption, scored.experiment.search.max_tokens)[:-1]
    if scored.experiment.text.tokens != "word":
        # The search may have spelt the caption in other pieces than the tokenizer would.
        ranked = model.rank([features], scored.experiment.search, [video_id])[0]
        tokens = next((each.tokens for each in ranked if each.text == caption), tokens)
    try:
        return clip_view(model, features, tokens, open_clip(source) if source else None, video_id)
    except VideoError as error:
        log.warning("No pictures of %s", error)
        view = clip_view(model, features, tokens, None, video_id)
        return view | {"notes": ["This clip's video cannot be read, so it has no pictures.", *view["notes"]]}
