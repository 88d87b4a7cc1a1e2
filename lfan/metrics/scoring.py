"""Scoring anyone's predictions against references, from files or from memory."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lfan.config.schema import PartConfig
from lfan.data.clips import Clip
from lfan.metrics import SCORERS
from lfan.metrics.pairing import Predictions, Reading, References
from lfan.metrics.scorer import Scorer, Scores
from lfan.metrics.scripts import lack_spaces, unspaced
from lfan.runtime.errors import LfanError, some_of

log = logging.getLogger(__name__)


def score(
    predictions: Predictions,
    references: References,
    *,
    lines: bool = False,
    reference_lines: bool = False,
    scorer: str | Mapping[str, Any] | None = None,
    tokenize: str | None = None,
    id_prefix: str = "",
    id_map: str | Path | None = None,
    caption_field: str | None = None,
    encoding: str = "utf-8",
    meteor: bool = True,
) -> Scores:
    """COCO scores, or another `scorer`'s, times 100, on the videos that the predictions name.

    Either side may be a dictionary from ids to captions. If some references have no prediction, the result
    also has `scored_videos` and `total_videos`. `scorer` is a name, or an experiment's `scoring` section.

    With `lines`, the file holds one bare caption a line, in the order of the references' videos; with
    `reference_lines`, so do the references. Otherwise `id_prefix` is put before each predicted id, and
    `id_map` names a file of id pairs. `caption_field` picks among the references' fields, such as `chCap`.
    """
    config = scorer_config(scorer, tokenize=tokenize)
    reading = Reading(lines, reference_lines, id_prefix, id_map, caption_field, encoding)
    clips = reading.references(references)
    predicted = reading.predictions(predictions, clips)

    log.info("Scoring %d of the %d videos that have references.", len(predicted), len(clips))
    scores = scorer_for(config, clips, predicted).all_scores(predicted, with_meteor=meteor)
    coverage = {"scored_videos": len(predicted), "total_videos": len(clips)}
    return scores | coverage if len(predicted) < len(clips) else scores


def scorer_for(config: PartConfig, clips: Sequence[Clip], *sides: Mapping[str, str]) -> Scorer:
    """For the clips that the first side's predictions name, or with no sides, for all.

    Unsegmented predictions share no word with segmented references, so those then lose their spaces.
    """
    kind = SCORERS[config.type]
    references = {clip.video_id: clip.captions for clip in clips if not sides or clip.video_id in sides[0]}
    if kind.can_count_characters and any(lack_spaces(side.values()) for side in sides):
        references = {video: list(map(unspaced, texts)) for video, texts in references.items()}
    return kind(references, config)


def scorer_config(scorer: str | Mapping[str, Any] | None, tokenize: str | None = None) -> PartConfig:
    section = {"type": scorer} if isinstance(scorer, str) else dict(scorer or {})
    if (name := section.setdefault("type", "coco")) not in SCORERS:
        raise LfanError(
            f"There is no scorer {name!r}, only {some_of(list(SCORERS))}. Load your own with --plugin FILE."
        )
    if tokenize and "tokenize" not in SCORERS[name].Config.model_fields:
        raise LfanError("--tokenize is an option of sacreBLEU. Add --scorer sacrebleu.")
    return SCORERS[name].Config.parse(section | ({"tokenize": tokenize} if tokenize else {}), "The scorer")
