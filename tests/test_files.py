"""Reading YAML and JSON, and writing files."""

import errno
import os
import random
from pathlib import Path

import pytest
import yaml

from lfan import load_plugin
from lfan.config.loading import MAX_BASES, load_yaml
from lfan.config.plain_yaml import dump_yaml, parse_yaml
from lfan.io.files import MAX_NESTING, exclusive, parse_json, read_json, read_text, write_json
from lfan.io.tensors import reading_tensors, write_tensors
from lfan.runtime.errors import LfanError
from lfan.training.experiment import Experiment
from tests.builders import TINY_EXPERIMENT, write_yaml
from tests.damage import SCALE, YAML_PIECES, damaged_copies, fuzz


@pytest.fixture
def file(tmp_path):
    return write_yaml(tmp_path / "experiment.yaml", TINY_EXPERIMENT)


def test_leading_zeros_and_dates_mean_what_was_typed(file):
    loaded = Experiment.load(file, ["seed=010", "data.videos=2024-01-01", "data.store=007"])
    assert (loaded.seed, loaded.data.videos, loaded.data.store) == (10, "2024-01-01", "007")


def test_yes_and_no_are_switches_only_where_a_key_is_one(file):
    typed = ["search.consensus=yes", "model.encoder.fusion=Off", "data.videos=no", "data.store=1e5"]
    loaded = Experiment.load(file, typed)
    assert (loaded.search.consensus, loaded.model.encoder.fusion) == (True, False)
    assert (loaded.data.videos, loaded.data.store) == ("no", "1e5")


@pytest.mark.parametrize("compact", [False, True])
def test_lfan_and_pyyaml_read_what_the_other_wrote(compact):
    chance, pieces = random.Random(0), [*"0189eExob._-+:=~yn #'\n/é", "no", "null", "2024-01-01", ": "]
    texts = ["".join(chance.choices(pieces, k=chance.randint(0, 4))) for _ in range(600)]
    values = {"z": [1e-5, 1e20, -0.5, 10, True, None, {}], "a": [*texts, "1e5", "089", "1.0e5", "-.5", "0o7"]}
    ours = dump_yaml(values, compact)
    theirs = yaml.safe_dump(values, allow_unicode=True, default_flow_style=None if compact else False)
    assert ours.startswith("z:")
    assert parse_yaml(theirs, "test") == parse_yaml(ours, "test") == yaml.safe_load(ours) == values


def test_a_merged_section_may_itself_override_a_merge():
    text = "deep: {a: &a {x: 1}, b: &b {<<: *a, x: 2}}\nc: {<<: *b}"
    assert parse_yaml(text, "test")["c"] == {"x": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('base: "C:\\0data"', "single quotes"),
        ("seed: !!python/name:os.system", "tag .* is not supported"),
        ("a: {<<: {x: 1}, y: 1, y: 2}", "'y' is set twice"),
        ("%YAML 1.3\n---\nseed: 1", "not valid YAML"),
        ("[a]: 1", "plain name"),
        ("seed:\xa01\ndevice: cpu", "(?s)at line 2.*no-break spaces"),
        ("recipe: experiment.yaml", "unknown key 'recipe'"),
    ],
)
def test_unusable_yaml_is_refused(file, text, message):
    file.write_text(text, encoding="utf-8")
    with pytest.raises(LfanError, match=message):
        Experiment.load(file)


@pytest.mark.parametrize("parse", [parse_json, parse_yaml])
def test_nesting_is_allowed_up_to_the_limit(parse):
    deepest = '{"a": [' * (MAX_NESTING // 2) + "1" + "]}" * (MAX_NESTING // 2)
    assert str(parse(deepest, "test")) == deepest.replace('"', "'")
    with pytest.raises(LfanError, match=f"limit of {MAX_NESTING} levels"):
        parse(f"[{deepest}]", "test")


def test_bases_are_allowed_up_to_the_limit(file):
    top = write_yaml(file.with_name("top.yaml"), {"base": ["empty.yaml"] * MAX_BASES})
    write_yaml(file.with_name("empty.yaml"), {})
    assert load_yaml(top) == {}
    with pytest.raises(LfanError, match=f"limit of {MAX_BASES} bases"):
        load_yaml(write_yaml(file, {"base": "top.yaml"}))


def test_fuzzed_experiments_give_a_config_or_a_message(file):
    fuzz(file, damaged_copies(file.read_bytes(), 200, YAML_PIECES), lambda: Experiment.load(file))


def test_any_key_may_be_overridden_with_anything(file):
    def keys(values, above=""):
        for name, value in values.items() if isinstance(values, dict) else ():
            yield from [above + name, *keys(value, f"{above}{name}.")]

    chance, known, accepted = random.Random(0), list(keys(Experiment.load(file).plain())), 0
    for _ in range(200 * SCALE):
        key = chance.choice(known) + chance.choice(["", "", "", ".type", "."])
        value = b"".join(chance.choices(YAML_PIECES, k=chance.choice([1, 1, 3]))).decode()
        try:
            accepted += bool(Experiment.load(file, [f"{key}={value}"]).plain())
        except LfanError as error:
            assert "override" in str(error) or key.startswith("recipe")
    assert accepted


def test_a_pipe_is_read_to_its_end(tmp_path):
    source, sink = os.pipe()
    os.write(sink, b"a caption")
    os.close(sink)
    assert read_text(tmp_path / f"/dev/fd/{source}") == "a caption"
    os.close(source)


def test_half_an_emoji_survives_being_written(tmp_path):
    write_json(tmp_path / "a.json", ["größe \ud83d"])
    assert read_json(tmp_path / "a.json") == ["größe \ud83d"]


def test_a_failed_write_names_the_file_and_leaves_nothing(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(LfanError, match=r"Cannot write .*taken: Is a directory"):
        write_json(tmp_path / "taken", [])
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_the_longest_name_can_be_written(tmp_path):
    write_json(path := tmp_path / ("猫" * 83 + ".json"), [1])
    assert read_json(path) == [1]


def failing(number):
    """A stand-in for a system call, since permissions don't hold for root and no test can fill a disk."""

    def call(*_, **__):
        raise OSError(number, os.strerror(number))

    return call


def test_a_folder_that_cannot_be_locked_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "open", failing(errno.ENOSPC))
    with pytest.raises(LfanError, match=r"Cannot write .*run: No space left"), exclusive(tmp_path / "run"):
        pass


@pytest.mark.parametrize("read", [read_text, load_plugin, lambda path: reading_tensors(path).__enter__()])
def test_a_file_that_may_not_be_read_is_named_and_not_called_damaged(read, tmp_path, monkeypatch):
    write_tensors(tmp_path / "private", {})
    monkeypatch.setattr(Path, "open", failing(errno.EACCES))
    with pytest.raises(LfanError, match=r"Cannot read .*private: Permission denied"):
        read(tmp_path / "private")
