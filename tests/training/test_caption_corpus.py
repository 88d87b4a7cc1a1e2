"""Retrieval and text-only training, on a CLIP with random weights."""

import json

import numpy as np
import pytest
import torch
import transformers
from torch.nn import functional as F

import lfan
from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.run_folder import Run
from lfan.data.batches import stack_videos, to_device
from lfan.decoding.search import search
from lfan.kinds.corpus.keys import CaptionEmbedder
from lfan.kinds.retrieval import Index
from lfan.runtime.errors import LfanError
from tests.builders import END, TINY_EXPERIMENT, dataset_of, load_network, tiny_model_config, write_yaml

RETRIEVAL = {"stream": "clip", "neighbours": 3, "width": 8}
TEXT_ONLY = ("caption_corpus.text_only=true", "model.retrieval.bridge=mix")


@pytest.fixture(scope="module")
def retrieving(drawn, tiny_clip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("retrieving")
    data = {"annotations": str(drawn / "captions.jsonl"), "videos": str(drawn), "store": str(folder / "s")}
    changes = {
        "data": data,
        "recipe": {"frames": 2, "streams": {"clip": {"type": "transformers", "model": tiny_clip}}},
        "caption_corpus": {"cache": str(folder / "keys")},
        "model": tiny_model_config({"type": "mean_pool"}, {"type": "transformer"}) | {"retrieval": RETRIEVAL},
        "training": TINY_EXPERIMENT["training"] | {"epochs": 2},
    }
    return write_yaml(folder / "retrieving.yaml", TINY_EXPERIMENT | changes)


@pytest.fixture
def train(retrieving, tmp_path):
    return lambda *overrides, out="run": lfan.train(retrieving, overrides, out=tmp_path / out, meteor=False)


@pytest.fixture
def corpus(tmp_path):
    """An override that names a corpus of these captions by id."""

    def write(captions):
        rows = [{"id": name, "caption": texts} for name, texts in captions.items()]
        (tmp_path / "corpus.json").write_text(json.dumps(rows))
        return f"caption_corpus.annotations={tmp_path / 'corpus.json'}"

    return write


@pytest.fixture
def invented(corpus):
    """Captions without a video, in words that no drawn clip has."""
    colours = ("red", "green", "blue", "yellow")
    return corpus({colour: [f"one {colour} kite flies", f"some {colour} kite soars"] for colour in colours})


def test_a_key_is_the_mean_of_the_models_unit_text_embeddings(tiny_clip, tmp_path):
    groups = [["red circle", "a large blue square moves up"], ["red circle"], ["green", "green", "left"]]
    model = transformers.CLIPModel.from_pretrained(tiny_clip)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_clip)

    def embed(text):
        ids = torch.tensor([tokenizer(text)["input_ids"]])
        return model(input_ids=ids, pixel_values=torch.zeros(1, 3, 32, 32)).text_embeds[0].detach()

    expected = torch.stack([torch.stack([embed(text) for text in group]).mean(dim=0) for group in groups])
    first, second = (CaptionEmbedder(tiny_clip, False, torch.device("cpu"), tmp_path) for _ in range(2))
    assert first.keys(groups) == pytest.approx(expected.numpy(), abs=1e-3)
    assert np.array_equal(second.keys(groups), first.keys(groups))
    assert "_loaded" not in vars(second)


@pytest.mark.parametrize("decoder", ["recurrent", "transformer"])
def test_a_training_clip_never_retrieves_its_own_captions(train, monkeypatch, drawn_rows, decoder):
    calls, look_up = [], Index.forward

    def watched(self, streams, video_ids):
        lookup = look_up(self, streams, video_ids)
        found = [
            [list(self.corpus.entries)[entry] for entry in row] for row in self.nearest(lookup)[1].tolist()
        ]
        calls.extend(zip(video_ids, found, strict=True) if self.training else ())
        return lookup

    monkeypatch.setattr(Index, "forward", watched)
    train(f"model.decoder.type={decoder}", "model.decoder.width=12", "model.retrieval.neighbours=50")
    everyone = {row["video_id"] for row in drawn_rows if row["split"] == "train"}
    assert {own for own, _ in calls} == everyone
    assert all(set(found) == everyone - {own} for own, found in calls)


def test_held_out_videos_are_left_out_of_the_corpus(train, corpus, drawn_rows):
    result = train(corpus({row["video_id"]: row["captions"] for row in drawn_rows}))
    training = [row["video_id"] for row in drawn_rows if row["split"] == "train"]
    assert list(Checkpoint.read(result.run).corpus.entries) == training


def test_the_baseline_answers_with_a_caption_of_another_video(train, corpus, drawn, drawn_rows):
    signed = {row["video_id"]: [f"this is {row['video_id']}"] for row in drawn_rows}
    result = train(corpus(signed), "model.decoder=null", "model.retrieval.neighbours=1")
    answers = lfan.evaluate(result.run, "train", meteor=False).captions | result.test.captions
    assert all(text.startswith("this is train") and name not in text for name, text in answers.items())
    assert lfan.Captioner.from_pretrained(result.run).caption(drawn / "test0000.mp4") == answers["test0000"]
    assert f"nearest entries are {answers['test0000'].split()[-1]}." in lfan.report(result.run).read_text()


def test_text_only_training_reads_no_caption_of_a_video_and_stores_none(train, invented, drawn):
    result = train(invented, *TEXT_ONLY, "training.epochs=15")
    words = {word for text in result.test.captions.values() for word in text.split()}
    assert "kite" in words
    assert "moves" not in Checkpoint.read(result.run).vocabulary.words
    assert not any(b"kite flies" in file.read_bytes() for file in (result.run / "model").iterdir())
    captioner = lfan.Captioner.from_pretrained(result.run / "model")
    assert captioner.caption(drawn / "test0001.mp4") == result.test.captions["test0001"]


def test_a_text_only_decoder_learns_to_read_its_key(train, invented):
    bridge = ("model.retrieval.bridge=query", "model.retrieval.neighbours=null", "model.retrieval.noise=0.1")
    longer = ("training.epochs=60", "training.captions_per_video=1", "model.encoder.dropout=0")
    run = train(invented, TEXT_ONLY[0], *bridge, *longer).run
    model, network = Checkpoint.read(run), load_network(run)
    network.load_state_dict(Run(run).load_state()["weights"])  # the last epoch
    encoded = network.encode({}, list(model.corpus.entries))
    best = search(network.decoder, encoded, model.description.search).tokens[:, 0].tolist()
    assert [model.vocabulary.decode(row[1:2]) for row in best] == list(model.corpus.entries)


def test_fine_tuning_goes_on_from_a_text_only_model(train, invented):
    text = train(invented, *TEXT_ONLY, out="text")
    tuned = train(invented, TEXT_ONLY[1], f"start_from.run={text.run}", "training.lr=1e-9")
    before, after = (load_network(each.run).state_dict() for each in (text, tuned))
    torch.testing.assert_close(after, before, rtol=0, atol=1e-6)


def test_a_bridged_encoder_has_no_limit_of_frames(train):
    encoder = "model.encoder={type: transformer, width: 12, heads: 2, max_frames: 1}"
    assert train(TEXT_ONLY[1], encoder, "training.epochs=1").test.captions


def test_keys_are_centred_unit_vectors(train, invented):
    keys = load_network(train(invented, "model.decoder=null").run).retrieval.keys
    torch.testing.assert_close(keys, F.normalize(keys))
    assert (keys @ keys.T).min() < 0  # uncentred, a model's embeddings all point one way


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("caption_corpus.text_only=true", "text can stand in for video"),
        ("model.retrieval.stream=motion", "must be a CLIP or X-CLIP stream"),
        ("caption_corpus.annotations=/no/such.csv", "caption_corpus.annotations"),
    ],
)
def test_a_corpus_that_cannot_work_is_refused(train, override, message):
    with pytest.raises(LfanError, match=message):
        train(override)


def test_retrieved_consensus_prefers_what_the_nearest_entries_say(train):
    run = train("search.consensus=retrieved", "search.samples=20").run
    model, network, corpus = Checkpoint.read(run), load_network(run), dataset_of(run, "test")
    videos = [corpus.reader.read(clip.file_stem) for clip in corpus.splits["test"]]
    index = network.retrieval
    _, nearest = index.nearest(index(to_device(stack_videos(videos), network.device)))
    for ranked, entries in zip(network.rank(videos, model.description.search), nearest, strict=True):
        scores = model.corpus.profiles.scores(
            [(*each.tokens, END) for each in ranked], entries.tolist(), model.rarity
        )
        assert [each.score for each in ranked] == pytest.approx(sorted(100 * scores, reverse=True))
        assert scores[0] > scores[-1]


def test_retrieved_consensus_is_refused_without_a_corpus(trained, drawn):
    captioner = lfan.Captioner.from_pretrained(trained.run, overrides=["search.consensus=retrieved"])
    with pytest.raises(LfanError, match="needs a model that looks up"):
        captioner.caption(next(drawn.glob("*.mp4")))


def test_a_video_is_recognised_in_the_corpus_under_its_mapped_id(train, corpus, drawn_rows, tmp_path):
    ids = [row["video_id"] for row in drawn_rows]
    (tmp_path / "ids.txt").write_text("".join(f"{name} other-{name}\n" for name in ids))
    signed = corpus({f"other-{name}": [f"this is {name}"] for name in ids})
    result = train(signed, f"data.id_map={tmp_path / 'ids.txt'}", "model.decoder=null")
    assert list(Checkpoint.read(result.run).corpus.entries) == [name for name in ids if "train" in name]
    answers = lfan.evaluate(result.run, "train", meteor=False).captions | result.test.captions
    assert all(text.startswith("this is train") and name not in text for name, text in answers.items())
