"""Choosing a caption format, and adding one."""

import json
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest

import lfan
from lfan.config.plugins import LOCAL_PARTS
from lfan.data.config import DataConfig
from lfan.data.formats import FORMATS
from lfan.data.formats.records import read_annotations, read_records
from lfan.data.formats.text_layouts import read_bare_lines
from lfan.data.splits import read_clips, read_splits
from lfan.runtime.errors import LfanError

PAGE = (Path(__file__).parents[2] / "docs/own-data.md").read_text(encoding="utf-8")
NOTES = """
from lfan.parts import CaptionFormat, Record, TableFormat


class Notes(CaptionFormat):
    in_folders = True

    def owns(self, file):
        return file.suffix == ".note"

    def read(self, file):
        return [Record(file.path.stem, file.text)]


class Takes(TableFormat):
    columns = ("Take Name", "first_beat", "remarks")

    def convert(self, row):
        start = 2 * int(row["first_beat"])
        yield {"id": row["Take Name"], "start": start, "end": start + 2, "caption": row["remarks"]}


PARTS = {"notes": Notes, "takes": Takes}
"""


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "my_formats.py").write_text(NOTES)
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.note").write_text("a cat\r\nsits")
    (tmp_path / "notes/b.note").write_text("a dog runs")
    before = list(LOCAL_PARTS)
    yield tmp_path / "my_formats.py"
    LOCAL_PARTS[:] = before


def test_one_plugin_file_adds_a_format_to_the_commands_without_torch(plugin, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "lfan", *arguments, "--plugin", plugin, "--json"]
        done = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
        assert not re.search(r"\| +torch$", done.stderr, re.MULTILINE) and "lfan.cli" in done.stderr
        return json.loads(done.stdout)

    report = run("inspect", "notes")
    assert (report["format"], report["first_ids"]) == ("notes", ["a", "b"])
    (tmp_path / "said.json").write_text(json.dumps({"a": "a cat sits", "b": "no"}))
    assert run("score", "said.json", "--references", "notes", "--no-meteor")["ROUGE-L"] == pytest.approx(50)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "My takes\ntake_name;First Beat;Remarks\nx;3;a cat\n"),
        ("a.jsonl", '{"takeName": "x", "first_beat": 3, "remarks": "a cat"}'),
    ],
)
def test_a_table_format_is_found_in_any_kind_of_file(plugin, tmp_path, name, text):
    lfan.load_plugin(plugin)
    (tmp_path / name).write_text(text)
    assert lfan.inspect(tmp_path / name)["first_ids"] == ["x@6-8"]
    (tmp_path / name).write_text(text.replace("3", '"soon"'))
    with pytest.raises(LfanError, match=rf"{name}, line \d: .*'soon'"):
        lfan.inspect(tmp_path / name)


def test_a_plugins_captions_have_the_limit_too(plugin, tmp_path):
    lfan.load_plugin(plugin)
    (tmp_path / "notes/b.note").write_text("a" * 20_001)
    with pytest.raises(LfanError, match=r"b\.note.*'b' has 20,001 characters"):
        read_records(tmp_path / "notes")


def test_an_installed_package_adds_a_format(plugin, tmp_path, monkeypatch):
    (metadata := tmp_path / "my_formats-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: my-formats\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[lfan.formats]\ninstalled = my_formats:Notes\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert read_annotations(tmp_path / "notes/a.note").format == "installed"


def test_a_named_format_is_used_without_asking_the_others(tmp_path):
    (tmp_path / "a.txt").write_text("v1 2 3 dogs run\n")

    def read(**settings):
        (clip,) = read_clips(DataConfig(annotations="a.txt", **settings), tmp_path)
        return clip.video_id, *clip.captions

    assert read() == ("v1@2-3", "dogs run")
    assert read(format="lines") == ("v1", "2 3 dogs run")
    with pytest.raises(LfanError, match=r"no caption format 'line', only .*lines.*--plugin"):
        read(format="line")


def test_the_manual_lists_every_format_and_each_refuses_another_ones_file(tmp_path):
    (tmp_path / "a.json").write_text('[["a", 1]]')
    for name in FORMATS.built_in:
        assert f"`{name}`" in PAGE
        with pytest.raises(LfanError, match=r"a\.json"):
            read_records(tmp_path / "a.json", format=name)


@pytest.mark.parametrize(
    ("name", "extra", "module"), [("a.xlsx", "excel", "openpyxl"), ("a.parquet", "parquet", "pyarrow")]
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, extra, module):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).write_bytes(b"")
    with pytest.raises(LfanError, match=f"{name} needs the `{extra}` extra"):
        lfan.inspect(tmp_path / name)


def test_json_is_utf8_whatever_the_encoding_option_says(tmp_path):
    (tmp_path / "a.json").write_bytes('{"a": "Bär"}'.encode("cp1252"))
    with pytest.raises(LfanError, match="is not utf-8"):
        lfan.inspect(tmp_path / "a.json", encoding="cp1252")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sample: S1, prediction: rain\nsample: S2, prediction: no\n", "such as 'sample: S1,'"),
        ("v1 a cat\nv2 a dog\n", "such as 'v1'"),
        ("a cat\n" + "a" * 20_001, "'line 2' has 20,001 characters"),
    ],
    ids=["labels", "ids", "long"],
)
def test_bare_lines_must_be_captions_alone(tmp_path, text, message):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(LfanError, match=rf"a\.txt.*{message}"):
        read_bare_lines(tmp_path / "a.txt", "utf-8")


@pytest.fixture
def token_ids(tmp_path):
    """CARE's pickle of three videos, one in each split. The chosen one has a caption with a lost word."""

    def write(broken):
        info = {"split": {"train": [0], "validate": [1], "test": [2]}, "itow": {1: "<unk>", 6: "a", 7: "cat"}}
        captions = {f"video{n}": [[2, 6, 7, 3]] + [[2, 6, 1, 3]] * (n == broken) for n in range(3)}
        (tmp_path / "a.pkl").write_bytes(pickle.dumps({"info": info, "captions": captions}))
        return tmp_path / "a.pkl"

    return write


def test_a_caption_that_lost_a_word_is_not_trained_on(token_ids, tmp_path):
    path = token_ids(broken=0)
    assert read_splits(DataConfig(annotations=path.name), tmp_path)["train"][0].captions == ["a cat"]
    assert "1 captions have lost rare words" in lfan.inspect(path)["problems"][0]


def test_captions_that_lost_words_are_no_references(token_ids, tmp_path):
    path, message = token_ids(broken=2), r"a\.pkl has lost rare words.*'video2'.*original captions"
    with pytest.raises(LfanError, match=message):
        lfan.score({"video2": "a cat"}, path, meteor=False)
    with pytest.raises(LfanError, match=message):
        read_splits(DataConfig(annotations=path.name), tmp_path)
