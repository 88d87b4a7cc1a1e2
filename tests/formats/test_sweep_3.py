"""Format version 3 of sweeps. `sweep-3.zip` is never regenerated.

It holds the header, the table and the table's records that a rerun gave the sweep of `v2.zip`.
"""

from pathlib import Path

import pytest

import lfan
from tests.formats.archives import read, unpack


@pytest.fixture(autouse=True)
def _unpacked(tmp_path, monkeypatch):
    for archive in ("v2.zip", "sweep-3.zip"):
        unpack(archive, tmp_path, monkeypatch)


def test_the_report_has_the_saved_verdict():
    (saved,) = read("sweep/table.json")["verdicts"]
    page = lfan.report("sweep", ["data.store=store"]).read_text(encoding="utf-8")
    assert f"On {saved['count']} test clips, {saved['subject']} scores {saved['score']:.1f}" in page
    assert lfan.inspect("sweep")["problems"] == []


def test_a_rerun_trains_nothing_and_gives_the_saved_figures():
    saved, runs = read("sweep/table.json"), sorted(Path("sweep/runs").iterdir())
    table = lfan.sweep("sweep.yaml", out="sweep", meteor=False).table
    assert sorted(Path("sweep/runs").iterdir()) == runs
    assert table.rows[1].difference == pytest.approx(saved["rows"][1]["difference"])
