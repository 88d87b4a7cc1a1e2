"""Training the language model of a vision-language model, tiny and random, behind its cached tokens."""

import csv
import json

import numpy as np
import pytest
import torch
import transformers

import lfan
from lfan.checkpoint.model_folder import Checkpoint
from lfan.models.decoders.vision_language import PROMPT
from lfan.runtime.errors import LfanError
from lfan.structures import Stream, StreamShape
from lfan.video.reader import Video
from tests.builders import build_network, write_video
from tests.tiny_chats import COLOURS, TOKENS, llava

PAINT = dict(zip(COLOURS, [(200, 0, 0), (0, 200, 0), (0, 0, 200), (200, 200, 0)], strict=True))
QUICKLY = ["training.lr=0.01", "training.epochs=12", "training.videos_per_batch=8"]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return llava(tmp_path_factory.mktemp("published"))


@pytest.fixture(scope="module")
def walls(tmp_path_factory):
    """Grainy walls, each with its colour in its name."""
    folder, chance = tmp_path_factory.mktemp("walls"), np.random.default_rng(0)
    for number in range(10):
        for colour, paint in PAINT.items():
            grain = chance.integers(0, 55, (4, 4, 3)).repeat(8, axis=0).repeat(8, axis=1)
            write_video(folder / f"{colour}-{number}.mp4", [(grain + paint).astype(np.uint8)] * 3)
    return folder


def captions_file(walls, file, template):
    with file.open("w", newline="") as table:
        rows = [(it.name, template.format(it.stem.partition("-")[0])) for it in sorted(walls.iterdir())]
        csv.writer(table).writerows([("video", "caption"), *rows])
    return file


@pytest.fixture(scope="module")
def tuned(published, walls, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    file = captions_file(walls, folder / "walls.csv", "a {} wall")
    return lfan.finetune(walls, file, out=folder / "run", model=published, overrides=QUICKLY, meteor=False)


def test_it_learns_to_say_what_it_sees(tuned, walls):
    captioner = lfan.Captioner.from_pretrained(tuned.run)
    for name, caption in tuned.test.captions.items():
        assert caption == captioner.caption(walls / f"{name}.mp4") == f"a {name.partition('-')[0]} wall"


def test_its_confidence_is_its_mean_probability_of_a_token(tuned, published, walls):
    own, untuned = (
        next(lfan.Captioner.from_pretrained(it).caption_many([walls / "red-0.mp4"]))
        for it in (tuned.run, published)
    )
    assert own.confidence == pytest.approx(np.exp(own.alternatives[0].score / 4), abs=1e-3)  # with the end
    assert untuned.confidence is None


def test_the_model_as_published_is_a_baseline(tuned, published, walls):
    captioner = lfan.Captioner.from_pretrained(published)
    said = {name: captioner.caption(walls / f"{name}.mp4") for name in tuned.test.captions}
    scores = lfan.score(said, {name: [it] for name, it in tuned.test.captions.items()}, meteor=False)
    assert tuned.baselines["start"]["test"]["ROUGE-L"] == pytest.approx(scores["ROUGE-L"])
    assert scores["ROUGE-L"] < 100


def test_it_holds_only_what_it_learnt_and_names_its_sources(tuned, published):
    assert all("lora_" in name for name in Checkpoint.read(tuned.run).weights)
    assert list(lfan.inspect(tuned.run)["terms"]) == [
        published.name,
        "the videos and captions that it was given",
    ]


def test_another_prompt_makes_another_model_of_it(tuned, walls):
    usual, asked = (lfan.Captioner.from_pretrained(tuned.run, prompt=it) for it in (None, "b b"))
    assert usual._identity() != asked._identity()
    assert usual.alternatives(walls / "red-0.mp4") != asked.alternatives(walls / "red-0.mp4")


def test_captions_of_sixty_words_are_written_whole(published, walls, tmp_path):
    words = " ".join(["a", "b", "wall"] * 20)
    file = captions_file(walls, tmp_path / "long.csv", words)
    result = lfan.finetune(
        walls, file, out=tmp_path / "run", model=published, overrides=QUICKLY, meteor=False
    )
    assert set(result.test.captions.values()) == {words}


def test_it_keeps_corrections_and_can_then_be_trained(cli, published, walls, tmp_path):
    cli("caption", walls, "--model", published, "--format", "jsonl", "--out", listing := tmp_path / "a.jsonl")
    rows = list(map(json.loads, listing.read_text().splitlines()))
    listing.write_text("\n".join(map(json.dumps, [rows[0] | {"caption": "Our wall."}, *rows[1:]])) + "\n")
    lfan.finetune(walls, listing, out=tmp_path / "first", model=published)

    (few := tmp_path / "few.csv").write_text(
        "video,caption\n" + "".join(f"red-{number},a red wall\n" for number in range(10))
    )
    lfan.finetune(walls, few, out=tmp_path / "next", model=tmp_path / "first", meteor=False)
    for model in ("first", "next"):
        captioner = lfan.Captioner.from_pretrained(tmp_path / model)
        assert captioner.caption(walls / f"{rows[0]['video_id']}.mp4") == "Our wall."
    assert Checkpoint.read(tmp_path / "next").weights


ENCODERS = [
    {"type": "tokens", "reduce": "mean"},
    {"type": "tokens", "reduce": "latent", "latent_nodes": 3},
    {"type": "transformer", "width": 8, "heads": 2, "feedforward_width": 8},
]


def behind(published, encoder):
    decoder = {"type": "vision_language", "model": str(published), "mixed_precision": False}
    shapes = {"tower": StreamShape(32, "tokens")}
    return build_network({"encoder": encoder, "decoder": decoder}, shapes, len(TOKENS) + 4).eval()


def padded_tokens():
    mask = torch.arange(3)[:, None].expand(2, 3, 16) < torch.tensor([2, 3])[:, None, None]
    return Stream(torch.randn(2, 3, 16, 32), mask)


@pytest.mark.parametrize("encoder", ENCODERS)
@torch.no_grad()
def test_behind_any_encoder_its_steps_agree_with_training_and_ignore_padding(published, encoder):
    network, stream = behind(published, encoder), padded_tokens()
    previous = torch.cat([torch.ones(2, 2, 1).long(), torch.randint(14, 20, (2, 2, 3))], dim=-1)
    whole = network.decoder.logits(network.decoder(network.encode({"tower": stream}), previous))

    state = network.decoder.start(network.encode({"tower": stream.map(lambda it: it[:1, :2])}), 2)
    for place in range(4):
        logits, state, _ = network.decoder.step(state, previous[:1, :, place])
        torch.testing.assert_close(logits, whole[:1, :, place], atol=1e-4, rtol=0)


def test_a_chat_needs_the_same_number_of_frames_for_all(published):
    with pytest.raises(LfanError, match="Take `fps` out"):
        behind(published, "tokens").encode({"tower": padded_tokens()})


def test_exported_it_answers_the_same_in_transformers_alone(tuned, walls, tmp_path):
    folder = lfan.export(tuned.run, out=tmp_path / "exported")
    ask = transformers.pipeline("image-text-to-text", str(folder), device="cpu")
    for colour in COLOURS:
        video = Video(walls / f"{colour}-0.mp4")
        pictures = [{"type": "image", "image": frame} for frame, _ in video.frames_at(video.instants(3))]
        chat = [{"role": "user", "content": [*pictures, {"type": "text", "text": PROMPT}]}]
        (answer,) = ask(text=chat, max_new_tokens=6, return_full_text=False)
        assert answer["generated_text"].strip() == f"a {colour} wall"
    assert PROMPT in (folder / "README.md").read_text()
