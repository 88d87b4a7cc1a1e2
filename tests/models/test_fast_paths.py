"""Each fast path against its plain form, in values and gradients. Packing and rows have their own files."""

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from lfan.models.encoders.st2.scan import selective_scan
from lfan.models.layers.masking import SetNorm
from lfan.models.ops.cell import Cell
from lfan.models.ops.choice import FAST_PATHS, switched_off, use_fast
from lfan.models.ops.mixtures import normed_mixtures
from lfan.models.ops.nested import tensors_in
from lfan.models.ops.recurrences import BidirectionalLstm, Gru
from lfan.models.ops.reused import product, reused
from lfan.runtime.devices import has_bfloat16
from tests.builders import random_streams, tiny_model


def with_gradients(output, inputs):
    direction = torch.randn(output.shape, generator=torch.Generator().manual_seed(0)).to(output)
    return output, torch.autograd.grad(output, inputs, direction)


def assert_equals_the_plain_form(work, inputs, tolerance=1e-4):
    fast = with_gradients(work(), inputs)
    with switched_off(*FAST_PATHS):
        torch.testing.assert_close(fast, with_gradients(work(), inputs), atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("path", FAST_PATHS)
def test_a_path_is_taken_unless_it_is_switched_off(path):
    with switched_off(path):
        assert [each for each in FAST_PATHS if not use_fast(each, torch.zeros(1))] == [path]
    assert use_fast(path, torch.zeros(1))


@pytest.mark.parametrize("kind", ["lstm", "gru"])
@pytest.mark.parametrize("constant_width", [0, 4])
def test_a_prepared_cell(kind, constant_width, device):
    cell = Cell(kind, inputs=constant_width + 5, width=6).to(device)
    constant = torch.randn(2, constant_width, device=device, requires_grad=True)
    words = torch.randn(3, 2, 4, 5, device=device, requires_grad=True)

    def three_steps():
        state = cell.start(constant, hypotheses=4)
        for word in words:
            state = cell([word], state)
        return state.output

    assert_equals_the_plain_form(three_steps, [constant, words, *cell.parameters()])


def test_normed_mixtures():
    norm, linear = SetNorm(7), nn.Linear(6, 7)
    for parameter in norm.parameters():
        parameter.data.normal_()
    shares, parts = torch.rand(4, 5, 3, requires_grad=True), torch.randn(4, 3, 6, requires_grad=True)
    mask = torch.arange(5) < torch.tensor([[5], [2], [1], [0]])
    assert_equals_the_plain_form(
        lambda: normed_mixtures(norm, linear, shares, 2 + parts, mask),
        [shares, parts, *norm.parameters(), *linear.parameters()],
    )


def test_a_scan_in_blocks(monkeypatch):
    monkeypatch.setattr("lfan.models.ops.blocks.CACHED_VALUES", 2 * 4 * 3 * 6)  # two of the five videos
    shapes = (5, 9, 6), (5, 9, 6), (3, 6), (5, 9, 3), (5, 9, 3)
    given = [torch.rand(shape, requires_grad=True) for shape in shapes]
    assert_equals_the_plain_form(lambda: selective_scan(*given), given)


@pytest.mark.parametrize("encoder", [{}, {"type": "gat"}, {"max_regions": 2}])
def test_lfans_regions_in_blocks_of_videos_of_which_one_has_padding(encoder, monkeypatch):
    model, streams, sizes = tiny_model(encoder), random_streams(videos=5), []
    streams["regions"].mask[4, 1:, 1:] = False
    two_videos = 2 * streams["regions"].mask[0].numel() * model.encoder.config.width
    monkeypatch.setattr("lfan.models.encoders.lfan.encoder.SHARED_CACHE_VALUES", two_videos)
    model.encoder.graph.register_forward_pre_hook(lambda _, given: sizes.append(len(given[0].mask)))

    def everything():
        return torch.cat([each.flatten().float() for each in tensors_in(model.encode(streams))])

    assert_equals_the_plain_form(everything, list(model.encoder.parameters()), tolerance=1e-3)
    assert sizes == [2, 2, 1, 5]


def steps_with_one_matrix(matrix, rows):
    matrix = reused(matrix)
    first = product(rows, matrix).tanh()
    product(first, matrix)  # a step that the result doesn't depend on
    return product(first[..., :2, :], matrix)


@pytest.mark.parametrize("videos", [(), (2,)])
def test_a_reused_matrix_has_the_numerical_first_and_second_derivatives(videos):
    given = [torch.randn(*videos, size, 4, dtype=torch.float64, requires_grad=True) for size in (4, 3)]
    assert torch.autograd.gradcheck(steps_with_one_matrix, given)
    assert torch.autograd.gradgradcheck(steps_with_one_matrix, given)


def test_asking_for_another_gradient_first_leaves_a_reused_matrixs_as_it_is():
    matrix, rows = torch.randn(4, 4, requires_grad=True), torch.randn(3, 4, requires_grad=True)
    loss = steps_with_one_matrix(matrix, rows).sum()
    torch.autograd.grad(loss, rows, retain_graph=True)
    loss.backward()
    (expected,) = torch.autograd.grad(((rows @ matrix).tanh()[:2] @ matrix).sum(), matrix)
    torch.testing.assert_close(matrix.grad, expected)


@pytest.mark.parametrize("paths_off", [(), ("fused_lstm",), FAST_PATHS])
@pytest.mark.parametrize("lengths", [(2, 4, 1), (4, 4, 4)])
def test_the_lstm_equals_torchs(lengths, paths_off, device):
    ours, torchs = BidirectionalLstm(5, 6).to(device), nn.LSTM(5, 6, bidirectional=True).to(device)
    torchs.load_state_dict(ours.state_dict())
    frames = torch.randn(3, 4, 5, device=device, requires_grad=True)
    mask = (torch.arange(4) < torch.tensor(lengths)[:, None]).to(device)
    packed = pack_padded_sequence(frames, lengths, batch_first=True, enforce_sorted=False)
    expected = pad_packed_sequence(torchs(packed)[0], batch_first=True)[0]
    with switched_off(*paths_off):
        found = with_gradients(ours(frames, mask), [frames, *ours.parameters()])
    tolerance = 5e-3 if frames.is_cuda else 1e-5  # cuDNN multiplies in TF32
    torch.testing.assert_close(
        found, with_gradients(expected, [frames, *torchs.parameters()]), atol=tolerance, rtol=0
    )


def test_the_gru_equals_torchs(device):
    ours, torchs = Gru(5, 6).to(device), nn.GRU(5, 6).to(device)
    torchs.load_state_dict(ours.state_dict())
    inputs = torch.randn(4, 3, 5, device=device, requires_grad=True)
    torch.testing.assert_close(
        with_gradients(ours(inputs), [inputs, *ours.parameters()]),
        with_gradients(torchs(inputs)[0], [inputs, *torchs.parameters()]),
    )


def test_small_gradients_pass_the_recurrences_in_mixed_precision(device):
    """float16 has no number below 6e-8, so a recurrence that ran in it would get no gradient here."""
    if device.type == "cuda" and not has_bfloat16(device):
        pytest.skip("needs a GPU with bfloat16")
    encoder = tiny_model().encoder.to(device).train()
    with torch.autocast(device.type, torch.bfloat16):
        encoded = encoder({name: stream.to(device) for name, stream in random_streams().items()})
    (1e-12 * encoded.frames.values.float().square().sum()).backward()
    recurrences = [module for module in encoder.modules() if isinstance(module, nn.RNNBase)]
    assert len(recurrences) == 5
    assert all(weight.grad.any() for module in recurrences for weight in module.parameters())
