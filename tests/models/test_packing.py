"""Leaving padding out of the products changes no result."""

import pytest
import torch
from torch.nn import functional as F

from benchmarks.speed.models import EndingAt
from lfan.decoding.search import SearchConfig, search
from lfan.models.ops.choice import switched_off
from tests.builders import END, OWN_DECODERS, PAD, random_streams, random_targets, tiny_model

pytestmark = pytest.mark.parametrize("decoder", OWN_DECODERS)


def packed_and_plain(work):
    packed = work()
    with switched_off("packing"):
        return packed, work()


def test_logits_and_gradients(decoder):
    model, streams = tiny_model(decoder={"type": decoder}), random_streams()
    ends, places = torch.tensor([[1, 5], [3, 2], [4, -1]])[..., None], torch.arange(6)
    targets = random_targets(length=6).masked_fill(places == ends, END).masked_fill(places > ends, PAD)

    def work():
        logits = model(streams, targets)
        loss = F.cross_entropy(logits, targets[targets != PAD])
        return logits, torch.autograd.grad(loss, list(model.parameters()))

    torch.testing.assert_close(*packed_and_plain(work))


def test_finished_positions_are_never_computed(decoder):
    model, rows = tiny_model(decoder={"type": decoder}), []
    layer = {"recurrent": "memory_attention.0.query", "transformer": "layers.0.feedforward.layers"}[decoder]
    model.decoder.get_submodule(layer).register_forward_hook(
        lambda _, given, __: rows.append(given[0].shape[:-1].numel())
    )
    model.decoder(model.encoder(random_streams(videos=2)), torch.tensor([[[4, 5, 6]], [[4, END, PAD]]]))
    assert sum(rows) == 4


def test_beams_and_samples(decoder):
    model = tiny_model(decoder={"type": decoder}, jolt=0.4)
    encoded, config = model.encode(random_streams(videos=6)), SearchConfig(beam=8, samples=8, max_tokens=9)
    packed, plain = packed_and_plain(lambda: search(model.decoder, encoded, config))
    assert (packed.tokens == PAD).any()
    torch.testing.assert_close(packed, plain)


def test_videos_whose_search_has_ended_leave_it_and_keep_their_places(decoder):
    model, sizes = tiny_model(decoder={"type": decoder}, jolt=0.4), set()
    model.decoder.embedding.register_forward_hook(lambda _, given, __: sizes.add(len(given[0])))
    encoded, lengths = model.encode(random_streams(videos=6)), torch.tensor([4, 1, 7, 2, 7, 3])
    ending = EndingAt(model.decoder, lengths)
    packed, plain = packed_and_plain(lambda: search(ending, encoded, SearchConfig(beam=3)))
    torch.testing.assert_close(packed, plain)
    assert (packed.tokens[range(6), :, lengths] == END).all()
    assert sizes == {"transformer": {6, 4, 3, 2}, "recurrent": {6}}[decoder]


@pytest.mark.parametrize("encoder", ["st2", "lfan"])
def test_bfloat16_stays_close(encoder, decoder):
    model, streams = tiny_model({"type": encoder}, {"type": decoder}), random_streams()
    config = SearchConfig(beam=3, samples=3, max_tokens=6)
    plain = search(model.decoder, model.encode(streams), config)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = search(model.decoder, model.encode(streams), config)
    torch.testing.assert_close(mixed.scores[:, 0], plain.scores[:, 0], atol=0.15, rtol=0.03)
