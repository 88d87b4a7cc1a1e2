"""Listings of shots, and listings that have been through a spreadsheet."""

import csv
import io
import re
from dataclasses import replace

import pytest

import lfan
from lfan.inference.library.listing import Listing
from lfan.inference.library.reading import is_library
from lfan.inference.library.spreadsheet import Spreadsheet, columns_of

SHOTS = [
    {
        "start": 0.0,
        "end": 1.234,
        "caption": "a man sings",
        "confidence": 0.12345,
        "keywords": ["man", "song"],
    },
    {"start": 1.234, "end": 12.5, "caption": '=1+1; "é", 一', "confidence": 0.5, "keywords": ["-1"]},
    {"start": 12.5, "end": 1200.0, "caption": "'@home", "confidence": None, "keywords": []},
]
NUMBERS = ("start", "end", "confidence")


class Library:
    """Files that stand for videos, and a job that gives each of them SHOTS."""

    def __init__(self, folder, name):
        self.out, self.aside = folder / name, folder / f"{name}.corrections"
        self.videos = {name: folder / f"{name}.mp4" for name in ("007", "=b")}
        for name, video in self.videos.items():
            video.write_text(name)
        self.rerun()

    def rerun(self):
        """The ids that it had to do."""
        sheet = Spreadsheet([*columns_of(shots=True), "model_caption", "record"])
        listing = Listing(self.out, "1234e5678901", sheet if self.out.suffix == ".csv" else None)
        for name, video in (due := listing.resume(self.videos)).items():
            listing.add(listing.place(name, video), *(it | {"blank": False, "still": True} for it in SHOTS))
        return list(due)

    def rows(self):
        return sorted(lfan.read_library(self.out), key=lambda row: (row.video_id, row.start))

    def cells(self, separator=","):
        with self.out.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file, delimiter=separator))

    def save(self, rows, number=str, text=str, **dialect):
        writer = csv.DictWriter(file := io.StringIO(), list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(row | {key: number(row[key]) for key in NUMBERS if row.get(key)} for row in rows)
        self.out.write_bytes(text(file.getvalue()).encode())


@pytest.fixture
def sheet(tmp_path):
    return Library(tmp_path, "shots.csv")


@pytest.fixture(params=["shots.csv", "shots.jsonl"])
def library(tmp_path, request):
    return Library(tmp_path, request.param)


def test_rows_come_back_as_they_were_made(library):
    assert [(row.video_id, row.path) for row in library.rows()[::3]] == list(library.videos.items())
    for row, shot in zip(library.rows(), SHOTS * 2, strict=True):
        assert {key: getattr(row, key) for key in shot} == shot | {"keywords": tuple(shot["keywords"])}
        assert (row.corrected, row.blank, row.still, len(row.fingerprint)) == (False, False, True, 64)
    before = library.out.read_bytes()
    assert (library.rerun(), library.out.read_bytes(), is_library(library.out)) == ([], before, True)


def test_no_cell_is_a_formula(sheet):
    assert not [cell for row in sheet.cells() for cell in row.values() if cell.startswith(tuple("=+-@"))]


SAVED = {
    "semicolons and decimal commas": {
        "delimiter": ";",
        "number": lambda it: f"{float(it):g}".replace(".", ","),
    },
    "tabs and bare line feeds": {"delimiter": "\t", "lineterminator": "\n"},
    "one decimal": {"number": lambda it: f"{float(it):.1f}"},
    "exponents": {"number": lambda it: f"{float(it):.3E}"},
    "points taken for thousands": {"number": lambda it: str(int(it.replace(".", "")))},
    "thousands marked": {"number": lambda it: f"{float(it):,.2f}"},
    "thousands marked by points": {
        "number": lambda it: f"{float(it):_.2f}".replace(".", ",").replace("_", ".")
    },
    "a byte order mark and empty rows": {"text": lambda it: "\ufeff" + it.replace("\r\n", "\r\n,,,\r\n\r\n")},
    "no last line end": {"text": str.rstrip, "quoting": csv.QUOTE_ALL},
    "a title": {"text": lambda it: f"Our archive,,\r\n{it}"},
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_spreadsheets_way_of_saving_changes_only_what_the_user_did(sheet, saved):
    expected, cells = sheet.rows(), sheet.cells()
    expected[1] = replace(expected[1], caption="mine; or yours", corrected=True, edited=True)
    cells[1]["caption"] = "mine;\xa0or\nyours "
    sheet.save([row | {"video_id": "7"} for row in reversed(cells)], **SAVED[saved])
    assert (sheet.rows(), is_library(sheet.out)) == (expected, True)
    sheet.videos["new"] = sheet.out.with_name("new.mp4")
    sheet.videos["new"].write_text("new")
    assert (sheet.rerun(), sheet.rows()[:6], len(sheet.rows())) == (["new"], expected, 9)
    assert ("Our archive" in sheet.out.read_text()) == (saved == "a title")
    # Only a video with a correction has something to set aside.
    for video in sheet.videos.values():
        video.write_text(f"another {video}")
    sheet.rerun()
    assert len(sheet.aside.read_text().splitlines()) == 1


def test_the_users_columns_separator_times_and_deletions_stay(sheet):
    cells = [{"Checked by": "", "": "", **row} for row in sheet.cells()]
    cells[0] |= {"Checked by": "-me", "": "aside", "end": "0:12,5", "keywords": "tenor;song", "still": "no"}
    sheet.save([cells[0], *cells[2:]], delimiter=";")
    assert sheet.rerun() == []
    first, *others = sheet.cells(";")
    assert (list(first.values())[:2], first["end"], len(others)) == (["-me", "aside"], "12,500", 4)
    row = sheet.rows()[0]
    assert (row.end, row.keywords, row.still, row.corrected) == (12.5, ("tenor", "song"), False, False)


def test_replace_all_is_a_correction(library):
    library.out.write_bytes(library.out.read_bytes().replace(b"a man", b"a tenor"))
    assert [row.corrected for row in library.rows()] == [True, False, False] * 2


def test_corrected_shots_follow_their_video_and_return_with_it(library):
    library.out.write_bytes(library.out.read_bytes().replace(b"home", b"mine", 1))
    video = library.videos["a"] = library.videos.pop("007").rename(library.out.with_name("a.mp4"))

    def after_rerun():
        return library.rerun(), [row.corrected for row in library.rows() if row.path == video]

    assert after_rerun() == ([], [False, False, True])
    video.write_text("changed")
    assert after_rerun() == (["a"], [False, False, False])
    video.write_text("007")
    assert after_rerun() == ([], [False, False, True])


def test_a_video_whose_last_shot_is_torn_anywhere_is_made_again(library):
    whole, expected = library.out.read_bytes(), library.rows()
    last = whole.rstrip().rindex(b"\n") + 1
    for cut in [*range(last + 1, len(whole), 7), *range(len(whole) - 8, len(whole))]:
        library.out.write_bytes(whole[:cut])
        library.rerun()
        assert library.rows() == expected


def test_two_commands_that_did_one_video_leave_its_shots_once(library):
    expected, content = library.rows(), library.out.read_bytes()
    library.out.write_bytes(content + b"".join(content.splitlines(keepends=True)[-3:]))
    assert (library.rerun(), library.rows()) == ([], expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start": "12. Mai"}, "Line 2 of .*'12. Mai' is not a time"),
        ({"record": ""}, "Line 2 of .*copy a whole row"),
        ({"record": '[3, "a"]'}, "format 3. Upgrade"),
    ],
)
def test_a_cell_that_cannot_be_read_is_named_and_the_file_kept(sheet, change, message):
    first, *others = sheet.cells()
    sheet.save([first | change, *others])
    before = sheet.out.read_bytes()
    with pytest.raises(lfan.LfanError, match=message):
        sheet.rerun()
    assert sheet.out.read_bytes() == before


@pytest.mark.parametrize("content", [b"path,caption\na.mp4,mine\n", b'"notes', "é".encode("utf-16")])
def test_another_file_is_not_taken_for_a_listing(sheet, content):
    sheet.out.write_bytes(content)
    with pytest.raises(lfan.LfanError, match=r"lacks the columns|UTF-8"):
        sheet.rerun()
    assert (sheet.out.read_bytes(), is_library(sheet.out)) == (content, False)


def test_a_shot_that_ends_before_it_starts_is_refused(library):
    library.out.write_text(re.sub(r"12\.50*", "1", library.out.read_text(), count=1))
    with pytest.raises(lfan.LfanError, match=r"from 1\.234 to 1\.0 s"):
        library.rows()
