"""Concept models and their adaptation, on a CLIP with random weights."""

import csv
import json
import shutil

import pytest
import torch
from torch.nn import functional as F

import lfan
from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.run_folder import Run
from lfan.data.batches import stack_videos, to_device
from lfan.data.config import DataConfig
from lfan.data.splits import read_splits
from lfan.inference.teacher import label, teacher_of
from lfan.kinds.concepts.alignment import align
from lfan.runtime.errors import LfanError
from lfan.training.experiment import Experiment
from tests.builders import TINY_EXPERIMENT, dataset_of, load_network, tiny_model_config

QUICK = ["training.epochs=2", "training.folds=2", "device=cpu"]


@pytest.fixture(scope="module")
def conceptual(drawn, tiny_clip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("concepts")
    model = tiny_model_config({"type": "mean_pool", "trend": True}, {"type": "transformer", "width": 32})
    settings = TINY_EXPERIMENT | {
        "data": {"annotations": str(drawn / "captions.jsonl"), "videos": str(drawn)},
        "recipe": {"frames": 2, "streams": {"clip": {"type": "transformers", "model": tiny_clip}}},
        "caption_corpus": {"cache": str(folder / "keys"), "text_only": True},
        "model": model | {"concepts": {"stream": "clip", "prompt": "{}", "count": 6}},
        "training": TINY_EXPERIMENT["training"] | {"epochs": 12, "lr": 0.01},
        "search": {"beam": 3, "max_tokens": 8, "consensus": "retrieved"},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lfan.kinds.concepts.detector.STEPS", 100)
        return lfan.train(settings, out=folder / "run", meteor=False).run


@pytest.fixture
def table(drawn_rows, tmp_path):
    """Writes the drawn captions, changed, as a user's spreadsheet without splits."""

    def write(change):
        rows = [(row["video_id"], change(text)) for row in drawn_rows for text in row["captions"]]
        with (tmp_path / "captions.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("video", "caption"), *rows])
        return tmp_path / "captions.csv"

    return write


@pytest.fixture
def start(conceptual, tmp_path):
    return as_a_strangers(conceptual, tmp_path / "start")


def as_a_strangers(run, folder):
    """The run's model, as if it had learnt from other clips than these."""
    shutil.copytree(run / "model", folder)
    (folder / "trained_on.json").write_text("[]")
    return folder


def streams_of(run, split):
    corpus = dataset_of(run, split)
    clips = corpus.splits[split]
    videos = stack_videos([corpus.reader.read(clip.store_id) for clip in clips])
    return to_device(videos, torch.device("cpu")), [clip.video_id for clip in clips]


def test_likeness_to_entries_is_the_cosine_with_their_summed_keys(conceptual):
    index, (streams, _) = load_network(conceptual).concepts.index, streams_of(conceptual, "test")
    keys = torch.stack(
        [
            sum(
                share * index.tables.rarities[word] * index.tables.words[word]
                for word, share in zip(*row, strict=True)
            )
            for row in zip(index.entry_words.tolist(), index.entry_shares, strict=True)
        ]
    )
    keys = F.normalize((keys - keys.mean(dim=0)) @ index.key_map)
    expected = F.normalize(index.query(streams["clip"]) @ index.query_map) @ keys.T
    torch.testing.assert_close(index(streams["clip"]).texts, expected, atol=1e-4, rtol=1e-4)


def test_a_training_clip_finds_neither_its_own_captions_nor_its_own_picture(conceptual):
    index, (streams, ids) = load_network(conceptual).concepts.index, streams_of(conceptual, "train")
    assert index(streams["clip"]).pictures.diagonal().min() > 0.99
    likeness = index(streams["clip"], ids)
    for cosines in (likeness.texts, likeness.pictures):
        assert torch.equal(cosines.isneginf(), torch.eye(len(ids), dtype=torch.bool))


def test_alignment_closes_a_gap_on_pairs_that_it_never_saw():
    texts = F.normalize(torch.randn(700, 16))
    pictures = F.normalize(texts + texts @ torch.randn(16, 16) / 2)
    of_pictures, of_texts = align(pictures[:600], texts[:600])

    def found(seen, said):
        return ((F.normalize(seen) @ F.normalize(said).T).argmax(dim=1) == torch.arange(100)).sum()

    assert (
        found(pictures[600:], texts[600:])
        < 50
        < 90
        < found(pictures[600:] @ of_pictures, texts[600:] @ of_texts)
    )


def test_captioning_gives_what_evaluation_gave_and_a_confidence(conceptual, drawn):
    expected = Run(conceptual).captions("test")
    results = list(
        lfan.Captioner.from_pretrained(conceptual).caption_many(drawn / f"{it}.mp4" for it in expected)
    )
    assert [each.caption for each in results] == list(expected.values())
    assert all(0 < each.confidence <= 1 for each in results)


def test_adapting_with_no_training_keeps_every_old_weight(start, drawn, table, tmp_path):
    changes = [*QUICK, "training.lr=1e-30", "training.frozen=[encoder, retrieved, decoder.embedding]"]
    run = lfan.finetune(
        drawn,
        table(lambda it: f"{it} today"),
        model=start,
        out=tmp_path / "r",
        overrides=changes,
        meteor=False,
    ).run
    old, new = Checkpoint.read(start), Checkpoint.read(run)
    assert new.vocabulary.tokens == [*old.vocabulary.tokens, "today"]
    assert len(new.corpus.entries) == len(old.corpus.entries) + 27
    for name, tensor in old.weights_below("decoder.").items():
        torch.testing.assert_close(new.weights[f"decoder.{name}"][: len(tensor)], tensor)


def test_captions_longer_than_the_start_could_write_get_more_positions(start, drawn, table, tmp_path):
    captions, quick = table(lambda it: it + " on and" * 35), ["training.epochs=1", "training.folds=null"]
    run = lfan.finetune(drawn, captions, model=start, out=tmp_path / "run", overrides=quick, meteor=False).run
    description = Checkpoint.read(run).description
    assert description.model.decoder.max_positions > description.search.max_tokens > 70


def test_a_house_term_takes_over_the_word_that_it_replaces(start, drawn, table, tmp_path):
    captions = table(lambda it: it.replace("circle", "puck").capitalize() + ".")
    result = lfan.finetune(drawn, captions, model=start, out=tmp_path / "run", overrides=QUICK, meteor=False)
    assert Experiment.of_run(Run(result.run)).start_from.rename["circle"] == "puck"
    assert (
        Checkpoint.read(result.run).vocabulary.ids["puck"] == Checkpoint.read(start).vocabulary.ids["circle"]
    )
    assert all(text[0].isupper() and text.endswith(".") for text in result.test.captions.values())


def test_a_finetuned_run_is_an_ordinary_one_and_resumes(cli, start, drawn, table, tmp_path, monkeypatch):
    command = ["finetune", drawn, "--captions", table(str), "--model", start, "--no-meteor", *QUICK]
    whole = cli(*command, "--out", tmp_path / "whole")
    assert whole.code == 0 and whole.out.splitlines()[-1].startswith("On 27 clips held out in turn")
    metrics = json.loads((tmp_path / "whole/metrics.json").read_text())
    assert list(metrics["baselines"]) == ["constant", "nearest", "start"]
    assert lfan.evaluate(tmp_path / "whole", meteor=False).scores == metrics["test"]
    assert lfan.evaluate(tmp_path / "whole", "validation", meteor=False).scores["leaked_videos"] == 3
    assert lfan.report(tmp_path / "whole", pictures=1).exists()

    tried, real = [], lfan.training.folds._try

    def interrupted(*arguments):
        tried.append(arguments)
        if len(tried) == 2:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr("lfan.training.folds._try", interrupted)
    assert cli(*command, "--out", tmp_path / "cut").code != 0
    assert cli(*command, "--out", tmp_path / "cut").code == 0 and len(tried) == 3
    lfan.train(tmp_path / "whole/config.yaml", out=tmp_path / "again", meteor=False)
    for other in ("cut", "again"):
        assert json.loads((tmp_path / other / "metrics.json").read_text()) == metrics


def test_each_pooled_clip_is_held_out_once_and_then_is_no_entry(conceptual):
    corpus = dataset_of(conceptual, "train", "validation", "test")
    corpus.entries.extend(corpus.splits["train"])
    held_out = []
    for fold in corpus.folds(3):
        ids = {clip.video_id for clip in fold.splits["validation"]}
        assert not ids & {clip.video_id for clip in [*fold.splits["train"], *fold.entries]}
        held_out += ids
    assert sorted(held_out) == sorted(clip.video_id for clip in corpus.pooled())


def test_a_teacher_writes_a_file_that_keeps_its_corrections(cli, trained, start, drawn, tmp_path):
    file = tmp_path / f"{drawn.name}-by-{trained.run.name}.csv"
    file.write_text('video,caption,labelled_by\ntest0000.mp4,"my own, corrected",me\n')
    done = cli(
        "finetune",
        drawn,
        "--teacher",
        trained.run,
        "--model",
        start,
        "--out",
        tmp_path / "run",
        "--no-meteor",
        *QUICK,
    )
    assert done.code == 0 and "Agreement with the teacher" in done.out
    rows = {row["video"]: row for row in csv.DictReader(file.read_text().splitlines())}
    assert len(rows) == 30 and rows["test0000.mp4"]["caption"] == "my own, corrected"
    assert rows["test0001.mp4"] == {
        "video": "test0001.mp4",
        "caption": trained.test.captions["test0001"],
        "labelled_by": f"model {trained.run}",
    }
    assert Run(tmp_path / "run").header()["teacher"] == str(trained.run)


def test_a_teacher_never_writes_into_a_users_own_file(trained, start, drawn, table, tmp_path):
    before = (file := table(str)).read_bytes()
    with pytest.raises(LfanError, match="not written by a teacher"):
        lfan.finetune(drawn, file, teacher=str(trained.run), model=start, out=tmp_path / "run")
    assert file.read_bytes() == before


def test_a_model_without_concepts_is_fine_tuned_too(trained, drawn, table, tmp_path):
    start = as_a_strangers(trained.run, tmp_path / "start")
    changes = [*QUICK, "training.epochs=16", "training.lr=0.02"]
    result = lfan.finetune(
        drawn,
        table(lambda _: "Größe: 红色!"),
        model=start,
        out=tmp_path / "r",
        overrides=changes,
        meteor=False,
    )
    assert (
        Checkpoint.read(result.run).vocabulary.decode(
            Checkpoint.read(result.run).vocabulary.encode("Größe: 红色!", 9)
        )
        == "Größe: 红色!"
    )
    assert all(text.endswith("!") for text in result.test.captions.values())


def test_a_teachers_file_survives_a_german_spreadsheet_and_keeps_its_mark(trained, start, drawn, tmp_path):
    saved = f"video;caption;labelled_by\r\ntest0000.mp4;groß, rot;me\r\ntest0001.mp4;;model {trained.run}"
    (file := tmp_path / "labels.csv").write_bytes(saved.encode("cp1252"))
    label(drawn, file, str(trained.run), None, "cpu", "cp1252")
    assert file.read_bytes().startswith(saved.encode("cp1252"))
    assert len(file.read_bytes().splitlines()) == 31
    changes = [*QUICK, "data.encoding=cp1252"]
    result = lfan.finetune(drawn, file, model=start, out=tmp_path / "run", overrides=changes, meteor=False)
    assert result.teacher == str(trained.run)
    assert "test0001" not in {name for ids in Run(result.run).membership().values() for name in ids}


def test_folds_refuse_a_start_that_has_learnt_their_clips(conceptual, drawn, tmp_path):
    with pytest.raises(LfanError, match="has already learnt 'train0000'"):
        lfan.finetune(drawn, drawn / "captions.jsonl", model=conceptual, out=tmp_path / "run")


def test_a_lone_model_knows_its_training_clips_under_other_captions(conceptual, drawn, table, tmp_path):
    alone = shutil.copytree(conceptual / "model", tmp_path / "alone")
    result = lfan.evaluate(alone, videos=drawn, captions=table(lambda it: f"{it} now"), meteor=False)
    assert result.scores["leaked_videos"] == len(Run(conceptual).membership()["train"])


def test_a_missing_split_is_drawn_from_the_training_clips(tmp_path):
    rows = [f"clip{number},a cat,{'train' if number < 20 else 'test'}" for number in range(23)]
    (tmp_path / "a.csv").write_text("\n".join(["video,caption,split", *rows]))
    splits = read_splits(DataConfig(annotations="a.csv", videos=".", draw_missing_splits=True), tmp_path)
    assert [len(clips) for clips in splits.values()] == [18, 2, 3]
    assert [clip.video_id for clip in splits["test"]] == ["clip20", "clip21", "clip22"]


@pytest.mark.parametrize(
    ("saved", "teacher"),
    [
        ('"video","caption","labelled_by"\n"a.mp4","A cat.","model org/big"\n', "org/big"),
        ("labelled_by\tvideo\tcaption\nme\ta.mp4\tA cat.\nmodel org/big\tb.mp4\tA dog.\n", "org/big"),
        ("video,caption\na.mp4,model walks down the runway\n", None),
        ("a.mp4,model walks down the runway\nb.mp4,a cat sits on a mat\n", None),
    ],
)
def test_the_teachers_mark_outlasts_a_spreadsheets_saving(saved, teacher, tmp_path):
    (file := tmp_path / "captions.csv").write_text(saved)
    assert teacher_of(file, "utf-8") == teacher
