"""The faster float32 products are still float32, and leave torch's setting as it was."""

import pytest
import torch

from lfan.runtime import products
from lfan.runtime.products import fast_products

SETTING = torch.backends.mkldnn.matmul


@pytest.mark.parametrize("shape", [(1, 700), (5, 64), (300, 500), (7, 40, 64)])
def test_values_and_gradients_keep_their_precision(shape):
    rows, matrix = torch.randn(shape), torch.randn(*shape[:-2], shape[-1], 200)

    def computed(dtype):
        given = [each.to(dtype).requires_grad_() for each in (rows, matrix)]
        product = given[0] @ given[1]
        return [each.double() for each in (product, *torch.autograd.grad(product.square().sum(), given))]

    with fast_products():
        for found, exact in zip(computed(torch.float32), computed(torch.float64), strict=True):
            assert (found - exact).norm() < 1e-5 * exact.norm()  # bfloat16 would give 3e-3


def test_the_setting_lasts_until_the_last_block_ends_in_any_order(monkeypatch):
    monkeypatch.setattr(products, "_is_exact", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    before, first, second = SETTING.fp32_precision, fast_products(), fast_products()
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    within = SETTING.fp32_precision
    second.__exit__(None, None, None)
    assert SETTING.fp32_precision == before != within


def test_a_programs_own_setting_is_left_alone():
    SETTING.fp32_precision = "ieee"
    try:
        with fast_products():
            assert SETTING.fp32_precision == "ieee"
        assert SETTING.fp32_precision == "ieee"
    finally:
        SETTING.fp32_precision = "none"
