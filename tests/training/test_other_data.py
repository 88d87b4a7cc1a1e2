"""A score is of the videos that the user named: no other data set's, and none that was trained on."""

import json
import shutil

import h5py
import pytest
import timm
import torch
from gensim.test.utils import datapath

import lfan
from lfan.data.drawn import DrawnConfig, draw_dataset
from lfan.data.leaks import Identity, find_leaks
from lfan.runtime.errors import LfanError
from tests.builders import TINY_RECIPE, write_yaml


def write_set(folder, sources, splits=None):
    """Copies of `sources` numbered from 0, as unrelated data sets often are. Returns the overrides."""
    folder.mkdir()
    rows = []
    for number, source in enumerate(sources):
        shutil.copy(source, folder / f"{number}.mp4")
        caption = f"{folder.name} shows {source.stem} thing{number % 3}"
        rows.append({"video_id": str(number), "caption": caption, "split": splits and splits[number]})
    (folder / "captions.json").write_text(json.dumps(rows))
    return [f"data.annotations={folder / 'captions.json'}", f"data.videos={folder}"]


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.fixture(scope="module")
def clips(drawn):
    return sorted(drawn.glob("*.mp4"))


@pytest.fixture
def train(experiment, tmp_path):
    def run(*overrides, out="run"):
        return lfan.train(experiment, ["training.epochs=1", *overrides], out=tmp_path / out, meteor=False)

    return run


@pytest.mark.parametrize("count", [6, 10, 14], ids=["fewer", "the same ids", "more"])
def test_a_new_set_with_the_runs_ids_is_scored_whole_and_the_run_stays(train, clips, tmp_path, count):
    # Enough to tell clips apart. Far more makes all regions alike, and leaves their matching to rounding.
    briskly = "training.lr=0.03", "training.epochs=10", "model.inputs.normalize=scale"
    first = train(*write_set(tmp_path / "old", clips[:10]), "data.store=null", *briskly)
    before, new = files_of(first.run), write_set(tmp_path / "new", clips[10:][:count])
    result = lfan.evaluate(first.run, overrides=new, meteor=False)
    captioner = lfan.Captioner.from_pretrained(first.run)
    assert result.captions == {str(n): captioner.caption(clip) for n, clip in enumerate(clips[10:][:count])}
    assert any(result.captions[str(n)] != captioner.caption(clips[n]) for n in range(6))
    assert "leaked_videos" not in result.scores
    assert files_of(first.run) == before
    assert lfan.evaluate(first.run, meteor=False) == first.test


def test_the_runs_lists_of_splits_do_not_cut_a_new_set(train, clips, tmp_path):
    lists = "data.splits={train: 0..5, validation: 6..7, test: 8..9}"
    first = train(*write_set(tmp_path / "old", clips[:10]), "data.store=null", lists)
    new = write_set(tmp_path / "new", clips[10:])
    assert len(lfan.evaluate(first.run, overrides=new, meteor=False).captions) == 20
    copy = shutil.copytree(tmp_path / "old", tmp_path / "copy")
    own = [f"data.annotations={copy / 'captions.json'}", f"data.videos={copy}"]
    assert lfan.evaluate(first.run, overrides=own, meteor=False) == first.test


def test_a_run_of_version_1_tells_a_new_set_though_its_store_has_other_streams(train, clips, tmp_path):
    store = tmp_path / "store"
    first = train(*write_set(tmp_path / "old", clips[:10]), f"data.store={store}")
    (first.run / "videos.json").unlink()
    (first.run / "model/trained_on.json").unlink()
    lfan.extract(clips[0], {"frames": 2, "streams": {"unrelated": "difference"}}, store)
    result = lfan.evaluate(first.run, overrides=write_set(tmp_path / "new", clips[10:20]), meteor=False)
    assert (len(result.captions), "leaked_videos" in result.scores) == (10, False)


def test_a_skipped_video_stays_skipped_without_the_videos(train, clips, tmp_path):
    store, splits = f"data.store={tmp_path / 'store'}", ["train"] * 4 + ["validation", "test"] * 3
    train(*write_set(tmp_path / "old", clips[:10]), store, out="old-run")
    new = write_set(tmp_path / "new", clips[10:20], splits)
    (tmp_path / "new/9.mp4").unlink()
    second = train(*new, store, "data.skip_missing=true")
    assert lfan.evaluate(second.run, overrides=["data.videos=null"], meteor=False) == second.test


def test_a_folder_that_is_filled_anew_does_not_lend_its_old_videos(train, clips, tmp_path):
    store = f"data.store={tmp_path / 'store'}"
    train(*write_set(tmp_path / "set", clips[:10]), store, out="old-run")
    shutil.rmtree(tmp_path / "set")
    new = write_set(tmp_path / "set", clips[10:20])
    (tmp_path / "set/9.mp4").unlink()
    with pytest.raises(LfanError, match=r"1 captioned videos are neither.*'9'"):
        train(*new, store)


def test_ready_made_features_leak_by_content_whatever_their_captions(train, tmp_path, caplog):
    with h5py.File(tmp_path / "features.h5", "w") as file:
        for number in range(6):
            file[str(number)] = torch.randn(3, 4).numpy()

    def data(name, splits):
        rows = [{"id": str(n), "caption": f"{name} {n}", "split": split} for n, split in enumerate(splits)]
        (tmp_path / name).write_text(json.dumps(rows))
        files = f"annotations: {tmp_path / name}, features: {{motion: {tmp_path / 'features.h5'}}}"
        return [f"data={{{files}, videos: null, store: null}}", "recipe=null", "model.encoder=mean_pool"]

    splits = ["train"] * 4 + ["validation", "test"]
    first, turned = train(*data("a.json", splits), out="first"), data("b.json", splits[::-1])
    assert lfan.evaluate(first.run, overrides=turned[:1], meteor=False).scores["leaked_videos"] == 1
    with pytest.raises(LfanError, match="2 held-out videos were trained on"):
        train(*turned, f"start_from={{run: {first.run}, parts: [encoder]}}")
    alone = shutil.copytree(first.run / "model", tmp_path / "alone")
    with pytest.raises(LfanError, match="2 held-out videos were trained on"):
        train(*turned, f"start_from={{run: {alone}, parts: [encoder]}}")
    (alone / "trained_on.json").unlink()  # as before format version 4
    train(*turned, f"start_from={{run: {alone}, parts: [encoder]}}")
    assert "leaks from its training can't be checked" in caplog.text


def test_an_id_of_two_files_in_a_store_is_not_guessed_at(train, clips, tmp_path):
    store = f"data.store={tmp_path / 'store'}"
    annotations, _ = write_set(tmp_path / "old", clips[:10])
    write_set(tmp_path / "new", clips[10:20])
    for folder in ("old", "new"):
        lfan.extract(tmp_path / folder, TINY_RECIPE, tmp_path / "store")
    with pytest.raises(LfanError, match=r"several files for '\d'.*data\.videos"):
        train(annotations, "data.videos=null", store)


def test_the_runs_own_data_keeps_its_splits_after_a_move(train, clips, tmp_path):
    first = train(*write_set(tmp_path / "old", clips[:10]), "data.store=null")
    moved = (tmp_path / "old").rename(tmp_path / "moved")
    (moved / "3.mp4").unlink()
    overrides = [f"data.annotations={moved / 'captions.json'}", f"data.videos={moved}"]
    assert lfan.evaluate(first.run, overrides=overrides, meteor=False) == first.test
    assert train(*overrides, "data.store=null").test == first.test


def test_a_missing_video_does_not_take_another_sets_features(train, clips, tmp_path):
    store = f"data.store={tmp_path / 'store'}"
    first = train(*write_set(tmp_path / "old", clips[:10]), store)
    other = write_set(tmp_path / "new", clips[10:20], ["train"] * 6 + ["validation", "test"] * 2)
    (tmp_path / "new/7.mp4").unlink()
    with pytest.raises(LfanError, match=r"1 captioned videos are neither.*'7'"):
        train(*other, store, out="other")
    with pytest.raises(LfanError, match=r"1 captioned videos are neither.*'7'"):
        lfan.evaluate(first.run, overrides=other, meteor=False)

    train(*other, store, "data.skip_missing=true", out="other")
    assert train(f"data.annotations={tmp_path / 'old/captions.json'}", "data.videos=null", store) == first


def test_one_file_under_two_names_is_refused_or_stated(train, clips, tmp_path):
    splits = ["train"] * 4 + ["validation"] * 2 + ["test"] * 2
    data = [*write_set(tmp_path / "set", [*clips[:7], clips[1]], splits), "data.store=null"]
    with pytest.raises(LfanError, match=r"'7 \(as 1\)'.*data\.allow_leaks"):
        train(*data)
    assert not (tmp_path / "run/features").exists()
    result = train(*data, "data.allow_leaks=true")
    assert (result.test.scores["leaked_videos"], "leaked_videos" in result.validation.scores) == (1, False)
    assert lfan.evaluate(result.run, meteor=False) == result.test


def test_a_start_that_trained_on_the_test_videos_is_refused_through_any_chain(train, clips, tmp_path):
    splits, own = ["train"] * 4 + ["validation", "test"], "data.store=null"
    first = train(*write_set(tmp_path / "a", clips[:6], splits), own, out="first")
    start = "start_from={{run: {}, parts: [encoder]}}"
    second = train(
        *write_set(tmp_path / "b", clips[6:12], splits[::-1]), own, start.format(first.run), out="second"
    )
    third = write_set(tmp_path / "c", [*clips[12:17], clips[2]], splits)
    with pytest.raises(LfanError, match=r"'5 \(as 2\)'.*second"):
        train(*third, own, start.format(second.run / "model"))


@pytest.mark.parametrize(
    ("held_out", "leaks"),
    [
        (Identity(names=["x"], content="aa@2.0-5.0", captions="new"), True),
        (Identity(names=["x"], content="aa@3.8-8.0", captions="new"), False),
        (Identity(names=["x"], content="bb@0.0-10.0", captions="new"), True),
        (Identity(names=["x"], content="bb@3.0-12.0", captions="new"), False),
        (Identity(names=["x"], content="aa", captions="new"), True),
        (Identity(names=["x", "7"], content="re-encoded", captions="same"), True),
        (Identity(names=["7"], content="unrelated", captions="new"), False),
        (Identity(names=["only a name"], content="unrelated", captions="new"), True),
    ],
)
def test_what_counts_as_the_same_video(held_out, leaks):
    trained_on = [
        Identity(names=["7"], content="aa@0.0-4.0", captions="same"),
        Identity(names=["only a name"]),
        *(Identity(names=[at], content=f"bb@{at}", captions="") for at in ("0.0-4.0", "3.0-6.0", "4.0-7.0")),
    ]
    assert bool(find_leaks([held_out], trained_on)) == leaks


def test_extractor_weights_replaced_at_their_path_are_noticed(train, clips, tmp_path):
    def save_weights():
        torch.save(timm.create_model("test_resnet").state_dict(), tmp_path / "weights.pt")

    save_weights()
    settings = (f"recipe.streams.appearance.weights={tmp_path / 'weights.pt'}", "data.store=null")
    run = train(*settings).run
    save_weights()
    with pytest.raises(LfanError, match="'appearance' extractor have changed"):
        lfan.Captioner.from_pretrained(run)
    shutil.copy(tmp_path / "weights.pt", tmp_path / "copy.pt")
    elsewhere = f"recipe.streams.appearance.weights={tmp_path / 'copy.pt'}"
    with pytest.raises(LfanError, match="'appearance' extractor have changed"):
        lfan.Captioner.from_pretrained(run, overrides=[elsewhere])
    lfan.Captioner.from_pretrained(run, overrides=[elsewhere, "weights_digests.appearance=null"])
    new = draw_dataset(DrawnConfig(train=1, validation=1, test=6), tmp_path / "new")
    with pytest.raises(LfanError, match="appearance holds features from other weights"):
        lfan.evaluate(run, overrides=[f"data.annotations={new}", f"data.videos={new.parent}"], meteor=False)
    with pytest.raises(LfanError, match="extracted with other weights"):
        train(settings[0], f"data.store={run / 'features'}", out="new run")
    shutil.rmtree(run / "features")
    with pytest.raises(LfanError, match="weights that extract"):
        train(*settings)


def test_a_sweep_notices_word_vectors_replaced_at_their_path(experiment, tmp_path):
    vectors = shutil.copy(datapath("test_glove.txt"), tmp_path / "vectors.txt")
    common = {"training.epochs": 1, "text.word_vectors": str(vectors), "model.decoder.embedding_width": 50}
    file = write_yaml(
        tmp_path / "sweep.yaml", {"base": str(experiment), "common": common, "variants": {"a": {}}}
    )
    assert not lfan.sweep(file, out=tmp_path / "out", meteor=False).failed
    vectors.write_bytes(vectors.read_bytes().replace(b"0.418", b"0.999"))
    (reason,) = lfan.sweep(file, out=tmp_path / "out", meteor=False).failed.values()
    assert "word vectors have changed" in reason
