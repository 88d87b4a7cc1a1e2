import re
import tomllib
from pathlib import Path

import pytest
import yaml

import lfan
from lfan.runtime.errors import LfanError
from tests.builders import load_network

PAGE = (Path(__file__).parents[1] / "docs/parts.md").read_text(encoding="utf-8")
EXAMPLE = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE, flags=re.DOTALL))


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The documented package, laid out as pip would install it, with two faulty entries."""
    ((group, entries),) = tomllib.loads(EXAMPLE["toml"])["project"]["entry-points"].items()
    entries |= {"lost": "my_parts:Absent", "wrong": "my_parts:Memory"}
    (tmp_path / "my_parts.py").write_text(EXAMPLE["python"])
    metadata = tmp_path / "my_parts-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: my-parts\nVersion: 1.0\n")
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.usefixtures("installed")
def test_the_documented_encoder_trains_and_captions(experiment, drawn, tmp_path):
    encoder = yaml.safe_load(EXAMPLE["yaml"])["model"]["encoder"]
    result = lfan.train(
        experiment, [f"model.encoder={encoder}", "training.epochs=1"], out=tmp_path / "run", meteor=False
    )
    assert load_network(result.run).encoder.gru.hidden_size == 24
    assert (
        lfan.Captioner.from_pretrained(result.run).caption(drawn / "test0000.mp4")
        == result.test.captions["test0000"]
    )


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize(
    ("name", "message"),
    [("my_grv", "Did you mean 'my_gru'"), ("lost", "cannot be loaded"), ("wrong", "subclass")],
)
def test_a_faulty_part_is_named(experiment, name, message):
    with pytest.raises(LfanError, match=message):
        lfan.train(experiment, [f"model.encoder.type={name}"])
