import json
import zipfile
from contextlib import nullcontext
from dataclasses import replace

import pytest

from lfan.runtime.errors import LfanError
from lfan.sweeps.files import Header, ListedRun, claim_table, read_header, read_table, write_table
from lfan.sweeps.table import Gain, Row, Spread, Table
from tests.formats.test_release_models import ARCHIVE

FIGURES = {"CIDEr": Spread(41.26, 1 / 3), "METEOR": Spread(20.0, 0.0)}
TABLE = Table(
    [
        Row("=a, 'b'\n语", 2, 2, FIGURES, 2_500_000, 1.5, Gain(1.0, -0.5, 2.5)),
        Row("'quoted", 1, 2, {"CIDEr": Spread(0.0, None)}, 7, 0.0),
        Row("failed", 0, 2, {}),
    ],
    baseline="'quoted",
    metric="CIDEr",
)
FILES = pytest.mark.parametrize(("version", "file"), [(1, "table.csv"), (2, "table.json")])


def header_of(table, version):
    runs = [ListedRun(variant=row.variant, seed=seed, run="") for row in table.rows for seed in (0, 1)]
    return Header(format_version=version, baseline=table.baseline, runs=runs)


@FILES
def test_one_file_gives_the_whole_table_back(tmp_path, version, file):
    write_table(tmp_path, TABLE)
    for other in set(tmp_path.glob("table.*")) - {tmp_path / file}:
        other.unlink()
    assert read_table(tmp_path, header_of(TABLE, version)) == TABLE


def test_the_table_of_a_released_sweep_is_read_whole(tmp_path):
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(tmp_path, ["sweep/sweep.json", "sweep/table.csv", "sweep/table.md"])
    table = read_table(sweep := tmp_path / "sweep", read_header(sweep))
    assert table.markdown() == (sweep / "table.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("archive", ["0.1.0.zip", "v2.zip"])
@pytest.mark.parametrize("edited", [None, "md", "csv", "tex"])
def test_a_released_sweeps_tables_are_lfans_until_they_are_edited(tmp_path, archive, edited):
    with zipfile.ZipFile(ARCHIVE.with_name(archive)) as files:
        files.extractall(tmp_path, [it for it in files.namelist() if it.startswith(("sweep/t", "sweep/sw"))])
    if edited:
        with (tmp_path / f"sweep/table.{edited}").open("a") as file:
            file.write("my note\n")
    with pytest.raises(LfanError, match="was not written by lfan") if edited else nullcontext():
        claim_table(tmp_path / "sweep")
        write_table(tmp_path / "sweep", TABLE)


def test_the_json_has_the_documented_keys(tmp_path):
    write_table(tmp_path, TABLE)
    assert json.loads((tmp_path / "table.json").read_text(encoding="utf-8"))["rows"][1] == {
        "variant": "'quoted",
        "finished": 1,
        "planned": 2,
        "figures": {"CIDEr": [0.0, None]},
        "difference": None,
        "parameters": 7,
        "minutes": 0.0,
        "flops": None,
        "milliseconds": None,
    }


@FILES
@pytest.mark.parametrize("fault", ["missing", "cut short", "other variants"])
def test_a_table_that_is_not_the_sweeps_is_refused(tmp_path, version, file, fault):
    write_table(tmp_path, replace(TABLE, rows=TABLE.rows[::-1]) if fault == "other variants" else TABLE)
    if fault == "missing":
        (tmp_path / file).unlink()
    if fault == "cut short":
        (tmp_path / file).write_bytes((tmp_path / file).read_bytes()[:100])
    with pytest.raises(LfanError, match=r"The table of .*lfan sweep` again"):
        read_table(tmp_path, header_of(TABLE, version))
