"""Estimates against real runs, on a clock that counts work in place of time."""

import json
import shutil
from collections import Counter

import pytest

import lfan
from lfan.features.featurizer import Featurizer
from lfan.kinds import Network
from lfan.runtime.errors import LfanError
from lfan.training.dry_run import estimate, rehearsal
from lfan.training.loop import Trainer

SHORT = ["training.epochs=2", "data.store=null"]
COUNTED = ("extraction", "training", "captioning")


@pytest.fixture
def work(monkeypatch):
    """By stage, the streams extracted, the steps taken and the clips captioned. Each takes a second."""
    done = Counter()

    def count(stage, owner, method, amount):
        original = getattr(owner, method)

        def counting(*arguments):
            done[stage] += amount(arguments[1])
            return original(*arguments)

        monkeypatch.setattr(owner, method, counting)

    count("extraction", Featurizer, "start", lambda prepared: len(prepared.windows))
    count("training", Trainer, "step", lambda _: 1)
    count("captioning", Network, "rank", len)
    monkeypatch.setattr(estimate, "clock", done.total)
    return done


def counted(seconds):
    return pytest.approx([seconds[stage] for stage in COUNTED])


def size_of(folder, pattern):
    return sum(file.stat().st_size for file in folder.glob(pattern))


def test_a_little_work_foretells_a_runs_work_and_size_and_leaves_nothing(experiment, work, tmp_path):
    found = lfan.estimate_training(experiment, SHORT, out=(out := tmp_path / "runs/a"), meteor=False)
    assert list(tmp_path.iterdir()) == []
    assert work["extraction"] < found.seconds["extraction"] / 10
    work.clear()
    lfan.train(experiment, SHORT, out=out, meteor=False)
    assert [work[stage] for stage in COUNTED] == counted(found.seconds)
    assert (found.clips, found.steps) == (30, work["training"])
    assert found.disk[out] == pytest.approx(size_of(out, "**/*.*"), rel=0.3)

    files, longer = sorted(tmp_path.rglob("*")), [*SHORT, "training.epochs=3"]
    more = lfan.estimate_training(experiment, longer, out=out, meteor=False)
    assert (more.clips, more.steps, more.disk[out]) == (0, found.steps / 2, 0)
    assert sorted(tmp_path.rglob("*")) == files
    with pytest.raises(LfanError, match="another config"):
        lfan.estimate_training(experiment, [*SHORT, "seed=1"], out=out)


def test_a_sweep_counts_shared_streams_and_runs_once_and_finished_ones_never(experiment, work, tmp_path):
    variants = {"one stream less": {"only_streams": ["motion", "regions"]}, "all": {}, "the same": {}}
    (file := tmp_path / "sweep.yaml").write_text(json.dumps({"base": str(experiment), "variants": variants}))
    typed, out = ["training.epochs=1", "data.store=null", "seeds=[0,1]"], tmp_path / "out"
    found = lfan.estimate_sweep(file, typed, out=out, meteor=False)
    assert list(tmp_path.iterdir()) == [file]
    work.clear()
    lfan.sweep(file, typed, out=out, meteor=False)
    assert [work[stage] for stage in COUNTED[:2]] == [found.seconds[stage] for stage in COUNTED[:2]]
    assert work["captioning"] == pytest.approx(found.seconds["captioning"] + found.seconds["scoring"])
    assert (found.runs, found.clips) == (4, 30)
    again = lfan.estimate_sweep(file, typed, out=out, meteor=False)
    assert (again.runs, again.clips, again.steps) == (0, 0, 0)


def test_the_command_prints_an_estimate_and_keeps_no_drawn_clips(experiment, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(rehearsal, "CLIPS_TO_SCORE", (2, 4))  # so that this data set counts as large
    drawn = "data={drawn: {task: order, train: 6, validation: 2, test: 2}, annotations: null, videos: null}"
    result = cli("train", experiment, drawn, "data.store=store", "--dry-run", "--no-meteor")
    assert result.code == 0, result.err
    titles = [line.split()[0] for line in result.out.splitlines()]
    assert titles == ["Time", *estimate.STAGES, "Disk", "Disk", "Memory"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("data.annotations=absent.csv", "does not exist"),
        ("recipe.streams.appearance.weights=absent.pt", "Cannot load the weights"),
        ("text.word_vectors=absent.txt", "does not exist"),
        ("only_streams=[motion]", "no stream of regions"),
    ],
)
def test_it_finds_what_would_stop_the_run(experiment, tmp_path, override, message):
    with pytest.raises(LfanError, match=message):
        lfan.estimate_training(experiment, [*SHORT, override], out=tmp_path / "run", meteor=False)
    assert list(tmp_path.iterdir()) == []


def test_a_damaged_video_among_those_tried_stops_it_unless_that_is_allowed(experiment, drawn, tmp_path):
    (shutil.copytree(drawn, videos := tmp_path / "videos") / "train0000.mp4").write_bytes(b"no video")
    typed = [*SHORT, f"data.videos={videos}", "training.epochs=1"]
    with pytest.raises(LfanError, match=r"cannot be read: .*train0000"):
        lfan.estimate_training(experiment, typed, out=tmp_path / "run", meteor=False)
    typed.append("data.skip_missing=true")
    assert lfan.estimate_training(experiment, typed, out=tmp_path / "run", meteor=False).steps > 0
