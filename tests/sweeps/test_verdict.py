import pytest

from lfan.sweeps.summary import Difference, Row, Spread
from lfan.sweeps.table import Table
from lfan.sweeps.verdict import verdict


def row(name, score, reach=None, seeds=3):
    gain = reach and Difference(score - 40, score - 40 - reach, score - 40 + reach)
    return Row(name, seeds, seeds, {"CIDEr": Spread(score, None)}, difference=gain)


@pytest.mark.parametrize(
    ("others", "expected"),
    [
        (
            [row("a", 45, 2), row("b", 44, 2), Row("failed", 0, 3, {})],
            "“a” leads, with a test CIDEr of 45.0. Its lead of 1.0 over the next best, “b”, is within noise "
            "(95% interval -0.5 to +2.5). Its lead of 5.0 over the baseline, “base”, is beyond noise "
            "(95% interval +3.0 to +7.0).",
        ),
        (
            [row("a", 37, 1, seeds=1)],
            "“base” leads, with a test CIDEr of 40.0. Its lead of 3.0 over the next best, “a”, is beyond "
            "noise (95% interval +2.0 to +4.0). With one seed, that noise leaves out the luck of training.",
        ),
        ([row("a", 40, 1)], "No variant leads: “base” and “a” both have a test CIDEr of 40.0."),
        ([], "“base” has a test CIDEr of 40.0, and nothing to be compared with."),
    ],
)
def test_the_leader_is_set_against_the_next_best_and_the_baseline(others, expected):
    gains = {("a", "b"): Difference(1, -0.5, 2.5)}
    assert verdict(Table([row("base", 40), *others], "base", "CIDEr"), lambda *pair: gains[pair]) == expected
