from threading import Event

import pytest
import torch

from lfan.runtime.prefetch import one_ahead


def test_the_next_item_is_begun_unasked_and_an_error_stays_with_its_item():
    begun = [Event() for _ in range(3)]

    def fetch(number):
        begun[number].set()
        return 1 / (number - 1)

    fetched = one_ahead(fetch, range(3))
    assert next(fetched).result() == -1
    assert begun[1].wait(60)
    assert not begun[2].is_set()
    with pytest.raises(ZeroDivisionError):
        next(fetched).result()
    assert [rest.result() for rest in fetched] == [1]


def test_one_core_holds_for_that_thread_alone():
    def count(one_core):
        return next(one_ahead(lambda _: torch.get_num_threads(), [0], one_core)).result()

    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        assert (count(one_core=True), torch.get_num_threads(), count(one_core=False)) == (1, 3, 3)
    finally:
        torch.set_num_threads(before)
