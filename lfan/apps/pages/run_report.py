"""What the report of one run says."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from lfan.apps.pages import charts
from lfan.apps.pages.scored import ScoredRun
from lfan.apps.pages.view import clip_view
from lfan.data.supply import source_of
from lfan.io.files import read_json
from lfan.metrics.intervals import interval
from lfan.runs.building import parameter_count
from lfan.runs.run import Run
from lfan.runtime.progress import track
from lfan.text.splitting import Splitter
from lfan.video.discovery import find_videos
from lfan.video.excerpts import open_clip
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
    parts = {name: scored.scorers[name].breakdowns(scored.captions[name]) for name in SCORED_SPLITS}
    rows, references = scored.rows(split, parts[split][metric][0]), scored.references(split)

    files = find_videos(videos) if videos else scored.corpus.files
    chosen = _worst_and_a_spread(rows, pictures)
    if any(scored.clips[split][video_id].file_stem not in files for video_id in chosen):
        log.info("Clips without a video file have no pictures. --videos names a folder of them.")
    views = [(video_id, _view(scored, split, video_id, files)) for video_id in track(chosen, "Pictures")]

    curves = {"Training loss": "loss", f"Validation {metric}": "validation_score"}
    return {
        "metric": metric,
        "about": _about(scored, len(history)),
        "scores": run.scores(),
        "intervals": {name: {key: interval(part) for key, part in parts[name].items()} for name in parts},
        "variety": _variety(scored, split),
        "commonest": Counter(scored.captions[split].values()).most_common(COMMONEST),
        "charts": {
            title: charts.curve(title, [epoch[key] for epoch in history])
            for title, key in curves.items()
            if scored.experiment.model.decoder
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


def _view(scored: ScoredRun, split: str, video_id: str, files: Mapping[str, Path]) -> dict[str, Any]:
    model, clip = scored.captioner, scored.clips[split][video_id]
    features, caption = scored.corpus.reader.read(clip.store_id), scored.captions[split][video_id]
    tokens: Sequence[int] = model.tokenizer.encode(caption, scored.experiment.search.max_tokens)[:-1]
    if scored.experiment.text.tokens != "word":
        # The search may have spelt the caption in other pieces than the tokenizer would.
        ranked = model.rank([features], scored.experiment.search, [video_id])[0]
        tokens = next((each.tokens for each in ranked if each.text == caption), tokens)
    try:
        source = source_of(clip, files)
        return clip_view(model, features, tokens, open_clip(source) if source else None, video_id)
    except VideoError as error:
        log.warning("No pictures of %s", error)
        return clip_view(model, features, tokens, None, video_id)
