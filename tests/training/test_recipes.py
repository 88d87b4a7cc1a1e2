"""Self-critical training, weight averaging, caption choice and lower precision."""

from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file

import lfan
from lfan.checkpoint.run_folder import Run
from lfan.decoding.search import SearchConfig, sample, surprise_of_samples
from lfan.metrics.cider import Rarity
from lfan.text.vocabulary import TextConfig, Vocabulary
from lfan.training.lessons import most_agreed, without_openings
from lfan.training.objectives.base import Task
from lfan.training.objectives.self_critical import SelfCritical
from tests.builders import END, PAD, random_streams, tiny_model
from tests.training.test_training import assert_same_training, interrupt, on_call

REFERENCES = [[[4, 5, 6, END], [4, 5, 7, END]], [[8, 9, END]], [[10, 4, END]]]


@pytest.fixture
def train(experiment, tmp_path):
    return lambda *overrides, out="run": lfan.train(experiment, overrides, out=tmp_path / out, meteor=False)


@pytest.fixture
def network():
    return tiny_model({"type": "mean_pool"}, {"type": "transformer", "layers": 1})


@pytest.fixture
def objective():
    task = Task(
        None, Vocabulary([]), (), SearchConfig(max_tokens=4), Rarity.of([*REFERENCES, [[10, 10, END]]])
    )
    return SelfCritical(SelfCritical.Config(samples=16), task)


def test_the_reward_prefers_a_sentence_that_ends_where_the_references_do(objective):
    tokens = torch.tensor([[[4, 5, 6, END, PAD], [4, 5, 6, 10, END]]])
    whole, dangling = objective.rewards(tokens, REFERENCES[:1])[0]
    without_end = [[[token for token in each if token != END] for each in REFERENCES[0]]]
    plain = objective.rewards(tokens.masked_fill(tokens == END, PAD), without_end)[0]
    assert dangling / whole < plain[1] / plain[0] < 1


@torch.no_grad()
def test_the_gradient_is_taken_of_the_chances_with_which_sentences_are_drawn(network):
    search, encoded = SearchConfig(max_tokens=2), network.encode(random_streams(videos=1))
    drawn = sample(network.decoder, encoded, search, torch.rand(3, 1, 20_000)).tokens[0]
    sentences, counts = drawn.unique(dim=0, return_counts=True)
    logits = network.token_logits(encoded, sentences[None])
    surprise = surprise_of_samples(logits, sentences[None], search, network.decoder.special_ids)
    chances = torch.zeros(sentences.shape).masked_scatter(sentences != PAD, -surprise).sum(dim=1).exp()
    torch.testing.assert_close(chances, counts / len(drawn), rtol=0, atol=0.01)
    assert chances.sum() == pytest.approx(1, abs=0.005)


def test_self_critical_steps_alone_raise_the_expected_reward(network, objective):
    streams, batch = random_streams(), SimpleNamespace(references=REFERENCES, targets=torch.zeros(3, 1, 1))

    def expected_reward():
        encoded, search = network.encode(streams), objective.search
        tokens = sample(network.decoder, encoded, search, torch.rand(5, 3, 200)).tokens
        return objective.rewards(tokens, REFERENCES).mean()

    before, optimizer = expected_reward(), torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(40):
        optimizer.zero_grad()
        objective(network, network.encode(streams), batch).backward()
        optimizer.step()
    assert expected_reward() > 2 * before


def test_sampling_first_under_autocast_leaves_no_decoder_weight_without_a_gradient(network, objective):
    batch = SimpleNamespace(references=REFERENCES, targets=torch.zeros(3, 1, 1))
    with torch.autocast("cpu", torch.bfloat16):
        loss = objective(network, network.encode(random_streams()), batch)
    loss.backward()
    assert [name for name, each in network.decoder.named_parameters() if each.grad is None] == []


def test_the_saved_model_is_the_moving_average_of_each_steps_weights(train, monkeypatch):
    seen, step = [], torch.optim.AdamW.step

    def watched(self):
        step(self)
        seen.append(self.param_groups[1]["params"][-1].detach().clone())

    monkeypatch.setattr(torch.optim.AdamW, "step", watched)
    run = train("training.epochs=1", "training.average_weights=0.75").run
    expected = seen[0]
    for weights in seen[1:]:
        expected = 0.75 * expected + 0.25 * weights
    name = next(name for name, last in Run(run).load_state()["weights"].items() if last.equal(seen[-1]))
    torch.testing.assert_close(load_file(run / "model/weights.safetensors")[name], expected)


def test_averaged_self_critical_training_resumes_exactly(train, monkeypatch):
    settings = ("training.epochs=2", "training.average_weights=0.9", "objectives.self_critical.samples=2")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        on_call(patch, Run, "save_state", 1, interrupt)
        train(*settings)
    assert_same_training(train(*settings).run, train(*settings, out="undisturbed").run)


def test_lower_precision_trains_and_the_scores_are_those_of_the_saved_weights(train):
    result = train("training.epochs=1", "training.mixed_precision=true", "training.saved_dtype=float16")
    weights = load_file(result.run / "model/weights.safetensors").values()
    assert {each.dtype for each in weights if each.is_floating_point()} == {torch.float16}
    assert lfan.evaluate(result.run, meteor=False) == result.test


def test_openings_are_whole_words_and_never_empty_a_video():
    text = TextConfig(skip_openings=["there is"])
    captions = ["There is a dog.", "there island", "a dog is there", "there"]
    assert without_openings(captions, text) == captions[1:]
    assert without_openings(captions[:1], text) == captions[:1]


def test_the_caption_that_shares_nothing_is_the_first_to_go():
    video = [[4, 5, 6], [9, 10], [4, 5, 7], [4, 6]]
    kept = most_agreed([video, [[8]]], 3, Rarity.of([video, [[8]]]))
    assert kept == [[[4, 5, 6], [4, 5, 7], [4, 6]], [[8]]]
