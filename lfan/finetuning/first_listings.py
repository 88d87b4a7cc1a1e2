"""Finding the corrections in a library file of format 1, whose rows don't record what the model wrote."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from lfan.inference.captioner import Captioner
from lfan.inference.in_torch import TorchCaptioner
from lfan.inference.library.reading import LibraryRow
from lfan.inference.library.rows import Row, parse_row
from lfan.inference.results import CaptionResult
from lfan.kinds.corpus import WHOLE_CAPTION
from lfan.runtime.errors import LfanError, some_of
from lfan.runtime.progress import track
from lfan.text.vocabulary import Vocabulary

log = logging.getLogger(__name__)


def corrected_paths(
    file: Path,
    rows: Sequence[LibraryRow],
    locate: Callable[[LibraryRow], Path | None],
    load: Callable[[], Captioner],
) -> set[Path]:
    """Of those rows. A row lists what the model wrote among its alternatives, or is captioned again."""
    parsed = filter(None, map(parse_row, file.read_bytes().splitlines()))
    older = {Path(row["path"]): row for row in parsed if row["checksum"] is None and not row.get("blank")}
    corrected, unproven = set(), {}
    for row in (row for row in rows if row.path in older):
        match older[row.path]:
            case {"alternatives": [{"caption": str(written)}, *_]}:
                corrected |= {row.path} if written.split() != row.caption.split() else set()
            case _ if video := locate(row):
                unproven[row] = video
    if not unproven:
        return corrected

    captioner, doubtful = load(), []
    if not all(_is_by(captioner, older[row.path]) for row in unproven):
        raise LfanError(
            f"{file} is of an earlier release, so only the model that wrote it can tell which rows are "
            "corrected. Name that with --model. A file made with --start or --end can't be used."
        )
    assert isinstance(captioner, TorchCaptioner), "no other wrote such a file"
    results = captioner.caption_many(unproven.values())
    for row, now in zip(track(unproven, "Looking for corrections"), results, strict=True):
        if _is_a_persons(row, now, captioner._network.vocabulary):
            corrected.add(row.path)
        elif row.caption.strip() != now.caption:
            doubtful.append(row.video_id)
    if doubtful:
        log.warning(
            "%s is of an earlier release, and these captions may be yours or the model's, so they are left "
            "out: %s. If one is yours, delete its row, run `lfan caption` again, and correct the new row.",
            file,
            some_of(doubtful, len(doubtful)),
        )
    return corrected


def _is_by(captioner: Captioner, row: Row) -> bool:
    settings = captioner._identity(), None, None, None, "segments" in row  # as format 1 digests them
    return bool(hashlib.sha256(repr(settings).encode()).hexdigest()[:12] == row["settings"])


def _is_a_persons(row: LibraryRow, now: CaptionResult, vocabulary: Vocabulary) -> bool:
    """Another caption than today's is no proof, since a model's choice differs between processors.

    The model must be unable to write this one, or the row's confidence must belong to today's.
    """
    caption = row.caption.strip()
    is_writable = vocabulary.decode(vocabulary.encode(caption, WHOLE_CAPTION)) == caption
    is_repeated = row.confidence is not None and row.confidence == now.confidence
    return (is_repeated or not is_writable) and caption not in [each.caption for each in now.alternatives]
