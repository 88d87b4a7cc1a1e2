import json
import logging
import os
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import lfan
from lfan.checkpoint.model_folder import Checkpoint
from lfan.cli import main
from lfan.data.drawn import DrawnConfig, draw_dataset
from tests.builders import TINY_EXPERIMENT, load_network, require_hub_model, write_yaml


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def data_root():
    """The folder of real data."""
    root = Path(os.environ.get("LFAN_DATA", ""))
    if not (root / "msrvtt-mini").is_dir():
        pytest.skip("needs the real data: set LFAN_DATA")
    return root.absolute()


@pytest.fixture(scope="session")
def xclip():
    require_hub_model("microsoft/xclip-base-patch32")


@pytest.fixture(scope="session")
def siglip():
    require_hub_model("google/siglip2-base-patch16-224")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return torch.device(request.param)


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """A folder of drawn clips with their captions.jsonl."""
    return draw_dataset(DrawnConfig(train=20, validation=5, test=5), tmp_path_factory.mktemp("drawn")).parent


@pytest.fixture(scope="session")
def drawn_rows(drawn):
    return [json.loads(line) for line in (drawn / "captions.jsonl").read_text().splitlines()]


@pytest.fixture(scope="session")
def experiment(drawn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("experiment")
    data = {
        "annotations": str(drawn / "captions.jsonl"),
        "videos": str(drawn),
        "store": str(folder / "store"),
    }
    return write_yaml(folder / "tiny.yaml", TINY_EXPERIMENT | {"data": data})


@pytest.fixture(scope="session")
def trained(experiment, tmp_path_factory):
    """One finished run. Tests must not change it."""
    return lfan.train(experiment, out=tmp_path_factory.mktemp("trained"), meteor=False)


@pytest.fixture(scope="session")
def jolted(trained, tmp_path_factory):
    """That run with noisy weights. So short a training may give all clips one caption, and hide a mix-up."""
    run = shutil.copytree(trained.run, tmp_path_factory.mktemp("jolted") / "run")
    model, chance = Checkpoint.read(run), torch.Generator().manual_seed(0)
    network = load_network(run)
    for parameter in network.parameters():
        parameter.data += torch.randn(parameter.shape, generator=chance)
    replace(model, weights=network.state_dict()).write(run / "model")
    return run


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process. An exception that would be a traceback fails the test."""
    log = logging.getLogger("lfan")
    for setting in ("handlers", "propagate", "level"):
        monkeypatch.setattr(log, setting, getattr(log, setting))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["lfan", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return run
