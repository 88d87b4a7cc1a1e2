"""The benchmarks' slow ways give what the product's fast ones give."""

import pytest
import torch
from torch.nn import functional as F

from benchmarks.speed import peer_ways
from benchmarks.speed.models import EndingAt
from lfan.decoding.search import SearchConfig, beam_search
from tests.builders import END, PAD, random_streams, tiny_model

SEARCHES = {"recurrent": peer_ways.search_slot_by_slot, "transformer": peer_ways.search_without_cache}
pytestmark = pytest.mark.parametrize("decoder", SEARCHES)


def test_loss(decoder):
    model, streams = tiny_model(decoder={"type": decoder}), random_streams()
    targets = torch.tensor([[[5, END, PAD, PAD]], [[6, 7, 8, END]], [[9, 4, END, PAD]]])
    fast = F.cross_entropy(model(streams, targets), targets[targets != PAD])
    torch.testing.assert_close(peer_ways.loss(model, streams, F.pad(targets, (0, 3), value=PAD)), fast)


@torch.no_grad()
def test_search(decoder):
    model, lengths = tiny_model(decoder={"type": decoder}, jolt=0.5), torch.tensor([2, 5, 3])
    encoded = model.encode(random_streams())
    fast = beam_search(EndingAt(model.decoder, lengths), encoded, SearchConfig(beam=3)).tokens
    for ours, theirs, length in zip(
        fast, SEARCHES[decoder](model.decoder, encoded, lengths, 3), lengths, strict=True
    ):
        assert ours[:, : length + 1].tolist() == theirs[:, : length + 1].tolist()
        assert (ours[:, length] == END).all()
