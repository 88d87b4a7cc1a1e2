import json
import re
import shutil

import pytest
from huggingface_hub import ModelCard
from safetensors.numpy import load

import lfan
from tests.formats.archives import unpack


def test_push_then_load_gives_the_same_captions(cli, hub, jolted, drawn):
    assert cli("push", jolted, "team/shapes").out.endswith("/team/shapes\n")
    assert hub["team/shapes"]["private"]
    command = ("caption", *sorted(drawn.glob("test*.mp4")), "--alternatives", 2, "--model")
    local = cli(*command, jolted).out
    assert len(local.splitlines()) == 10
    for name in ("team/shapes", "team/shapes@main"):
        fetched = cli(*command, name)
        assert fetched.out == local, fetched.err


def test_the_card_has_data_recipe_and_scores_and_no_file_has_a_local_path(hub, trained, tmp_path_factory):
    lfan.push(trained.run, "team/shapes", ["search.beam=7"], public=True)
    files = hub["team/shapes"]["files"]
    assert not hub["team/shapes"]["private"]
    assert set(files) == {
        "README.md",
        "model.json",
        "vocabulary.json",
        "weights.safetensors",
        "rarity.safetensors",
    }
    assert json.loads(files["model.json"])["search"]["beam"] == 7
    card = ModelCard(files["README.md"].decode())
    assert card.data.library_name == "lfan"
    assert "the videos and captions that it was given: unknown" in card.text
    for fact in ("captions.jsonl", "train: 20", "test_resnet", f"| {trained.test.scores['CIDEr']:.1f} |"):
        assert fact in card.text
    assert not any(tmp_path_factory.getbasetemp().name.encode() in content for content in files.values())


def test_nothing_goes_to_a_public_repository_unasked(cli, hub, trained):
    hub["team/open"] = {"private": False, "files": {}}
    refused = cli("push", trained.run, "team/open")
    assert (refused.code, "is public" in refused.err, hub["team/open"]["files"]) == (1, True, {})
    assert cli("push", trained.run, "team/open", "--public").code == 0
    assert "model.json" in hub["team/open"]["files"]


def test_ids_and_phrases_go_only_when_asked_for_and_all_that_goes_is_listed(cli, hub, trained):
    def push(*flags):
        said, files = cli("push", trained.run, "team/shapes", *flags).err, hub["team/shapes"]["files"]
        assert {*re.findall(r"^  (\S+):", said, flags=re.M)} == files.keys()
        return len(load(files["rarity.safetensors"])["hashes"]) > 0, b"train0000" in b"".join(files.values())

    assert push() == (False, False)
    assert push("--with-training-data") == (True, True)
    assert push() == (False, False)


def test_a_model_that_holds_its_clips_is_refused_until_they_may_go(cli, hub, tmp_path, monkeypatch):
    unpack("v3.zip", tmp_path, monkeypatch)
    command = ("push", "tuned", "team/shapes", "recipe.streams.clip.model=someone/clip")
    refused = cli(*command)
    assert (refused.code, "embeddings of the training clips" in refused.err, hub) == (1, True, {})
    assert cli(*command, "--with-training-data").code == 0
    assert "corpus.json" in hub["team/shapes"]["files"]


def test_corrections_go_only_when_asked_for_and_are_listed(cli, hub, trained, drawn, tmp_path):
    video, library, model = drawn / "test0000.mp4", tmp_path / "library.jsonl", tmp_path / "tuned"
    lfan.caption_library(lfan.Captioner.from_pretrained(trained.run), [video], library)
    library.write_text(json.dumps(json.loads(library.read_text()) | {"caption": "Aunt Edna."}) + "\n")
    assert cli("finetune", drawn, "--captions", library, "--model", trained.run, "--out", model).code == 0
    refused = cli("push", model, "team/shapes")
    assert (refused.code, "corrected captions, word for word" in refused.err, hub) == (1, True, {})

    said, files = cli("push", model, "team/shapes", "--with-training-data").err, hub["team/shapes"]["files"]
    assert {*re.findall(r"^  (\S+):", said, flags=re.M)} == files.keys()
    assert [name for name, content in files.items() if b"Edna" in content] == ["corrections.json"]
    assert tmp_path.name.encode() not in b"".join(files.values())
    assert lfan.Captioner.from_pretrained("team/shapes").caption(video) == "Aunt Edna."
    lfan.push(trained.run, "team/shapes")
    assert not [name for name in files if name.startswith("corrections")]


def test_the_card_has_no_folder_that_a_plug_ins_settings_name(hub, trained, tmp_path):
    config = shutil.copytree(trained.run, tmp_path / "run") / "config.yaml"
    config.write_text(
        config.read_text().replace("objectives:\n", "objectives:\n  own: {files: [/private/a.csv]}\n")
    )
    lfan.push(tmp_path / "run", "team/shapes")
    card = hub["team/shapes"]["files"]["README.md"]
    assert b"a.csv" in card and b"/private" not in card


def test_a_local_decoder_is_refused_like_local_weights(hub, trained, tmp_path):
    description = shutil.copytree(trained.run, tmp_path / "run") / "model/model.json"
    values = json.loads(description.read_text())
    values["model"]["decoder"] = {"type": "pretrained", "model": str(tmp_path / "my-language-model")}
    description.write_text(json.dumps(values))
    with pytest.raises(lfan.LfanError, match=r"--set model\.decoder\.model="):
        lfan.push(tmp_path / "run", "team/shapes")
    assert hub == {}


def test_local_weights_are_refused_until_their_address_is_given(hub, trained, tmp_path):
    run = shutil.copytree(trained.run, tmp_path / "run")
    description = run / "model/model.json"
    description.write_text(description.read_text().replace('"random"', json.dumps(str(tmp_path / "w.pt")), 1))
    with pytest.raises(lfan.LfanError, match=r"--set recipe\.streams\.appearance\.weights="):
        lfan.push(run, "team/shapes")
    assert hub == {}
    lfan.push(run, "team/shapes", ["recipe.streams.appearance.weights=random"])
    assert b"w.pt" not in b"".join(hub["team/shapes"]["files"].values())


def test_mistakes_give_one_message(cli, hub, trained, monkeypatch):
    hub["team/other"] = {"files": {"config.json": b"{}"}}
    monkeypatch.setenv("HF_TOKEN", "wrong")
    for arguments, message in {
        ("push", trained.run, "team/shapes"): "hf auth login",
        ("push", trained.run, "shapes"): "OWNER/NAME",
        ("push", trained.run / "predictions", "team/shapes"): "holds no trained model",
        ("caption", "a.mp4", "--model", "team/absent"): "not a folder here, and cannot be fetched",
        ("caption", "a.mp4", "--model", "team/other"): "not an lfan model",
    }.items():
        result = cli(*arguments)
        assert (result.code, result.err.count("Error:")) == (1, 1)
        assert message in result.err


def test_a_folder_wins_over_a_hub_id_of_the_same_name(hub, trained, drawn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(trained.run / "model", "runs/shapes")
    captioner = lfan.Captioner.from_pretrained("runs/shapes")
    assert captioner.caption(drawn / "test0000.mp4") == trained.test.captions["test0000"]
