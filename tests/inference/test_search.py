import copy
import itertools
import math
import random
from collections import Counter

import pytest
import torch

import lfan
from lfan.decoding.search import SearchConfig, beam_search, sample, surprise_of_samples
from lfan.decoding.search import search as search_and_sample
from lfan.structures import SpecialIds
from tests.builders import END, OWN_DECODERS, PAD, START, UNKNOWN, map_streams, random_streams, tiny_model

every_decoder = pytest.mark.parametrize("decoder", OWN_DECODERS)


def search(model, streams, **config):
    tokens, scores = beam_search(model.decoder, model.encode(streams), SearchConfig(**config))
    return [[[token for token in row if token != PAD] for row in video] for video in tokens.tolist()], scores


def log_probabilities(model, streams, tokens):
    """[len(tokens), V], from the teacher-forced pass alone."""
    return model(streams, torch.tensor([[tokens]])).log_softmax(dim=-1)


def video(streams, index):
    return map_streams(streams, lambda tensor: tensor[index : index + 1])


@pytest.mark.parametrize("seed", range(4))
@every_decoder
def test_beam_one_equals_greedy(decoder, seed):
    model, streams = tiny_model(decoder={"type": decoder}, jolt=0.6, seed=seed), random_streams()
    found, _ = search(model, streams, beam=1, max_tokens=6)
    for index, (best,) in enumerate(found):
        greedy = []
        while END not in greedy:
            scores = log_probabilities(model, video(streams, index), [*greedy, END])[-1]
            scores[[PAD, START, UNKNOWN] + ([] if greedy else [END])] = -torch.inf
            greedy.append(int(scores.argmax()) if len(greedy) < 6 else END)
        assert best == greedy


@pytest.mark.parametrize("length_penalty", [0, 1])
@pytest.mark.parametrize("seed", range(2))
@every_decoder
def test_a_beam_wider_than_the_vocabulary_equals_exhaustive_search(decoder, seed, length_penalty):
    model, streams = (
        tiny_model(vocabulary_size=7, decoder={"type": decoder}, jolt=0.6, seed=seed),
        random_streams(videos=1),
    )
    sentences = [[*words, END] for count in (1, 2, 3) for words in itertools.product([4, 5, 6], repeat=count)]

    def score(tokens):
        total = log_probabilities(model, streams, tokens)[range(len(tokens)), tokens].sum().item()
        return total / len(tokens) ** length_penalty

    ranked = sorted(sentences, key=score, reverse=True)
    (found,), scores = search(model, streams, beam=50, max_tokens=3, length_penalty=length_penalty)
    assert found[: len(ranked)] == ranked
    assert scores[0, : len(ranked)].tolist() == pytest.approx([score(tokens) for tokens in ranked], abs=1e-4)
    assert scores[0, len(ranked) :].isneginf().all()


@pytest.mark.parametrize("length_penalty", [0, 1])
@every_decoder
def test_a_batch_gives_each_video_its_own_result(decoder, length_penalty):
    model, streams = tiny_model(decoder={"type": decoder}, jolt=0.6), random_streams(videos=7)
    config = {"beam": 3, "max_tokens": 8, "length_penalty": length_penalty}
    together, _ = search(model, streams, **config)
    assert together == [search(model, video(streams, index), **config)[0][0] for index in range(7)]
    assert len({tuple(best) for best, *_ in together}) > 1


@pytest.mark.parametrize(("token", "bias", "words"), [(END, 100, 1), (END, -100, 5), (UNKNOWN, 100, None)])
def test_there_is_always_a_caption_of_real_words(token, bias, words):
    model = tiny_model()
    model.decoder.output.bias.data[token] += bias
    found, _ = search(model, random_streams(), beam=1, max_tokens=5)
    for (best,) in found:
        assert best[-1] == END
        assert min(best[:-1]) > UNKNOWN
        assert words in (None, len(best) - 1)


def without_padding(rows):
    return [tuple(token for token in row if token != PAD) for row in rows.tolist()]


@pytest.mark.parametrize("temperature", [1, 0.5])
@every_decoder
def test_samples_follow_the_models_probabilities(decoder, temperature):
    model, streams = tiny_model(vocabulary_size=7, decoder={"type": decoder}), random_streams(videos=1)
    config = SearchConfig(max_tokens=2, temperature=temperature)
    tokens, scores = sample(model.decoder, model.encode(streams), config, torch.rand(3, 1, 20_000))
    rows = without_padding(tokens[0])
    assert len(set(rows)) == 3 + 9
    for sentence, count in Counter(rows).items():
        steps, expected = log_probabilities(model, streams, sentence), 1.0
        for place, token in enumerate(sentence):
            allowed = [[4, 5, 6], [END, 4, 5, 6], [END]][place]
            expected *= (steps[place, allowed] / temperature).softmax(dim=0)[allowed.index(token)].item()
        assert count / len(rows) == pytest.approx(expected, abs=0.012)
        total = steps[range(len(sentence)), sentence].sum().item()
        assert scores[0, rows.index(sentence)].item() == pytest.approx(total, abs=1e-4)


@every_decoder
def test_a_videos_samples_depend_neither_on_the_batch_nor_on_the_seed(decoder):
    model, streams = tiny_model(decoder={"type": decoder}), random_streams()
    config = SearchConfig(beam=2, samples=6, max_tokens=5)
    together = search_and_sample(model.decoder, model.encode(streams), config).tokens
    torch.manual_seed(1)
    (alone,) = search_and_sample(model.decoder, model.encode(video(streams, 2)), config).tokens
    assert without_padding(alone) == without_padding(together[2])
    assert len(set(without_padding(alone))) > 2


@pytest.mark.parametrize("seed", range(12))
def test_any_search_gives_whole_sentences_within_its_limits(seed):
    chance = random.Random(seed)
    config = SearchConfig(
        beam=chance.randint(1, 14),
        samples=chance.randint(0, 9),
        temperature=chance.choice([0.01, 1, 50]),
        max_tokens=chance.randint(1, 12),
        length_penalty=chance.choice([0, 0.5, 2]),
        no_repeat=chance.choice([None, 2, 3]),
    )
    decoder = {"type": chance.choice(list(OWN_DECODERS))}
    model = tiny_model(vocabulary_size=chance.randint(5, 9), decoder=decoder, jolt=1, seed=seed)
    tokens, scores = search_and_sample(model.decoder, model.encode(random_streams()), config)
    assert scores[:, 0].isfinite().all()
    assert torch.equal(scores[:, : config.beam].sort(descending=True).values, scores[:, : config.beam])
    for *words, last in without_padding(tokens[scores.isfinite()]):
        assert last == END
        assert 1 <= len(words) <= config.max_tokens
        assert min(words) > UNKNOWN
        if size := config.no_repeat:
            runs = [tuple(words[at : at + size]) for at in range(len(words) - size + 1)]
            assert len(runs) == len(set(runs))


@every_decoder
def test_the_special_ids_may_lie_anywhere_in_the_vocabulary(decoder):
    model = tiny_model(vocabulary_size=9, decoder={"type": decoder}, jolt=0.6)
    usual, moved = model.decoder, copy.deepcopy(model.decoder)
    new_ids = torch.tensor([8, 4, 6, 1, 0, 2, 3, 5, 7])
    moved.special_ids = SpecialIds(*new_ids[:4].tolist())
    for name, parameter in moved.named_parameters():
        if name.startswith(("embedding.", "output.", "output_bias")):
            parameter.data = parameter.data[new_ids.argsort()]
    encoded, config = model.encode(random_streams()), SearchConfig(beam=9, max_tokens=3, no_repeat=2)

    expected, found = (beam_search(each, encoded, config) for each in (usual, moved))
    assert torch.equal(found.tokens, new_ids[expected.tokens])
    torch.testing.assert_close(found.scores, expected.scores)

    drawn = new_ids.argsort()[sample(moved, encoded, config, torch.rand(4, 1, 50)).tokens]
    rows = without_padding(drawn.flatten(0, 1))
    assert {len(row) for row in rows} == {2, 3, 4}
    assert all(row[-1] == END and min(row[:-1]) > UNKNOWN for row in rows)
    logits = torch.randn(sum(map(len, rows)), 9)
    torch.testing.assert_close(
        surprise_of_samples(logits[:, new_ids.argsort()], new_ids[drawn], config, moved.special_ids),
        surprise_of_samples(logits, drawn, config, usual.special_ids),
    )


def test_repeat_blocking_removes_just_the_sentences_with_a_repeat():
    model, streams = tiny_model(vocabulary_size=6), random_streams(videos=1)
    (found,), scores = search(model, streams, beam=40, max_tokens=4, no_repeat=2)
    expected = {
        (*words, END)
        for count in range(1, 5)
        for words in itertools.product([4, 5], repeat=count)
        if len(set(itertools.pairwise(words))) == count - 1
    }
    assert set(map(tuple, found[: scores.isfinite().sum()])) == expected


def test_fluency_multiplies_agreement_by_probability(jolted, drawn):
    def scores(*overrides):
        captioner = lfan.Captioner.from_pretrained(jolted, overrides=["search.beam=6", *overrides])
        return {each.caption: each.score for each in captioner.alternatives(drawn / "test0000.mp4")}

    plain, agreed = scores(), scores("search.consensus=true")
    expected = {text: agreed[text] * math.exp(0.5 * plain[text]) for text in plain}
    assert any(agreed.values())
    assert scores("search.consensus=true", "search.fluency=0.5") == pytest.approx(expected)


def test_consensus_changes_captions_but_not_with_a_beam_of_one(trained):
    def captions(beam, consensus):
        overrides = [f"search.beam={beam}", f"search.consensus={consensus}"]
        return lfan.evaluate(trained.run, "train", overrides, meteor=False).captions

    assert captions(1, True) == captions(1, False)
    assert captions(30, True) != captions(30, False)
