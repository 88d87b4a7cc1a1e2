import csv
import io

import numpy as np
import pytest

from lfan.sweeps import bootstrap
from lfan.sweeps.bootstrap import paired_interval
from lfan.sweeps.summary import Difference, Row, Spread
from lfan.sweeps.table import Table


def interval(variant, baseline):
    """For a metric that is the mean of scores [seeds, videos]."""
    sides = (np.stack([side, np.ones_like(side)], axis=-1) for side in (variant, baseline))
    return paired_interval(*sides, lambda totals: totals[0] / totals[1])


def test_the_interval_is_paired_and_agrees_with_the_normal_one():
    chance = np.random.default_rng(0)
    baseline, gains = chance.normal(50, 40, size=(1, 400)), chance.normal(2, 5, size=(1, 400))
    half = 1.96 * gains.std() / 400**0.5
    assert interval(baseline + gains, baseline) == pytest.approx(
        (gains.mean() - half, gains.mean() + half), abs=0.05
    )


def test_with_three_seeds_the_interval_rarely_finds_a_difference_in_seed_noise(monkeypatch):
    monkeypatch.setattr(bootstrap, "SAMPLES", 200)
    chance = np.random.default_rng(0)

    def runs(gain):
        return gain + chance.normal(size=(3, 1)) + chance.normal(size=(3, 20))

    assert sum(low > 0 or high < 0 for low, high in (interval(runs(0), runs(0)) for _ in range(100))) <= 5
    assert interval(runs(12), runs(0))[0] > 0


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@a", "a;=1+1", "a\r=1+1", 'a",=1+1'])
@pytest.mark.parametrize("delimiter", ",;")
def test_no_cell_of_the_csv_is_a_formula(name, delimiter):
    text = Table([Row(name, 0, 1, {})], name, "CIDEr").csv()
    _, row = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    assert name in row[0]
    assert not any(cell.startswith(tuple("=+-@")) for cell in row)


def test_names_stay_text_in_every_format():
    name = "=a_b | <script> & 5%"
    rows = [
        Row(name, 2, 3, {"CIDEr": Spread(41.26, 1.04)}, 2_500_000, 1.5, Difference(1, -0.5, 2.5), 3e7, 8),
        Row("b", 0, 3, {}),
    ]
    table = Table(rows, baseline="b", metric="CIDEr")
    figures = "2 of 3  41.3 ± 1.0  +1.0 (-0.5, +2.5)  2.50 M      1.5      30.0              8.0"
    assert table.text().splitlines()[1] == f"{name}  {figures}"
    assert table.markdown().splitlines()[2].startswith(r"| =a\_b \| \<script\> \& 5% | 2 of 3 |")
    assert (
        r"=a\_b \textbar{} \textless{}script\textgreater{} \& 5\% & 2 of 3 & 41.3 $\pm$ 1.0" in table.latex()
    )
    first = next(csv.DictReader(io.StringIO(table.csv())))
    assert (first["variant"], first["CIDEr"], first["CIDEr low"]) == (f"'{name}", "41.26", "-0.5")
