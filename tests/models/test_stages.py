"""Each stage against a slow, literal form of its maths."""

import math

import pytest
import torch
from torch_geometric.nn import GCNConv

from lfan.models.decoders.attention import TrackAttention
from lfan.models.encoders.lfan.alignment import align_tracks
from lfan.models.encoders.lfan.box_kernel import box_kernel
from lfan.models.encoders.lfan.dyreg import DyReg
from lfan.models.encoders.lfan.fusion import RelationFusion
from lfan.models.encoders.lfan.latent import LatentGraph
from lfan.models.encoders.lfan.messages import RegionMessages
from lfan.models.encoders.lfan.region_graphs import RegionGcn
from lfan.models.layers.masking import MaskedBatchNorm, SetNorm
from lfan.models.layers.positions import sinusoidal_positions
from lfan.structures import Memory, Stream, Tracks
from tests.builders import random_streams, tiny_model


def valid(*shape):
    return torch.ones(shape, dtype=torch.bool)


def tent(points, centre, half_width):
    return (1 - (points - centre).abs() / half_width).clamp(min=0)


def test_the_box_kernel_equals_numerical_integration():
    boxes = random_streams(videos=1, frames=1, regions=12)["regions"].boxes[0, 0]
    centres, half_widths = torch.rand(6, 2), 0.1 + 0.4 * torch.rand(6, 2)
    midpoints = (torch.arange(400, dtype=torch.float64) + 0.5) / 400
    means = torch.zeros(6, 12)
    for region in range(6):
        for index, (x1, y1, x2, y2) in enumerate(boxes):
            grid = torch.cartesian_prod(x1 + (x2 - x1) * midpoints, y1 + (y2 - y1) * midpoints)
            means[region, index] = tent(grid, centres[region], half_widths[region]).prod(dim=1).mean()
    kernel = box_kernel(boxes, valid(12), centres, half_widths)
    torch.testing.assert_close(kernel, means / means.sum(dim=1, keepdim=True), atol=2e-4, rtol=0)


def test_on_points_of_a_grid_the_kernel_is_dyregs_own():
    steps = (torch.arange(14) + 0.5) / 14
    points = torch.cartesian_prod(steps, steps)
    centre, half_width = torch.tensor([[0.3, 0.6]]), torch.tensor([[0.25, 0.4]])
    expected = tent(points, centre, half_width).prod(dim=1)
    kernel = box_kernel(points.repeat(1, 2), valid(196), centre, half_width)
    torch.testing.assert_close(kernel[0], expected / expected.sum(), atol=2e-4, rtol=0)


def test_a_region_that_touches_no_box_pools_the_valid_ones_evenly():
    boxes = torch.tensor([[0.8, 0.8, 0.9, 0.9], [0.7, 0.7, 1, 1], [0, 0, 0.2, 0.2]])
    kernel = box_kernel(
        boxes, torch.tensor([True, True, False]), torch.full((1, 2), 0.1), torch.full((1, 2), 0.1)
    )
    assert kernel[0].tolist() == pytest.approx([0.5, 0.5, 0])


def test_dyreg_starts_as_the_identity_with_its_regions_on_a_grid():
    regions, block = random_streams()["regions"], DyReg(DyReg.Config(type="dyreg", width=8), width=6)
    values, boxes = block(regions)
    assert torch.equal(values, regions.values)
    low, high = boxes.chunk(2, dim=-1)
    centres, half_widths = (low + high) / 2, (high - low) / 2
    assert (centres[0, 0] * 6).round().tolist() == [[x, y] for x in (1, 3, 5) for y in (1, 3, 5)]
    torch.testing.assert_close(half_widths, torch.full_like(half_widths, 1 / 6 + 2 / 14))


def test_only_an_encoder_with_dyreg_gives_moving_regions():
    assert tiny_model().encode(random_streams()).moving_regions.shape == (3, 5, 9, 4)
    assert tiny_model({"type": "gcn"}).encode(random_streams()).moving_regions is None


def test_the_set_norm_equals_a_layer_norm_of_the_valid_members():
    norm, sets = SetNorm(7), 2 + torch.randn(3, 5, 7)
    for parameter in norm.parameters():
        parameter.data.normal_()
    mask = torch.arange(5) < torch.tensor([[5], [2], [1]])
    found = norm(sets, mask)
    for members, kept, actual in zip(sets, mask, found, strict=True):
        torch.testing.assert_close(actual[kept], norm(members[kept]))
    assert not found[~mask].any()


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("lengths", [(4, 1, 2), (1, 0, 0)])
def test_masked_batch_norm_equals_torchs_on_the_valid_rows(lengths, training):
    ours, mask = MaskedBatchNorm(5).train(training), torch.arange(4) < torch.tensor(lengths)[:, None]
    for tensor in (ours.weight, ours.bias, ours.running_mean, ours.running_var):
        torch.nn.init.uniform_(tensor, 0.5, 2)
    torchs, direction = torch.nn.BatchNorm1d(5).train(training), torch.randn(sum(lengths), 5)
    torchs.load_state_dict(ours.state_dict())
    values = (3 + torch.randn(3, 4, 5)).masked_fill(~mask[..., None], torch.nan).requires_grad_()
    found, rows = ours(values, mask), values[mask]
    expected = torchs(rows) if len(rows) > 1 else torchs(rows.repeat(2, 1))[:1]  # torch refuses a single row
    results = [
        [output, *torch.autograd.grad(output, [values, *norm.parameters()], direction), *norm.buffers()]
        for norm, output in ((ours, found[mask]), (torchs, expected))
    ]
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)
    assert not found[~mask].any()


def test_dense_messages_equal_message_passing():
    dense, sparse = RegionMessages(8, dense=True), RegionMessages(8, dense=False)
    sparse.load_state_dict(dense.state_dict())
    nodes, probe, results = torch.randn(2, 3, 9, 8, requires_grad=True), torch.randn(2, 3, 9, 8), []
    for layer in (dense, sparse):
        output = layer(nodes)
        results.append((output, torch.autograd.grad(output, [nodes, *layer.parameters()], probe)))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_the_dense_gcn_equals_message_passing_between_overlapping_boxes():
    boxes = torch.tensor([[0, 0, 0.4, 0.4], [0.3, 0.3, 0.6, 0.6], [0.5, 0.5, 1, 1], [0.8, 0, 1, 0.2]])
    nodes, graph, sparse = torch.randn(4, 6), RegionGcn(RegionGcn.Config(type="gcn"), 6), GCNConv(6, 6)
    sparse.load_state_dict(graph.convolutions[0].state_dict())
    expected = graph.norms[0](nodes + sparse(nodes, torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])).relu())
    torch.testing.assert_close(
        graph(Stream(nodes[None, None], valid(1, 1, 4), boxes[None, None]))[0][0, 0], expected
    )


def test_fusion_starts_as_scaled_dot_product_attention():
    frames, objects = torch.randn(2, 3, 8), torch.randn(2, 12, 8)
    attended = torch.nn.functional.scaled_dot_product_attention(frames, objects, objects)
    fused = RelationFusion(8)(frames, Memory(objects, valid(2, 12)))
    torch.testing.assert_close(fused, torch.cat([frames, attended], dim=-1))


def test_new_latent_nodes_follow_their_clip_and_never_its_opposite():
    clips = torch.randn(32, 1, 64)
    graph = LatentGraph(64, nodes=4, dropout=0, edges="gelu", residual=True, centring=False)
    nodes = graph(clips + 0.2 * torch.randn(32, 8, 64), valid(32, 8)).values
    assert torch.cosine_similarity(nodes, clips, dim=-1).min() > 0.5


def test_the_position_code_is_the_transformers():
    code = sinusoidal_positions(torch.zeros(1, 9, 6))
    angle = 7 / 10_000 ** (4 / 6)
    assert code[7, 4:].tolist() == pytest.approx([math.sin(angle), math.cos(angle)])


def test_alignment_follows_objects_from_the_first_frame_that_has_any():
    objects, order = torch.randn(4, 32), torch.stack([torch.randperm(4) for _ in range(5)])
    seen = (objects[order] + 0.05 * torch.randn(5, 4, 32))[None]
    mask = valid(1, 5, 4)
    mask[0, [0, 3]] = False
    labels = (order + 1.0)[None, ..., None]
    tracks = align_tracks(Stream(seen, mask, labels.expand(-1, -1, -1, 4)), labels)
    followed, nothing = (order[1] + 1).tolist(), [0] * 4
    assert tracks.values[0, ..., 0].tolist() == [nothing, followed, followed, nothing, followed]
    assert torch.equal(tracks.boxes[..., :1], tracks.values)


def test_cached_track_keys_equal_merging_the_tracks_first():
    attention = TrackAttention(query_width=5, frame_width=6, track_width=7, width=8)
    query, frames, regions = torch.randn(1, 1, 5), torch.randn(1, 3, 6), torch.randn(1, 3, 4, 7)

    def weights(scorer, key, items):
        return scorer.score(torch.tanh(key(items) + scorer.query(query[0]))).softmax(dim=0)

    merged = (weights(attention.temporal, attention.frame_key, frames[0])[..., None] * regions[0]).sum(dim=0)
    expected = (weights(attention.spatial, attention.track_key, merged) * merged).sum(dim=0)
    keys = attention.prepare(
        Memory(frames, valid(1, 3)), Tracks(regions, valid(1, 3, 4), torch.zeros(1, 3, 4, 4))
    )
    torch.testing.assert_close(attention(query, keys)[0][0, 0], expected)
