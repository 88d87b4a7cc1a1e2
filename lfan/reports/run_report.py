"""What the report of one run says."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.run_folder import SCORED_SPLITS, LoggedEpoch, Run
from lfan.data.clips import Clip
from lfan.metrics.verdict import interval
from lfan.reports import charts
from lfan.reports.footage import find_features, find_footage
from lfan.reports.scored import ScoredRun
from lfan.reports.view import clip_view
from lfan.text.splitting import Splitter
from lfan.training.objectives.table import OBJECTIVES
from lfan.video.excerpts import open_clip
from lfan.video.reader import VideoError

COMMONEST = 3
CHANGED = "This clip's video has changed since it was scored, so it has no pictures."
UNREADABLE = "This clip's video cannot be read, so it has no pictures."

log = logging.getLogger(__name__)


def describe_run(
    run: Run, split: str, overrides: Sequence[str], pictures: int, videos: Path | None
) -> dict[str, Any]:
    """The values for assets/run.html."""
    scored, model = ScoredRun(run, SCORED_SPLITS, overrides), Checkpoint.read(run.path)
    metric, history, rows = scored.scorers[split].main_metric, run.epochs(), scored.rows(split)
    # An interval from today's references would not be that of a score from other ones.
    intervals = {
        name: {key: interval(part) for key, part in parts.items() if name not in scored.changed}
        for name, parts in scored.breakdowns.items()
    }

    clips = {clip.video_id: clip for clip in scored.manifest.splits[split]}
    chosen = [clips[video_id] for video_id in _worst_and_a_spread(rows, pictures)]
    views = list(_views(scored, model, split, chosen, videos)) if chosen else []
    references, choice = list(scored.manifest.references(split).items()), run.choice()
    best = choice.epochs if choice else _best_epoch(run, history)
    curves = {"Training loss": "loss", f"Validation {metric}": "validation_score"}
    return {
        "metric": metric,
        "about": _about(model, run.header()["seed"], choice.epochs if choice else len(history)),
        "notices": scored.notices,
        "teachers": [scored.teacher] if scored.teacher else [],
        "scores": scored.scores,
        "intervals": intervals,
        "baselines": run.baselines(),
        "verdict": run.header().get("verdict"),
        "best_epoch": best,
        "variety": _variety(scored, split, model.vocabulary.splitter.tokens),
        "commonest": Counter(scored.captions[split].values()).most_common(COMMONEST),
        "charts": {
            title: charts.curve(title, [getattr(epoch, key) for epoch in history], best)
            for title, key in curves.items()
            if model.description.model.decoder and history and best
        },
        "data": {"sides": [{"clips": rows}], "references": references, "views": views},
    }


def _about(model: Checkpoint, seed: int, epochs: int) -> str:
    config = model.description.model
    if not config.decoder:
        entries = len(model.corpus)
        return f"A model of the kind “{config.kind_name}”, with {entries:,} entries and no training."
    return (
        f"Encoder {config.encoder.type}, decoder {config.decoder.type}, "
        f"{model.parameter_count() / 1e6:.2f} M parameters, seed {seed}, {epochs} epochs."
    )


def _best_epoch(run: Run, history: Sequence[LoggedEpoch]) -> int:
    """As `Trainer.best` chose it: the later on a tie, and the last if nothing trained the decoder."""
    active = [name for name, section in run.settings()["objectives"].items() if section]
    if not history or not any(OBJECTIVES[name].trains_decoder for name in active if name in OBJECTIVES):
        return len(history)
    return max((epoch.validation_score, number) for number, epoch in enumerate(history, start=1))[1]


def _variety(scored: ScoredRun, split: str, tokens: str) -> dict[str, tuple[float, ...]]:
    """Diversity statistics, each as a pair: of the model's captions, and of one reference a clip."""
    unit = "character" if tokens == "character" else "word"
    tokenizer = Splitter.model_validate({"tokens": unit})
    firsts = [clip.captions[0] for clip in scored.manifest.splits[split]]
    written = scored.captions[split].values(), firsts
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


def _views(
    scored: ScoredRun, model: Checkpoint, split: str, clips: Sequence[Clip], videos: Path | None
) -> Iterator[tuple[str, dict[str, Any]]]:
    network, search = model.network(scored.setup.device), model.description.search
    footage = find_footage(scored, clips, videos)
    for video_id, features in find_features(scored, model.description.recipe, clips, footage):
        caption, source = scored.captions[split][video_id], footage.get(video_id)
        tokens: Sequence[int] = model.vocabulary.encode(caption, search.max_tokens)[:-1]
        if model.vocabulary.splitter.tokens != "word":
            # The search may have spelt the caption in other pieces than the tokenizer would.
            ranked = network.rank([features], search, [video_id])[0]
            tokens = next((each.tokens for each in ranked if each.text == caption), tokens)
        notes = [CHANGED] if video_id in footage and not source else []
        try:
            view = clip_view(network, features, tokens, open_clip(source) if source else None, video_id)
        except VideoError as error:
            log.warning("No pictures of %s", error)
            view, notes = clip_view(network, features, tokens, None, video_id), [UNREADABLE]
        yield video_id, view | {"notes": [*notes, *view["notes"]]}
