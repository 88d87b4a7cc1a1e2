"""The decoder's cells and their shared matrices, against torch's cells and plain autograd."""

import pytest
import torch

from lfan.models.decoders.cell import Cell
from lfan.models.ops.packing import Packing
from lfan.models.ops.reused import Reused


@pytest.mark.parametrize("kind", ["lstm", "gru"])
@pytest.mark.parametrize("constant_width", [0, 4])
def test_three_steps_and_their_gradients_equal_torchs_cell(kind, constant_width, device):
    cell = Cell(kind, inputs=constant_width + 5, width=6).to(device)
    constant = torch.randn(2, constant_width, device=device, requires_grad=True)
    words = torch.randn(3, 2, 4, 5, device=device, requires_grad=True)

    ours, theirs, weights = cell.zeros(2, 4), None, cell.prepare(constant)
    for word in words:
        ours = cell([word], ours, weights, Packing((2, 4)))
        rows = torch.cat([constant.repeat_interleave(4, dim=0), word.flatten(0, 1)], dim=-1)
        theirs = cell.cell(rows, theirs)

    def with_gradients(output):
        return output, torch.autograd.grad(output.square().sum(), [constant, words, *cell.parameters()])

    expected = theirs[0] if kind == "lstm" else theirs
    torch.testing.assert_close(with_gradients(ours[0].flatten(0, 1)), with_gradients(expected))


@pytest.mark.parametrize("videos", [(), (2,)])
def test_a_reused_matrix_has_the_numerical_gradient(videos):
    def steps(matrix, rows):
        reused = Reused(matrix)
        first = reused.weighted_by(rows).tanh()
        reused.weighted_by(first)  # a step that the result doesn't depend on
        return reused.weighted_by(first[..., :2, :])

    given = [torch.randn(*videos, size, 4, dtype=torch.float64, requires_grad=True) for size in (4, 3)]
    assert torch.autograd.gradcheck(steps, given)
