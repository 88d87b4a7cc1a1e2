import json
import os
import shutil
import tempfile

import pytest
from pycocoevalcap.meteor.meteor import Meteor

import lfan
from lfan.metrics import meteor as meteor_module
from lfan.metrics.meteor import java_available, meteor
from lfan.runtime.errors import LfanError

needs_java = pytest.mark.skipif(shutil.which("java") is None, reason="needs Java")


@pytest.fixture
def fake_java(tmp_path, monkeypatch):
    def install(script, interpreter="/bin/sh"):
        program = tmp_path / "java"
        program.write_text(f"#!{interpreter}\n{script}\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    return install


@needs_java
def test_awkward_text_locale_and_install_score_as_clean_ones_do_in_pycocoevalcap(tmp_path, monkeypatch):
    cases = [
        ("a man is riding a bike", ["a person rides a bicycle", "a man is cycling", "someone is outside"]),
        ("", ["a cat sleeps on the sofa", "a cat naps"]),
        ("nothing matches", ["two dogs play"]),
        ("größe 你好 café", ["grüße 再见 café", "die größe"]),
        ("add 1\xa01/2 cups of RICE", ["she adds 1 1/2 cups of rice", "add 1\xa01/2 cups"]),
        ("a girl sings", ["", "a girl sings"]),
        ("", ["the end"]),
    ]
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Dfile.encoding=UTF-8 -Duser.language=en -Duser.country=US")
    expected, _ = Meteor().compute_score(
        {index: group for index, (_, group) in enumerate(cases)},
        {index: [prediction] for index, (prediction, _) in enumerate(cases)},
    )

    # Turkish has a decimal comma, and its own lower case of "I".
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Dfile.encoding=US-ASCII -Duser.language=tr -Duser.country=TR")
    monkeypatch.setenv("LC_ALL", "C")
    predictions = [prediction.replace(" ", "|||", 1).replace(" ", "\r", 1) for prediction, _ in cases]
    references = [
        [line.replace(" ", "\n", 1).replace(" ", "\u2028|||", 1) for line in group] for _, group in cases
    ]

    install = tmp_path / "site packages"
    shutil.copytree(meteor_module.files("pycocoevalcap") / "meteor", install / "meteor")
    monkeypatch.setattr(meteor_module, "files", lambda package: install)
    for path in install.rglob("*"):
        path.chmod(0o555)
    times = {path: path.stat().st_mtime_ns for path in install.rglob("*")}  # root can write all the same

    assert 0 < expected < 1
    assert meteor(predictions, references) == pytest.approx(expected, abs=1e-12)
    assert {path: path.stat().st_mtime_ns for path in install.rglob("*")} == times


@pytest.mark.parametrize(("predictions", "references"), [([], []), (["a"], [[]]), (["a", "b"], [["a"]])])
def test_every_prediction_needs_a_reference(predictions, references):
    with pytest.raises(LfanError, match="at least one reference"):
        meteor(predictions, references)


def test_missing_java(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert not java_available()
    with pytest.raises(LfanError, match="Install a Java runtime"):
        meteor(["a"], [["a"]])


def test_a_tiny_score_is_read_among_warnings(fake_java):
    fake_java("echo '[warning] 1.0'; echo 'Final score:            2.5E-4'")
    assert java_available()
    assert meteor(["a"], [["a"]]) == 0.00025


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo 'Could not reserve the heap'; exit 1", "status 1.*Could not reserve the heap"),
        (r"printf 'OutOfMemoryError \377\n\tat a\n\tat b\n' >&2; exit 1", "OutOfMemoryError"),
        ("kill -9 $$", "status -9"),
        ("exit 0", "no METEOR score"),
    ],
)
def test_dying_java(fake_java, script, message):
    fake_java(script)
    with pytest.raises(LfanError, match=message):
        meteor(["a"], [["a"]])


def test_java_that_cannot_start(fake_java, tmp_path, monkeypatch):
    fake_java("", interpreter=tmp_path / "absent")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(LfanError, match="could not be started"):
        meteor(["a"], [["a"]])


def test_a_temporary_folder_that_cannot_be_written(fake_java, tmp_path, monkeypatch):
    fake_java("")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(LfanError, match="TMPDIR"):
        meteor(["a"], [["a"]])


def test_the_checkpoint_is_saved_before_java_runs_and_the_other_scores_after(fake_java, experiment, tmp_path):
    fake_java(f"cp -r '{tmp_path}/run/model' '{tmp_path}/seen'; kill -9 $$")
    lfan.train(experiment, ["training.epochs=1"], out=tmp_path / "run")
    assert lfan.inspect(tmp_path / "seen")["parameters"] > 0
    scores = json.loads((tmp_path / "run/metrics.json").read_text())["test"]
    assert [name for name, value in scores.items() if value is None] == ["METEOR"]


def test_hanging_java_is_stopped(fake_java, tmp_path, monkeypatch):
    fake_java(f"echo $$ > '{tmp_path}/pid'; exec sleep 60")
    monkeypatch.setattr(meteor_module, "_START_SECONDS", 1.0)
    with pytest.raises(LfanError, match="was stopped"):
        meteor(["a"], [["a"]])
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)
