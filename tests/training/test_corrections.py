"""Fine-tuning on a library file that a person has corrected."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

import lfan
from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.run_folder import Run
from lfan.inference.library.reading import read_library
from lfan.runtime.errors import LfanError
from tests.builders import write_video
from tests.formats.archives import unpack
from tests.inference.scenes import GREEN, RED, scene

# Beyond the model's words, its style and its longest caption.
WORDS = 'Zoë\'s "Puck" (№ 7) glides east, past the 红色 gate; ' + "and on " * 9 + "it goes."
FIRST_FORMAT = ("video_id", "path", "caption", "confidence", "stamp", "settings")


@pytest.fixture(autouse=True)
def _library(jolted, drawn, tmp_path, monkeypatch):
    """Six `videos`, and a model, `start`, that has learnt none of them."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(jolted / "model", "start")
    Path("start/trained_on.json").write_text("[]")
    Path("videos").mkdir()
    for number, name in enumerate("abcdef"):
        shutil.copy(drawn / f"train000{number}.mp4", f"videos/{name}.mp4")


def listed(model, file, **options):
    lfan.caption_library(lfan.Captioner.from_pretrained(model), "videos", file, **options)
    return said_in(file)


def said_in(file):
    return {(row.video_id, row.start): row.caption for row in read_library(file)}


def edit(file, change):
    """`change` alters each row in place."""
    lines, is_table = Path(file).read_text(encoding="utf-8-sig").splitlines(), file.endswith(".csv")
    rows = list(csv.DictReader(lines) if is_table else map(json.loads, lines))
    for row in rows:
        change(row)
    with Path(file).open("w", encoding="utf-8", newline="") as out:
        if is_table:
            csv.writer(out, delimiter=";").writerows([rows[0], *(row.values() for row in rows)])
        else:
            out.writelines(json.dumps(row) + "\n" for row in rows)


def correct(file, **captions):
    edit(file, lambda row: row.update(caption=captions.get(row["video_id"], row["caption"])))


def finetune(file, out, model="start", *overrides):
    return lfan.finetune("videos", file, out=out, model=model, overrides=overrides, meteor=False)


def kept_by(model):
    return list(Checkpoint.read(Path(model)).corrections.captions.values())


@pytest.mark.parametrize("file", ["library.jsonl", "library.csv"])
def test_corrections_come_back_word_for_word_and_nothing_else_changes(file):
    before = listed("start", file)
    correct(file, a=WORDS, c="Another.", d="")
    for _ in range(2):  # the same command again finds its work done
        finetune(file, "tuned")
    assert kept_by("tuned") == [WORDS, "Another."]
    assert listed("tuned", "again.jsonl") == before | {("a", None): WORDS, ("c", None): "Another."}
    assert lfan.inspect("tuned")["corrections"] == 2
    Path("all.json").write_text(json.dumps({name: ["a shape"] for name in "abcdef"}))
    scores = lfan.evaluate("tuned", videos="videos", captions="all.json", meteor=False).scores
    assert scores["leaked_videos"] == 2


def test_the_command_prints_no_scores_where_nothing_was_tested(cli):
    listed("start", "library.csv")
    correct("library.csv", a=WORDS)
    done = cli("finetune", "videos", "--captions", "library.csv", "--model", "start", "--out", "tuned")
    assert done.out.startswith("Caption with it: lfan caption VIDEO --model tuned\n")


def test_a_corrected_shot_leaves_the_other_shots_and_the_whole_video_alone():
    shutil.rmtree("videos")
    write_video(Path("videos/film.mp4"), [*scene(RED, 30), *scene(GREEN, 30)])
    before = listed("start", "shots.csv", shots=True)
    _, second = before
    edit("shots.csv", lambda row: float(row["start"]) and row.update(caption=WORDS))
    finetune("shots.csv", "tuned")
    assert listed("tuned", "again.csv", shots=True) == before | {second: WORDS}
    assert lfan.Captioner.from_pretrained("tuned").caption("videos/film.mp4") != WORDS


def pan(figure=None):
    """A camera's sweep over smooth hills of colour, and perhaps a small dark figure."""
    ground = Image.fromarray(np.random.default_rng(0).integers(0, 256, (4, 12, 3), np.uint8))
    ground = ground.resize((400, 96), Image.Resampling.BICUBIC)
    if figure:
        ImageDraw.Draw(ground).rectangle(figure, "black")
    return [np.asarray(ground)[:, left : left + 128] for left in range(0, 240, 2)]


def test_copies_get_the_correction_and_other_footage_of_the_same_place_does_not():
    frames = pan()
    write_video(Path("videos/a.mp4"), frames, fps=25)
    listed("start", "library.jsonl")
    correct("library.jsonl", a=WORDS)
    captioner = lfan.Captioner.from_pretrained(finetune("library.jsonl", "tuned").run)
    clips = {
        "re-encoded": (frames, "libvpx-vp9"),
        "resized": ([np.asarray(Image.fromarray(it).resize((96, 72))) for it in frames], "libx264"),
        "trimmed": (frames[7:-3], "libx264"),
        "half": (frames[:60], "libx264"),
        "backwards": (frames[::-1], "libx264"),
        "with a figure": (pan((180, 40, 186, 56)), "libx264"),
    }
    said = {name: captioner.caption(write_video(Path("copy.mp4"), *it, fps=25)) for name, it in clips.items()}
    assert [name for name in said if said[name] == WORDS] == ["re-encoded", "resized", "trimmed"]


def test_a_title_card_is_no_copy_of_one_with_other_words():
    for name, text in [("a", "Anna Berg"), ("b", "Anne Borg")]:
        ImageDraw.Draw(card := Image.new("RGB", (160, 96))).text((50, 40), text)
        write_video(Path(f"videos/{name}.mp4"), [np.asarray(card)] * 10)
    before = listed("start", "library.jsonl")
    correct("library.jsonl", a=WORDS)
    finetune("library.jsonl", "tuned")
    assert listed("tuned", "again.jsonl") == before | {("a", None): WORDS}


def test_a_second_round_keeps_earlier_corrections_and_replaces_those_made_again():
    listed("start", "first.jsonl")
    correct("first.jsonl", a=WORDS, b="A private name.")
    finetune("first.jsonl", "one")
    before = listed("one", "second.jsonl")
    correct("second.jsonl", b="Somebody.", c="A third.")
    with pytest.raises(LfanError, match="holds something else"):
        finetune("second.jsonl", "one", "one")
    finetune("second.jsonl", "two", "one")
    assert kept_by("two") == [WORDS, "Somebody.", "A third."]
    assert listed("two", "third.jsonl") == before | {("b", None): "Somebody.", ("c", None): "A third."}
    with pytest.raises(LfanError, match="another model"):  # its rows would keep the old captions
        listed("two", "second.jsonl")


def test_enough_corrections_are_all_trained_on_and_no_machine_caption_is(monkeypatch):
    listed("start", "library.jsonl")
    correct("library.jsonl", a=WORDS)
    finetune("library.jsonl", "one")
    monkeypatch.setattr("lfan.finetuning.pipeline.FEWEST_CORRECTIONS", 4)
    new = {name: f"The {name}{name} puck." for name in "bcde"}
    correct("library.jsonl", **new)
    for _ in range(2):
        result = finetune("library.jsonl", "two", "one", "training.epochs=1", "training.folds=2")
        assert kept_by("two") == [WORDS, *new.values()]
    run = Run(result.run)
    assert {it.video_id: it.captions[0] for clips in run.manifest().splits.values() for it in clips} == new
    assert {"bb", "cc", "dd", "ee"} <= {*Checkpoint.read(run.path).vocabulary.words}
    # The model has learnt its test clips, so only the folds can score them.
    assert result.test.captions and result.test.captions.items() <= run.choice().captions.items()
    assert lfan.evaluate(run.path, meteor=False).scores["leaked_videos"] == len(result.test.captions)
    said = listed("two", "again.jsonl")
    assert [said[name, None] for name in "abcde"] == [WORDS, *new.values()]
    correct("library.jsonl", f="One more.")
    with pytest.raises(LfanError, match="not started with these corrections"):
        finetune("library.jsonl", "two", "one", "training.epochs=1", "training.folds=2")


def test_training_on_ordinary_captions_keeps_the_starts_corrections():
    listed("start", "library.jsonl")
    correct("library.jsonl", a=WORDS)
    finetune("library.jsonl", "one")
    Path("own.json").write_text(json.dumps({name: ["a puck"] for name in "bcdef"}))
    finetune("own.json", "two", "one", "training.epochs=1", "training.folds=null")
    assert lfan.Captioner.from_pretrained("two").caption("videos/a.mp4") == WORDS


def test_mistakes_are_named_and_nothing_is_written():
    def refused(message, file="library.csv", *overrides):
        with pytest.raises(LfanError, match=message):
            finetune(file, "tuned", "start", *overrides)
        assert not Path("tuned").exists()

    shutil.copy("videos/a.mp4", "videos/twin.mp4")
    listed("start", "library.csv")
    refused("None of the 7 captions")
    Path("wide.csv").write_text(Path("library.csv").read_text(encoding="utf-8-sig"), encoding="utf-16")
    refused("Save it as UTF-8", "wide.csv")
    refused("CSV UTF-8", "wide.csv", "data.encoding=utf-16")
    correct("library.csv", a="One.", b="Two.", twin="Three.")
    refused("'a' and 'twin' are the same footage")
    shutil.copy("videos/c.mp4", "videos/twin.mp4")
    refused("as they were captioned: 'twin'")
    finetune("library.csv", "tuned", "start", "data.skip_missing=true")
    assert kept_by("tuned") == ["One.", "Two."]


def test_a_library_is_matched_to_videos_that_have_moved():
    listed("start", "library.jsonl")
    correct("library.jsonl", a=WORDS)
    lfan.finetune(Path("videos").rename("moved"), "library.jsonl", out="tuned", model="start")
    assert kept_by("tuned") == [WORDS]


def test_in_the_first_format_only_what_the_model_cannot_have_written_is_a_correction(trained, caplog):
    listed("start", "library.jsonl")
    runner_up = lfan.Captioner.from_pretrained("start").alternatives("videos/b.mp4")[1].caption
    edit("library.jsonl", lambda row: [row.pop(key) for key in [*row] if key not in FIRST_FORMAT])
    correct("library.jsonl", a=WORDS, b=runner_up)
    with pytest.raises(LfanError, match="only the model that wrote it"):
        finetune("library.jsonl", "tuned", trained.run)
    finetune("library.jsonl", "tuned")
    assert kept_by("tuned") == [WORDS]
    assert "left out: 'b'." in caplog.text


@pytest.mark.parametrize("version", [1, 2])
def test_the_frozen_library_files_give_their_one_correction(version, tmp_path, monkeypatch):
    for archive in ("v3.zip", f"library-{version}.zip"):
        unpack(archive, tmp_path / "frozen", monkeypatch)
    os.utime("videos/a.mp4")
    finetune("captions.jsonl", "corrected")
    assert kept_by("corrected") == ["my correction"]
    assert lfan.Captioner.from_pretrained("corrected").caption("videos/a.mp4") == "my correction"
