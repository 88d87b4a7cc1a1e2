import pytest
import torch

from lfan.models.ops.rows import take_rows


@pytest.mark.parametrize("leading", [(1,), (3,), (2, 4)])
def test_rows_and_their_gradients_equal_torchs(leading):
    values, index = torch.randn(*leading, 5, 3, requires_grad=True), torch.randint(5, (*leading, 7))
    ours, torchs = take_rows(values, index), values.take_along_dim(index[..., None], dim=-2)
    assert torch.equal(ours, torchs)
    torch.testing.assert_close(*(torch.autograd.grad(it.square().sum(), values) for it in (ours, torchs)))
