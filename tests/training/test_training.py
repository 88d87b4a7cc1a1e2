import json
import shutil
from collections import Counter

import pytest
import torch
from filelock import FileLock
from gensim.test.utils import datapath
from safetensors.torch import load_file
from torch.utils.data import DataLoader

import lfan
from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.run_folder import Run
from lfan.features.store.folder import StoreReader
from lfan.kinds import Network
from lfan.metrics.coco import CocoScorer
from lfan.runtime.errors import LfanError
from tests.builders import load_network


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def train(experiment, run):
    return lambda *overrides: lfan.train(experiment, overrides, out=run, meteor=False)


@pytest.fixture
def edited(drawn, tmp_path):
    """An override that names a copy of the annotations, with each row passed through `change`."""

    def write(change=lambda row: row, extra=()):
        rows = [change(json.loads(line)) for line in (drawn / "captions.jsonl").read_text().splitlines()]
        (tmp_path / "edited.json").write_text(json.dumps([*rows, *extra]))
        return f"data.annotations={tmp_path / 'edited.json'}"

    return write


def history(run):
    return [
        (epoch["loss"], epoch["validation_score"]) for epoch in json.loads((run / "history.json").read_text())
    ]


def assert_same_training(run, other):
    assert history(run) == history(other)
    for read in (
        lambda at: Run(at).load_state()["weights"],
        lambda at: load_file(at / "model/weights.safetensors"),
    ):
        torch.testing.assert_close(read(run), read(other), rtol=0, atol=0)


def on_call(monkeypatch, owner, method, number, act):
    """Pass the result of the given call through `act`."""
    original, calls = getattr(owner, method), iter(range(1, 10_000))

    def patched(*arguments):
        result = original(*arguments)
        return act(result) if next(calls) == number else result

    monkeypatch.setattr(owner, method, patched)


def interrupt(_):
    raise KeyboardInterrupt


def test_the_loss_falls_and_the_best_validation_epoch_is_kept(trained):
    losses, ciders = zip(*history(trained.run), strict=True)
    assert list(losses) == sorted(losses, reverse=True)
    assert len(set(ciders)) > 1
    metrics = json.loads((trained.run / "metrics.json").read_text())
    scores = {"validation": trained.validation.scores, "test": trained.test.scores}
    assert metrics == scores | {"baselines": trained.baselines}
    assert metrics["validation"]["CIDEr"] == max(ciders)


def test_a_worse_later_epoch_does_not_replace_the_best(train, run, monkeypatch):
    on_call(monkeypatch, CocoScorer, "main_score", 1, lambda _: 1e9)
    train("training.patience=2", "model.encoder.latent_edges=gelu")  # its BatchNorm counts the steps
    assert len(history(run)) == 3
    kept = load_file(run / "model/weights.safetensors")
    batches_per_epoch = 8
    assert kept["encoder.branches.0.latent.edge_norm.num_batches_tracked"] == batches_per_epoch


@pytest.mark.parametrize(
    ("owner", "method", "call"),
    [
        (Network, "token_logits", 3),
        (Network, "token_logits", 20),
        *((Run, "save_state", n) for n in (1, 3, 4)),
    ],
)
def test_resumed_training_equals_uninterrupted_training(
    train, run, trained, monkeypatch, owner, method, call
):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        on_call(patch, owner, method, call, interrupt)
        train()
    assert train().test == trained.test
    assert_same_training(run, trained.run)


def test_a_finished_run_is_not_trained_again(train, run, trained, monkeypatch):
    shutil.copytree(trained.run, run)
    on_call(monkeypatch, Run, "save_state", 1, interrupt)
    assert train("training.workers=1", "training.cache_mib=1").test == trained.test


@pytest.mark.parametrize(("start_method", "workers"), [("fork", 2), ("spawn", 1)])
def test_loader_workers_change_nothing(train, run, trained, monkeypatch, start_method, workers):
    # Spawning imports torch anew in every epoch, so it serves only the first.
    methods = iter([start_method, "fork", "fork", "fork"])
    monkeypatch.setattr(
        "lfan.training.loading.DataLoader",
        lambda *data, **options: DataLoader(*data, **options, multiprocessing_context=next(methods)),
    )
    train(f"training.workers={workers}")
    assert_same_training(run, trained.run)


def test_test_captions_reach_neither_the_vocabulary_nor_the_checkpoint(train, run, trained, edited):
    train(edited(lambda row: row | {"captions": ["zebra crossing"]} if row["split"] == "test" else row))
    assert_same_training(run, trained.run)
    assert "zebra" not in Checkpoint.read(run).vocabulary.words


def test_training_on_a_device_gives_a_model_for_the_cpu(train, run, device):
    result = train(f"device={device}", "training.epochs=1")
    on_cpu = lfan.evaluate(run, overrides=["device=cpu"], meteor=False).captions
    assert len(on_cpu.items() - result.test.captions.items()) <= (
        device.type != "cpu"
    )  # rounding may tip one


def test_a_changed_config_or_changed_data_does_not_resume(train, run, trained, edited):
    shutil.copytree(trained.run, run)
    before = {path: path.read_bytes() for path in run.rglob("[!.]*") if path.is_file()}
    with pytest.raises(LfanError, match=r"training\.lr was 0\.02 and is now 0\.5"):
        train("training.lr=0.5")
    with pytest.raises(LfanError, match="captions or videos have changed"):
        train(edited(lambda row: row | {"captions": ["a new word"]}))
    assert {path: path.read_bytes() for path in before} == before


def test_a_run_records_the_precision_that_ran(train, run, monkeypatch):
    monkeypatch.setattr("lfan.runtime.devices.has_bfloat16", lambda _: False)
    train("training.epochs=1", "training.mixed_precision=true", "search.mixed_precision=true")
    recorded = Run(run).header()["precisions"]
    assert [recorded[stage] for stage in ("features.motion", "training", "search")] == [["float32"]] * 3


def test_a_mistake_before_the_first_epoch_can_be_corrected_in_place(train, run):
    with pytest.raises(LfanError, match=r"data\.videos.*LFAN_DATA"):
        train("data.videos=nowhere", "seed=5")
    train("training.epochs=1")
    assert len(history(run)) == 1


def test_another_folder_is_not_overwritten(train, run):
    run.mkdir()
    (run / "config.yaml").write_text("mine")
    with pytest.raises(LfanError, match="is not a run"):
        train()
    assert (run / "config.yaml").read_text() == "mine"


def test_a_second_command_on_one_run_is_refused(train, run):
    run.mkdir()
    with FileLock(run / ".lock"), pytest.raises(LfanError, match="Another command"):
        train()


def test_a_non_finite_loss_stops_training_and_keeps_the_checkpoint(train, run, monkeypatch):
    on_call(monkeypatch, Network, "token_logits", 10, lambda logits: logits * torch.nan)
    with pytest.raises(LfanError, match="loss is not finite at step 2 of epoch 2, on the videos 'train0"):
        train()
    assert all(weights.isfinite().all() for weights in load_network(run).parameters())


def test_weights_spoilt_by_an_epochs_last_gradient_are_not_saved(train, run, monkeypatch):
    def spoil_gradient(logits):
        logits.register_hook(lambda gradient: gradient * torch.nan)
        return logits

    on_call(monkeypatch, Network, "token_logits", 8, spoil_gradient)
    with pytest.raises(LfanError, match="weights are not finite at step 8 of epoch 1"):
        train()
    assert not Run(run).state.exists()


def test_a_cache_that_holds_every_video_reads_each_once_and_changes_nothing(train, run, trained, monkeypatch):
    reads, read = Counter(), StoreReader.read
    monkeypatch.setattr(StoreReader, "read", lambda self, name: reads.update([name]) or read(self, name))
    train("training.cache_mib=0")
    assert_same_training(run, trained.run)
    for_baselines = 1
    assert reads.pop("train0007") == 8 + for_baselines
    shutil.rmtree(run)
    train("training.epochs=2")
    assert reads["train0007"] == 1 + for_baselines


def test_missing_videos_are_refused_unless_skipping_is_asked_for(train, edited):
    annotations = edited(extra=[{"video_id": "lost", "split": "test", "caption": "a cat"}])
    with pytest.raises(LfanError, match=r"'lost'.*data\.skip_missing"):
        train(annotations)
    assert (
        train(annotations, "data.skip_missing=true", "training.epochs=1").test.scores["skipped_videos"] == 1
    )


def test_ids_of_another_scheme_get_samples_of_both_and_a_remedy(train, edited):
    annotations = edited(extra=[{"video_id": "0001", "split": "test", "caption": "a cat"}])
    with pytest.raises(LfanError, match=r"'0001'.*'test0000'.*data\.id_map"):
        train(annotations)


def test_a_complete_store_needs_no_videos(train, run, trained):
    train("data.videos=null")
    assert_same_training(run, trained.run)


def test_word_vectors_seed_the_embedding(train, run):
    vectors = f"text.word_vectors={datapath('test_glove.txt')}"
    train(vectors, "model.decoder.embedding_width=50", "training.epochs=1", "training.lr=1e-9")
    model = Checkpoint.read(run)
    the = model.weights["decoder.embedding.weight"][model.vocabulary.ids["the"]]
    assert the[:3].tolist() == pytest.approx([0.418, 0.24968, -0.41242])


def test_a_rerun_without_java_keeps_meteor(train, run, trained):
    shutil.copytree(trained.run, run)
    metrics = json.loads((run / "metrics.json").read_text())
    metrics["test"]["METEOR"] = 12.5
    (run / "metrics.json").write_text(json.dumps(metrics))
    train()
    assert json.loads((run / "metrics.json").read_text()) == metrics


def test_evaluation_keeps_to_the_split_that_the_run_drew(train, run, edited):
    result = train(edited(lambda row: row | {"split": None}), "training.epochs=1")
    assert lfan.evaluate(run, overrides=["data.split_seed=1"], meteor=False) == result.test


def test_evaluation_takes_a_new_set_whole_and_warns_of_training_videos(
    trained, drawn, tmp_path, caplog, edited
):
    (tmp_path / "new").mkdir()
    for name in "abc":
        shutil.copy(drawn / "test0000.mp4", tmp_path / f"new/{name}.mp4")
    (tmp_path / "new.txt").write_text("a a circle\nb a square\nc a triangle\n")
    new = [
        f"data.annotations={tmp_path / 'new.txt'}",
        f"data.videos={tmp_path / 'new'}",
        f"data.store={tmp_path / 's'}",
    ]
    assert list(lfan.evaluate(trained.run, overrides=new, meteor=False).captions) == ["a", "b", "c"]
    assert "no fair test" not in caplog.text
    lfan.evaluate(trained.run, overrides=[edited(lambda row: row | {"split": "test"})], meteor=False)
    assert "no fair test: 'train0000'" in caplog.text
