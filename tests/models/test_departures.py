"""Each departure from the LFAN paper mends the fault that it is there for, and the literal form shows it."""

import pytest
import torch
from torch.nn import functional as F

from lfan.models.encoders.lfan.latent import LatentGraph
from lfan.models.encoders.lfan.track_motion import steps_of
from lfan.structures import Stream
from tests.builders import random_streams, tiny_model


def mean_cosine(nodes):
    unit, count = F.normalize(nodes, dim=-1), nodes.shape[1]
    return ((unit @ unit.mT).sum(dim=(1, 2)) - count).mean() / (count * (count - 1))


@pytest.mark.parametrize(
    ("edges", "residual", "distinct"),
    [("softmax", True, True), ("gelu", True, False), ("softmax", False, False)],
)
def test_latent_nodes_differ_only_with_softmax_edges_and_the_residual(edges, residual, distinct):
    frames = torch.randn(32, 1, 64) + torch.randn(32, 8, 64)  # a clip's frames share half their variance
    nodes = LatentGraph(64, 4, 0, edges, residual, centring=True)(
        frames, torch.ones(32, 8, dtype=torch.bool)
    ).values
    assert mean_cosine(nodes) < 0.8 if distinct else mean_cosine(nodes) > 0.95


@pytest.mark.parametrize("centring", [True, False])
def test_with_centring_a_large_message_to_all_nodes_does_not_drown_them(centring):
    graph = LatentGraph(64, 4, 0, "softmax", residual=True, centring=centring)
    graph.attention.in_proj_weight.data[:64] = 0  # no queries, so attention is uniform
    graph.attention.out_proj.weight.data *= 30
    nodes = graph(torch.randn(32, 8, 64), torch.ones(32, 8, dtype=torch.bool)).values
    assert mean_cosine(nodes) < 0.5 if centring else mean_cosine(nodes) > 0.95


@pytest.mark.parametrize("skips", [True, False])
def test_with_skips_a_new_encoder_hands_on_the_projected_frames(skips):
    encoder, streams = tiny_model({"skips": skips, "positions": False}, jolt=0).encoder, random_streams()
    projected = encoder.inputs[0](streams["appearance"].values)
    last = encoder(streams).memories["appearance"].values[:, -5:]
    assert (last.shape == projected.shape and torch.allclose(last, projected)) == skips


def test_steps_follow_each_object_whatever_its_slot():
    looks, places = torch.eye(3).expand(1, 4, 3, 3), torch.rand(1, 4, 3, 2)
    order = torch.rand(1, 4, 3).argsort(dim=-1)[..., None]
    mask = torch.ones(1, 4, 3, dtype=torch.bool)
    mask[:, 3] = False
    boxes = torch.cat([places - 0.1, places + 0.1], dim=-1)
    found = steps_of(Stream(looks.take_along_dim(order, 2), mask, boxes.take_along_dim(order, 2)))
    expected = torch.zeros(1, 4, 3, 4)
    expected[:, 1:3, :, :2] = expected[:, :2, :, 2:] = places[:, :3].diff(dim=1)
    torch.testing.assert_close(found, expected.take_along_dim(order, 2))
