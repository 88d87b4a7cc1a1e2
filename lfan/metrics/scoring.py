"""Scoring anyone's predictions against references, from files or from memory."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lfan.config.schema import PartConfig
from lfan.data.clips import Clip, group_by_video
from lfan.data.formats.columns import PREDICTION_FIELDS
from lfan.data.formats.records import read_records
from lfan.data.formats.rows import Record
from lfan.data.ids import read_id_map
from lfan.metrics import SCORERS
from lfan.metrics.pairing import by_id, by_line, numbered_records, records_in_memory
from lfan.metrics.scorer import Scores
from lfan.runtime.errors import LfanError, some_of
from lfan.video.discovery import Paths, as_paths

Predictions = str | Path | Mapping[Any, str]

log = logging.getLogger(__name__)


def score(
    predictions: Predictions,
    references: Paths | Mapping[Any, str | Sequence[str]],
    *,
    lines: bool = False,
    reference_lines: bool = False,
    scorer: str | Mapping[str, Any] | None = None,
    sacrebleu: bool = False,
    tokenize: str | None = None,
    id_prefix: str = "",
    id_map: str | Path | None = None,
    caption_field: str | None = None,
    encoding: str = "utf-8",
    meteor: bool = True,
) -> Scores:
    """COCO scores, or sacreBLEU's with its `tokenize`, times 100, on the videos that the predictions name.

    Either side may be a dictionary from ids to captions. If some references have no prediction, the result
    also has `scored_videos` and `total_videos`. `scorer` is a name, or an experiment's `scoring` section.

    With `lines`, the file holds one bare caption a line, in the order of the references' videos; with
    `reference_lines`, so do the references. Otherwise `id_prefix` is put before each predicted id, and
    `id_map` names a file of id pairs. `caption_field` picks among the references' fields, such as `chCap`.
    """
    config = scorer_config(scorer, sacrebleu, tokenize)
    reading = Reading(lines, reference_lines, id_prefix, id_map, caption_field, encoding)
    clips = reading.references(references)
    predicted = reading.predictions(predictions, clips)

    log.info("Scoring %d of the %d videos that have references.", len(predicted), len(clips))
    scored = {clip.video_id: clip.captions for clip in clips if clip.video_id in predicted}
    scores = SCORERS[config.type](scored, config).all_scores(predicted, with_meteor=meteor)
    coverage = {"scored_videos": len(scored), "total_videos": len(clips)}
    return scores | coverage if len(scored) < len(clips) else scores


def scorer_config(
    scorer: str | Mapping[str, Any] | None, sacrebleu: bool, tokenize: str | None
) -> PartConfig:
    section = {"type": scorer} if isinstance(scorer, str) else dict(scorer or {})
    name = section.setdefault("type", "sacrebleu" if sacrebleu else "coco")
    if sacrebleu and name != "sacrebleu":
        raise LfanError(f"--sacrebleu and --scorer {name} each choose a scorer. Give one.")
    if name not in SCORERS:
        raise LfanError(
            f"There is no scorer {name!r}, only {some_of(list(SCORERS))}. Load your own with --plugin FILE."
        )
    shape = SCORERS[name].Config
    if tokenize and "tokenize" not in shape.model_fields:
        raise LfanError("--tokenize is an option of sacreBLEU. Add --sacrebleu.")
    return (
        shape.parse(section | {"tokenize": tokenize}, "--tokenize")
        if tokenize
        else shape.parse(section, "scorer")
    )


@dataclass(frozen=True)
class Reading:
    """How to read references and predictions, and pair them. `score` explains the fields."""

    lines: bool
    reference_lines: bool
    id_prefix: str
    id_map: str | Path | None
    caption_field: str | None
    encoding: str

    def references(self, source: Paths | Mapping[Any, Any]) -> list[Clip]:
        if isinstance(source, Mapping):
            return group_by_video(records_in_memory(source, "references"))
        try:
            paths = as_paths(source)
        except TypeError:
            raise LfanError(
                "The references must be files, or a dictionary from each id to its captions."
            ) from None
        return group_by_video(record for path in paths for record in self._reference_records(path))

    def predictions(self, source: Predictions, clips: list[Clip]) -> dict[str, str]:
        if not isinstance(source, str | Path | Mapping) and not hasattr(source, "__fspath__"):
            raise LfanError("The predictions must be a file, or a dictionary from each id to its caption.")
        other_names = read_id_map(Path(self.id_map), self.encoding) if self.id_map else {}
        if self.lines or self.reference_lines:
            if isinstance(source, Mapping):
                raise LfanError(
                    "`lines` and `reference_lines` are for a file of predictions, not a dictionary."
                )
            return by_line(Path(source), self.encoding, clips)
        if isinstance(source, Mapping):
            origin, records = "The dictionary of predictions", records_in_memory(source, "predictions")
        else:
            origin, records = str(source), read_records(Path(source), self.encoding, PREDICTION_FIELDS)
        return by_id(origin, records, clips, self.id_prefix, other_names)

    def _reference_records(self, path: Path) -> list[Record]:
        if self.reference_lines:
            return numbered_records(path, self.encoding)
        return read_records(path, self.encoding, self.caption_field)
