"""Pretrained decoders, on small language models with random weights, and on real ones."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers

import lfan
from lfan.checkpoint.model_folder import Checkpoint
from lfan.data.drawn.shapes import CHOICES
from lfan.data.plan import DataPlan
from lfan.decoding.search import SearchConfig, beam_search
from lfan.models.decoders import pretrained
from lfan.models.decoders.pretrained import OWN_TOKENS
from lfan.structures import Stream
from lfan.text.splitting import Splitter
from lfan.training.experiment import Experiment
from lfan.training.initial import random_model
from tests.builders import (
    END,
    OWN_ENCODERS,
    START,
    TINY_PARTS,
    map_streams,
    random_streams,
    require_hub_model,
    tiny_model,
)

WORDS = ["<s>", "</s>", "?", "a", "the", "is", "moves", "slides", "moving"]
WORDS += [word for options in CHOICES.values() for word in options]
IDS = {"vocab_size": len(WORDS), "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 2}
SIDES = {
    f"{side}_{key}": it
    for side in ("encoder", "decoder")
    for key, it in [("layers", 1), ("attention_heads", 2), ("ffn_dim", 16)]
}
SMALL = {
    "gpt2": {"n_embd": 16, "n_layer": 1, "n_head": 2},
    "llama": {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2},
    "t5": {
        "d_model": 16,
        "d_ff": 16,
        "d_kv": 8,
        "num_layers": 1,
        "num_heads": 2,
        "decoder_start_token_id": 0,
    },
    "mbart": SIDES | {"d_model": 16, "decoder_start_token_id": 0},
}
NARROW = SMALL["llama"]
UNUSABLE = {
    "mamba": (transformers.MambaForCausalLM, {"hidden_size": 16, "num_hidden_layers": 1}),
    "lfm2": (
        transformers.Lfm2ForCausalLM,
        NARROW | {"num_hidden_layers": 2, "num_key_value_heads": 2, "full_attn_idxs": [1]},
    ),
    "bert": (transformers.BertForMaskedLM, NARROW),
    "blip": (
        transformers.BlipForConditionalGeneration,
        {"text_config": NARROW | IDS, "vision_config": NARROW | {"image_size": 32}},
    ),
}
REAL = ["google/flan-t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root, tokenizer = (
        tmp_path_factory.mktemp("language"),
        Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "?")),
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    torch.manual_seed(0)
    for kind, sizes in SMALL.items():
        own_class(config := transformers.AutoConfig.for_model(kind, **IDS, **sizes)).from_config(
            config
        ).save_pretrained(root / kind)
        tokenizer.save(str(root / kind / "tokenizer.json"))
    return {kind: str(root / kind) for kind in SMALL}


@pytest.fixture(autouse=True)
def _a_part_of_tiny_models(monkeypatch):
    monkeypatch.setitem(TINY_PARTS, "pretrained", {})


def own_class(config):
    return (
        transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    )


def build(name, encoder="baseline", **settings):
    size = OWN_TOKENS + len(Splitter(tokens="pretrained", wordpiece_model=name).inventory())
    return tiny_model(
        {"type": encoder}, {"type": "pretrained", "model": name} | settings, vocabulary_size=size, jolt=0
    )


@pytest.mark.parametrize("kind", [*SMALL, *REAL])
@torch.no_grad()
def test_steps_give_the_logits_of_transformers_itself(kind, folders):
    if kind in REAL:
        require_hub_model(kind)
    name = folders.get(kind, kind)
    model, config = build(name), transformers.AutoConfig.from_pretrained(name)
    decoder, encoded = model.decoder, model.encode(random_streams(videos=1))
    theirs, prompt = own_class(config).from_pretrained(name, dtype="float32"), decoder.prompt(encoded)[0]
    ids = torch.tensor([[decoder.first, 9, 12, 5]])
    if config.is_encoder_decoder:
        expected = theirs(inputs_embeds=prompt, decoder_input_ids=ids).logits[0]
    else:
        expected = theirs(
            inputs_embeds=torch.cat([prompt, theirs.get_input_embeddings()(ids)], dim=1)
        ).logits[0, -4:]
    state = decoder.start(encoded, 1)
    for token, logits in zip([START, *(ids[0, 1:] + OWN_TOKENS).tolist()], expected, strict=True):
        ours, state, _ = decoder.step(state, torch.tensor([[token]]))
        ours[0, 0, OWN_TOKENS + decoder.ends[0]] = ours[0, 0, END]
        torch.testing.assert_close(ours[0, 0, OWN_TOKENS:], logits[: decoder.pieces], atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("kind", ["gpt2", "t5"])
@pytest.mark.parametrize("encoder", OWN_ENCODERS)
@torch.no_grad()
def test_a_beams_scores_are_those_of_teacher_forcing_whatever_the_padding(encoder, kind, folders):
    model, streams = build(folders[kind], encoder), random_streams()
    for weights in model.decoder.skips.parameters():
        weights.normal_(std=0.3)
    padded = {name: Stream(it.values, it.mask.clone(), it.boxes) for name, it in streams.items()}
    for stream in padded.values():
        stream.mask[0, 3:] = False
    tokens, scores = beam_search(model.decoder, model.encode(padded), SearchConfig(beam=3, max_tokens=4))
    for row, score in zip(tokens[0], scores[0], strict=True):
        logits = model(map_streams(streams, lambda it: it[:1, :3]), row[None, None])
        forced = logits.log_softmax(-1).gather(1, row[: len(logits), None]).sum()
        torch.testing.assert_close(forced, score, atol=2e-3, rtol=0)


@pytest.mark.parametrize(("kind", "tuning"), [("gpt2", "frozen"), ("t5", "lora"), ("llama", "whole")])
def test_a_run_saves_only_what_it_trained_and_captions_from_that(
    kind, tuning, folders, experiment, drawn, tmp_path
):
    decoder = json.dumps({"type": "pretrained", "model": folders[kind], "tuning": tuning})
    result = lfan.train(
        experiment, [f"model.decoder={decoder}", "training.epochs=2"], out=tmp_path, meteor=False
    )
    names = Checkpoint.read(tmp_path).weights_below("decoder.language.")
    assert {"lora" in name for name in names} == {"frozen": set(), "lora": {True}, "whole": {False}}[tuning]
    first, last = (epoch["loss"] for epoch in json.loads((tmp_path / "history.json").read_text()))
    assert last < first
    assert (
        lfan.Captioner.from_pretrained(tmp_path).caption(drawn / "test0000.mp4")
        == result.test.captions["test0000"]
    )


def test_a_saved_model_holds_its_tokenizer_to_the_revision_of_its_weights(experiment, tmp_path):
    require_hub_model(name := "google/flan-t5-small")
    settings = Experiment.load(experiment, ['model.decoder={"type": "pretrained", "tuning": "frozen"}'])
    plan = DataPlan(settings.data, settings.recipe, Path(), tmp_path)
    saved = random_model(settings, plan.extract("cpu")).checkpoint
    commit = Path(hf_hub_download(name, "config.json")).parent.name
    assert saved.description.model.decoder.revision == commit
    assert saved.vocabulary.splitter.wordpiece_model == f"{name}@{commit}"
    assert saved.vocabulary.decode(saved.vocabulary.encode("a red square", 8)) == "a red square"


def test_a_resumed_run_keeps_its_commit_when_a_newer_one_is_published(
    folders, experiment, tmp_path, monkeypatch
):
    load, published = pretrained._load, []
    monkeypatch.setattr(pretrained, "_load", lambda it: (load(it)[0], it.revision or published[-1], []))
    decoder = json.dumps({"type": "pretrained", "model": folders["gpt2"]})
    for epochs, commit in enumerate(["first", "second"], start=1):
        published.append(commit)
        overrides = [f"model.decoder={decoder}", f"training.epochs={epochs}", "training.schedule=halving"]
        lfan.train(experiment, overrides, out=tmp_path, meteor=False)
    assert Checkpoint.read(tmp_path).description.model.decoder.revision == "first"


def test_the_skip_brings_the_video_past_an_encoder_that_ignores_it(folders):
    model, previous = build(folders["t5"]), torch.full((3, 1, 1), START)
    for weights in model.decoder.adapters.parameters():
        weights.data.zero_()
    model.decoder.language.get_encoder().register_forward_hook(
        lambda _, __, read: type(read)(torch.ones_like(read.last_hidden_state))
    )
    encoded = model.encode(random_streams())
    assert model.decoder(encoded, previous).std(dim=0).max() < 1e-5
    for weights in model.decoder.skips.parameters():
        weights.data.normal_(std=0.3)
    assert model.decoder(encoded, previous).std(dim=0).max() > 1e-2


def test_a_model_that_was_saved_before_the_skip_existed_has_none(folders, experiment, drawn, tmp_path):
    decoder = json.dumps({"type": "pretrained", "model": folders["t5"], "skip": False})
    result = lfan.train(
        experiment, [f"model.decoder={decoder}", "training.epochs=1"], out=tmp_path, meteor=False
    )
    description = json.loads((file := tmp_path / "model/model.json").read_text())
    del description["model"]["decoder"]["skip"]
    file.write_text(json.dumps(description))
    caption = lfan.Captioner.from_pretrained(tmp_path).caption(drawn / "test0000.mp4")
    assert caption == result.test.captions["test0000"]


@pytest.mark.parametrize("tuning", ["lora", "whole"])
@pytest.mark.parametrize("family", UNUSABLE)
def test_a_family_that_cannot_be_the_decoder_is_refused(family, tuning, folders, tmp_path):
    kind, sizes = UNUSABLE[family]
    kind(kind.config_class(**IDS, **sizes)).save_pretrained(tmp_path)
    shutil.copy(Path(folders["gpt2"]) / "tokenizer.json", tmp_path)
    with pytest.raises(lfan.LfanError, match=f"is a {family} model, which cannot be the decoder"):
        build(str(tmp_path), tuning=tuning)(random_streams(), torch.full((3, 2, 2), 9))


def drop_weights(folder, ending):
    weights = load_file(file := folder / "model.safetensors")
    save_file({name: it.clone() for name, it in weights.items() if not name.endswith(ending)}, file)


@pytest.mark.parametrize("tuning", ["lora", "whole"])
@pytest.mark.parametrize(("kind", "lost"), [("llama", "lm_head.weight"), ("t5", "wo.weight")])
def test_missing_weights_are_refused(kind, lost, tuning, folders, tmp_path):
    drop_weights(folder := shutil.copytree(folders[kind], tmp_path / kind), lost)
    with pytest.raises(lfan.LfanError, match=f"lacks the weights .*{lost}"):
        build(str(folder), tuning=tuning)(random_streams(), torch.full((3, 2, 2), 9))


def test_a_model_that_was_tuned_whole_brings_the_missing_weights_itself(folders, tmp_path):
    folder = shutil.copytree(folders["llama"], tmp_path / "llama")
    saved, given = build(str(folder), tuning="whole"), (random_streams(), torch.full((3, 2, 2), 9))
    drop_weights(folder, "lm_head.weight")
    loaded = build(str(folder), tuning="whole")
    loaded.load_state_dict(saved.state_dict())
    assert loaded(*given).equal(saved(*given))
