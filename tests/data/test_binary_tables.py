import re
import zipfile
from datetime import datetime, time, timedelta

import openpyxl
import pyarrow.parquet
import pytest

import lfan
from lfan.data.clips import group_by_video
from lfan.data.formats import binary_tables
from lfan.data.formats.records import read_records
from lfan.runtime.errors import LfanError


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "a.xlsx")
    return folder / "a.xlsx"


def parquet(folder, rows):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), folder / "a.parquet")
    return folder / "a.parquet"


def read(path, **options):
    return [
        (clip.video_id, clip.split, *clip.captions) for clip in group_by_video(read_records(path, **options))
    ]


def test_a_sheets_typed_cells_become_ids_and_times(tmp_path):
    rows = [
        ["My captions"],
        [],
        ["Video ID", "Start", "End", "Caption"],
        ["007", 0, 1.5, "a cat"],
        [],
        [7.0, time(0, 1, 2), timedelta(hours=25), 42],
    ]
    path = workbook(tmp_path, notes=[["read me"]], captions=rows)
    assert read(path) == [("007@0-1.5", None, "a cat"), ("7@62-90000", None, "42")]


def test_several_sheets_must_be_splits(tmp_path):
    first, second = ([["id", "caption"], [name, "a cat"]] for name in "ab")
    assert read(workbook(tmp_path, Train=first, dev=second)) == [
        ("a", "train", "a cat"),
        ("b", "validation", "a cat"),
    ]
    with pytest.raises(LfanError, match="several sheets: 'new', 'old'"):
        read(workbook(tmp_path, new=first, old=second))


@pytest.mark.parametrize("cell", [datetime(2024, 3, 1), 1.2345678901234567e19, "#NAME?"])
def test_an_id_that_the_spreadsheet_converted_is_refused(tmp_path, cell):
    with pytest.raises(LfanError, match="row 2: a spreadsheet has destroyed"):
        read(workbook(tmp_path, a=[["id", "caption"], [cell, "a cat"]]))


@pytest.mark.parametrize(
    ("cell", "shown"),
    [("#N/A", "#N/A"), ("#DIV/0!", "#DIV/0!"), ("#WERT!", "#WERT!"), ("=B2", "#UNCALCULATED!")],
)
def test_a_failed_or_uncalculated_formula_is_no_caption(tmp_path, cell, shown):
    path = workbook(tmp_path, a=[["id", "caption", "length"], ["a", "#1 cat!", "=LEN(B2)"], ["b", cell]])
    assert read(path) == [("a", None, "#1 cat!")]
    report = lfan.inspect(path)
    assert shown in report["notes"][0] and "'b'" in report["problems"][0]


def test_a_formulas_saved_value_counts_and_an_unsaved_time_is_not_a_missing_one(tmp_path):
    path = workbook(tmp_path, a=[["id", "start", "end", "caption"], ["a", "=E1", "=E1", "=E2"]])
    with pytest.raises(LfanError, match="row 2: '#UNCALCULATED!' is not a time"):
        read(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            content = re.sub(rb"><f>E1</f><v ?(/>|></v>)", rb' t="str"><f>E1</f><v></v>', content)
            archive.writestr(
                name, re.sub(rb"><f>E2</f><v ?(/>|></v>)", rb' t="str"><f>E2</f><v>cat</v>', content)
            )
    assert read(path) == [("a", None, "cat")]


def test_an_escaped_line_break_is_a_space(tmp_path):
    path = workbook(tmp_path, a=[["id", "caption_x000D_"], ["hd_x1080_a", "a_x000D_\ncat_x000D_"]])
    assert read(path) == [("hd_x1080_a", None, "a cat")]


def test_parquet_gives_lists_nulls_and_the_paths_of_embedded_videos(tmp_path):
    rows = [
        {
            "video": {"bytes": b"\0", "path": "v/a.mp4"},
            "caption": ["a cat", "a pet"],
            "de": "Katze",
            "split": "val",
        },
        {"video": {"bytes": b"\0", "path": "v/b.mp4"}, "caption": None, "de": "Hund", "split": None},
    ]
    assert read(parquet(tmp_path, rows)) == [("a", "validation", "a cat", "a pet")]
    assert read(parquet(tmp_path, rows), caption_field="de") == [
        ("a", "validation", "Katze"),
        ("b", None, "Hund"),
    ]


def test_a_small_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(binary_tables, "MAX_TEXT_BYTES", 100_000)
    rows = [{"id": str(number), "caption": "a cat " * 100} for number in range(1000)]
    table = [["id", "caption"], *([row["id"], row["caption"] + row["id"]] for row in rows)]
    for path in (parquet(tmp_path, rows), workbook(tmp_path, a=table)):
        assert path.stat().st_size < 100_000
        with pytest.raises(LfanError, match="unpacks to more than the limit"):
            read(path)
