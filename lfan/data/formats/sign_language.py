"""The label files that are particular to sign language corpora."""

from pathlib import Path

from lfan.data.formats.rows import Fields, Rows
from lfan.io.pickles import read_plain_pickle
from lfan.runtime.errors import LfanError

GFSLT_SUFFIXES = (".train", ".dev", ".test")
CSL_DAILY_COLUMNS = {"name", "gloss", "char", "word"}


def gfslt_rows(path: Path) -> Rows:
    labels = read_plain_pickle(path, gzipped=True)
    if not isinstance(labels, dict) or not all(isinstance(label, dict) for label in labels.values()):
        raise LfanError(f"{path} must map each clip's name to its labels, as GFSLT-VLP's label files do.")
    for name, label in labels.items():
        yield repr(name), {"path": name, "text": label.get("text"), "gloss": label.get("gloss")}


def csl_daily_row(row: Fields) -> Fields:
    """In `video_map.txt`, the sentence is the `char` column, with a space after each character."""
    return {"caption": "".join(row["char"].split()), **row}
