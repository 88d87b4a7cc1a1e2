"""The shipped sweeps of the papers' tables."""

import csv
import io
import json
import shlex
from pathlib import Path

import pytest

import lfan
from lfan.runtime.errors import LfanError
from lfan.sweeps.papers import OTHER_SPLIT, quote
from lfan.sweeps.plan import plan_sweep, sweep_folder
from tests.builders import require_hub_model, write_yaml
from tests.docs.pages import ROOT, Page
from tests.features.layouts.projects import caption, write_joined, write_regions

SWEEPS = ROOT / "experiments/sweeps"
LFAN_SWEEPS = ["lfan-main", "lfan-stages", "lfan-graphs", "decoders"]
# The whole model's CIDEr, as each paper's abstract gives it.
CIDER = {"lfan": {"MSVD": 100.1, "MSR-VTT": 50.2}, "st2": {"MSVD": 111.8, "MSR-VTT": 60.3}}


def quoted_in(sweep, overrides, folder):
    config, cells = plan_sweep(SWEEPS / f"{sweep}.yaml", [*overrides, "seeds=[0]"], folder)
    assert len({cell.run for cell in cells}) == len(cells)
    return quote(config.paper, {cell.variant: cell.experiment.data for cell in cells}, SWEEPS)


@pytest.mark.parametrize(("folder", "dataset"), [("msvd", "MSVD"), ("msrvtt", "MSR-VTT")])
@pytest.mark.parametrize("sweep", [*LFAN_SWEEPS, "st2"])
def test_a_base_gets_its_own_datasets_scores(sweep, folder, dataset, tmp_path):
    bases = ["st2", "st2-clip4caption"] if sweep == "st2" else ["lfan", "lfan-rmn"]
    for base in bases:
        quoted = quoted_in(sweep, [f"base={ROOT}/experiments/{folder}/{base}.yaml"], tmp_path).values()
        assert {each.dataset for each in quoted} == {dataset}
        assert max(each.scores.get("CIDEr", 0) for each in quoted) == CIDER[bases[0]][dataset]
        assert not any(OTHER_SPLIT in each.note for each in quoted)


@pytest.mark.parametrize(
    ("sweep", "override"),
    [
        ("lfan-stages", f"base={ROOT}/experiments/msrvtt-stills/lfan.yaml"),
        ("st2", f"base={ROOT}/experiments/msrvtt-mini/st2.yaml"),
        ("decoders", "data.annotations=mine.csv"),
        ("decoders", "data.annotations.test=mine.csv"),
    ],
)
def test_other_data_gets_no_papers_scores(sweep, override, tmp_path):
    assert quoted_in(sweep, [override], tmp_path) == {}


def test_scores_for_no_variant_are_refused(tmp_path):
    paper = {"MSVD": {"base": "msvd", "source": "a paper", "scores": {"b": {"CIDEr": 1}}}}
    file = write_yaml(tmp_path / "sweep.yaml", {"base": "msvd", "variants": {"a": {}}, "paper": paper})
    with pytest.raises(LfanError, match="`paper` has scores for 'b'"):
        plan_sweep(file, [], tmp_path)


def test_bases_on_the_command_line_are_merged_and_get_a_folder_of_their_own(tmp_path):
    file, typed = SWEEPS / "decoders.yaml", ["base=[msrvtt, lfan-small]"]
    experiment = plan_sweep(file, typed, tmp_path)[1][0].experiment
    assert (experiment.data.videos, experiment.recipe.frames) == ("msrvtt/videos", 4)
    folders = [sweep_folder(file, it, None) for it in ([], typed, ["base=experiments/msrvtt/lfan.yaml"])]
    assert [it.name for it in folders] == ["decoders", "decoders-msrvtt-lfan-small", "decoders-msrvtt-lfan"]


@pytest.mark.parametrize("base", ["lfan", "lfan-rmn"])
def test_an_ablation_reads_only_its_stream_whatever_the_source(base, tmp_path):
    typed = [f"base={ROOT}/experiments/msvd/{base}.yaml", "seeds=[0]"]
    _, cells = plan_sweep(SWEEPS / "lfan-stages.yaml", typed, tmp_path)
    streams = [list(it.experiment.data.features or it.experiment.recipe.streams) for it in cells[1:4]]
    assert streams == [["appearance"], ["motion"], ["regions"]]
    with pytest.raises(LfanError, match="`only_streams` names 'sound'"):
        plan_sweep(SWEEPS / "lfan-stages.yaml", [*typed, "only_streams=[sound]"], tmp_path)


def test_the_stage_ablation_runs_on_files_in_rmns_layout(tmp_path, monkeypatch):
    monkeypatch.setenv("LFAN_DATA", str(tmp_path))
    for folder in ("msvd", "rmn"):
        (tmp_path / folder).mkdir()
    for split, numbers in {"train": range(4), "val": [4, 5], "test": [6, 7]}.items():
        lines = "".join(f"vid{number + 1}\t{caption(number)}\n" for number in numbers)
        (tmp_path / f"msvd/sents_{split}_lc_nopunc.txt").write_text(lines)
    write_joined(tmp_path / "rmn/msvd_features.h5", range(8))
    write_regions(tmp_path / "rmn/msvd_region_feature.h5", range(8))
    narrow = [f"model.{part}=8" for part in ("encoder.width", "encoder.bilstm_width", "decoder.width")]
    small = ["seeds=[0]", "training.epochs=1", "search.max_tokens=3", "text.word_vectors=null", *narrow]
    typed = [f"base={ROOT}/experiments/msvd/lfan-rmn.yaml", "data.row_ids=vid1..vid8", *small]
    result = lfan.sweep(SWEEPS / "lfan-stages.yaml", typed, out=tmp_path / "out", meteor=False)
    assert [row.finished for row in result.table.rows] == [1] * 6
    (model,) = tmp_path.glob("out/runs/motion-alone-*/model/model.json")
    assert list(json.loads(model.read_text())["streams"]) == ["motion"]


def test_the_documented_decoder_sweep_runs_on_real_msvd_clips(data_root, cli, tmp_path, monkeypatch):
    require_hub_model("timm/resnet18.a1_in1k")
    monkeypatch.setenv("LFAN_DATA", str(data_root))
    monkeypatch.chdir(tmp_path)
    Path("experiments").symlink_to(ROOT / "experiments")
    command = next(it.text for it in Page("docs/papers.md").examples() if "lfan-trial" in it.text)
    result = cli(*shlex.split(command)[1:], "seeds=[0]")
    assert result.code == 0, result.err

    (folder,) = Path("runs/sweeps").iterdir()
    title, page = "paper's CIDEr (full MSVD)", lfan.report(folder).read_text(encoding="utf-8")
    rows = list(csv.DictReader(io.StringIO((folder / "table.csv").read_text())))
    found = [(row["variant"], row["seeds finished"], row[title]) for row in rows]
    assert found == [("LSTM", "1", ""), ("GRU", "1", ""), ("LSTM + GRU", "1", "100.1")]
    markdown, latex = ((folder / f"table.{it}").read_text(encoding="utf-8") for it in ("md", "tex"))
    for text in (result.out, markdown, latex, page):
        assert "CIDEr (full MSVD)" in text and "100.1" in text
    for text in (" ".join(result.err.split()), markdown, page):
        assert OTHER_SPLIT in text
