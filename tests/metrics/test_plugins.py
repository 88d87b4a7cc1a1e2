"""The metric of docs/parts.md, wherever a scorer is used."""

import json
import re
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import pytest

import lfan
from lfan.config import plugins
from lfan.data.clips import group_by_video
from lfan.data.formats.records import read_records
from lfan.runtime.errors import LfanError

PAGE = (Path(__file__).parents[2] / "docs/parts.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"## A metric\n.*?```\w+\n(.*?)```", PAGE, flags=re.DOTALL)[1]
REFERENCES = {"a": ["a cat", "a pet"], "b": "two dogs"}


@pytest.fixture
def load(tmp_path):
    def run(source=EXAMPLE):
        (tmp_path / "recall.py").write_text(source)
        plugins.load_plugin(tmp_path / "recall.py")

    before = list(plugins.LOCAL_PARTS)
    yield run
    plugins.LOCAL_PARTS[:] = before


def test_it_scores_dictionaries_and_files_without_torch(load, tmp_path):
    load()
    expected = {"Recall": pytest.approx((200 / 3 + 50) / 2)}
    assert lfan.score({"a": "A cat", "b": "dogs"}, REFERENCES, scorer="recall") == expected
    (tmp_path / "a.txt").write_text("a A cat\nb dogs\n")
    (tmp_path / "b.json").write_text(json.dumps(REFERENCES))
    options = ["--references", "b.json", "--plugin", "recall.py", "--scorer", "recall", "--json"]
    command = [sys.executable, "-X", "importtime", "-m", "lfan", "score", "a.txt", *options]
    result = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
    assert json.loads(result.stdout) == expected
    assert "torch" not in {line.split("|")[-1].strip() for line in result.stderr.splitlines()}


def test_it_chooses_checkpoints_and_heads_sweeps_and_reports(load, experiment, drawn, tmp_path):
    load()
    common = {"training.epochs": 2, "scoring": {"type": "recall"}}
    sweep = {
        "base": str(experiment),
        "common": common,
        "seeds": [0],
        "variants": {"a": None, "b": {"training.lr": 1e-5}},
    }
    (tmp_path / "sweep.yaml").write_text(json.dumps(sweep))
    result = lfan.sweep(tmp_path / "sweep.yaml", out=tmp_path / "sweep")
    assert "Recall difference" in result.table.csv()
    assert result.table.rows[1].difference is not None

    run = min(result.folder.rglob("run.json")).parent
    evaluation = lfan.evaluate(run, "validation")
    words = {
        clip.video_id: set(" ".join(clip.captions).lower().split())
        for clip in group_by_video(read_records(drawn / "captions.jsonl"))
    }
    recall = fmean(
        100 * len(words[video] & set(text.split())) / len(words[video])
        for video, text in evaluation.captions.items()
    )
    assert evaluation.scores == {"Recall": pytest.approx(recall)} and recall > 0
    history = json.loads((run / "history.json").read_text())
    assert max(epoch["validation_score"] for epoch in history) == pytest.approx(recall)

    page = lfan.report(run, pictures=0).read_text(encoding="utf-8")
    assert re.search(r"<th>Recall</th>\s*<td>[\d.]+\s*<small>\([\d.]+ to [\d.]+\)", page)
    assert "Recall" in lfan.report(result.folder).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("main_metric", "name", "must name its metric"),
        ("score_video", "score", "must define score_video"),
        ("return 100", "return float('nan')", "gave nan for 'a'"),
        ("return 100", "100", "gave None for 'a'"),
    ],
)
def test_a_faulty_metric_is_named(load, old, new, message):
    load(EXAMPLE.replace(old, new))
    with pytest.raises(LfanError, match=f"'recall' {message}"):
        lfan.score({"a": "cat"}, REFERENCES, scorer="recall")
