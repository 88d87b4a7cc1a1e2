import csv
import io

import pytest

from lfan.metrics.verdict import Verdict
from lfan.sweeps.table import Gain, Row, Spread, Table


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
        Row(name, 2, 3, {"CIDEr": Spread(41.26, 1.04)}, 2_500_000, 1.5, Gain(1, -0.5, 2.5), 3e7, 8),
        Row("b", 0, 3, {}),
    ]
    table = Table(rows, "b", "CIDEr", [Verdict(name, "CIDEr", 41.26, 9, "clips", {})])
    figures = "2 of 3  41.3 ± 1.0  +1.0 (-0.5, +2.5)  2.50 M      1.5      30.0              8.0"
    assert table.text().splitlines()[1] == f"{name}  {figures}"
    assert table.markdown().splitlines()[2].startswith(r"| =a\_b \| \<script\> \& 5% | 2 of 3 |")
    assert r"On 9 clips, =a\_b \| \<script\> \& 5% scores" in table.markdown().splitlines()[-1]
    assert (
        r"=a\_b \textbar{} \textless{}script\textgreater{} \& 5\% & 2 of 3 & 41.3 $\pm$ 1.0" in table.latex()
    )
    first = next(csv.DictReader(io.StringIO(table.csv())))
    assert (first["variant"], first["CIDEr"], first["CIDEr low"]) == (f"'{name}", "41.26", "-0.5")
