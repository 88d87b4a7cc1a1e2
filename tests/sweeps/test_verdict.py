import pytest

from lfan.sweeps.summary import Outcome, summarise
from tests.metrics.test_verdict import MEAN, rows


def runs(right, seeds=2):
    return [Outcome({}, 1, 1.0, MEAN, rows([100.0 * (it < right) for it in range(50)]), None)] * seeds


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        (
            {"c": runs(21), "a": runs(40), "b": runs(39), "failed": []},
            "“a” scores 80.0 in Exact. It beats the baseline “base” (40.0) beyond noise. "
            "It leads the next best “b” (78.0), but within noise.",
        ),
        (
            {"a": runs(5, seeds=1)},
            "“base” scores 40.0 in Exact. "
            "It beats the next best “a” (10.0) beyond noise, leaving out the luck of training.",
        ),
        ({"a": runs(20)}, "“base” scores 40.0 in Exact. It does not beat the next best “a” (40.0)."),
        ({}, "“base” scores 40.0 in Exact."),
    ],
)
def test_the_leader_is_set_against_the_next_best_and_the_baseline(others, expected):
    table = summarise({"base": runs(20)} | others, "base", "Exact", 2)
    assert table.markdown().endswith(f"|\n\nOn 50 test clips, {expected}\n")
