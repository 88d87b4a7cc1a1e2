"""Each fast path against its plain form, in values and gradients. Packing and rows have their own files."""

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from lfan.models.layers.masking import SetNorm
from lfan.models.ops.cell import Cell
from lfan.models.ops.choice import FAST_PATHS, switched_off, use_fast
from lfan.models.ops.mixtures import normed_mixtures
from lfan.models.ops.recurrences import BidirectionalLstm, Gru
from lfan.models.ops.repeated import product, repeated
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


@pytest.mark.parametrize("leading", [(), (2,)])
@pytest.mark.parametrize("transposed", [False, True])
def test_a_repeated_product(leading, transposed, device):
    matrix = torch.randn(*leading, 5, 5, device=device, requires_grad=True)
    first = torch.randn(2, 3, 5, device=device, requires_grad=True)

    def three_steps():
        shared, rows = repeated(matrix.mT if transposed else matrix), first
        product(rows, shared)  # a step that nothing reads
        for count in (3, 2, 1):
            rows = product(rows[:, :count], shared).tanh()
        return rows

    assert_equals_the_plain_form(three_steps, [matrix, first])
    total = three_steps().sum()
    torch.testing.assert_close(*(torch.autograd.grad(total, matrix, retain_graph=True) for _ in range(2)))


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
