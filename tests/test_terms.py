"""What a model says of the terms of its sources."""

import shutil
from pathlib import Path

import pytest

import lfan
from lfan.checkpoint.description import Description
from lfan.checkpoint.finding import STARTERS
from lfan.checkpoint.model_folder import read_description
from lfan.checkpoint.terms import OWN_DATA, RESEARCH, TERMS, UNRECORDED, terms_of
from lfan.config.loading import load_yaml
from tests.formats.archives import unpack

OF_THE_STARTER = {"google/siglip2-base-patch16-224": "Apache 2.0"} | dict.fromkeys(
    ["MSR-VTT", "MSVD", "VATEX", "Flickr30k"], "research use only"
)


def test_the_starter_is_for_research_only():
    assert lfan.inspect("starter")["terms"] == OF_THE_STARTER


def test_every_licence_is_the_one_that_the_manual_gives():
    rows = (Path(__file__).parents[1] / "docs/sources.md").read_text(encoding="utf-8").splitlines()
    for source, terms in TERMS.items():
        assert terms == RESEARCH or any(source in row and row.endswith(f"| {terms} |") for row in rows), (
            source
        )


@pytest.mark.parametrize(
    ("extractor", "expected"),
    [
        ({"type": "timm", "model": "resnet18.a1_in1k"}, {"timm/resnet18.a1_in1k": "Apache 2.0"}),
        ({"type": "timm", "model": "resnet18.a1_in1k", "weights": "/private/own.pt"}, {"own.pt": "unknown"}),
        ({"type": "timm", "model": "resnet18.a1_in1k", "weights": "random"}, {}),
        (
            {"type": "xclip", "model": "microsoft/xclip-base-patch32@abc"},
            {"microsoft/xclip-base-patch32": "MIT"},
        ),
        ({"type": "xclip", "model": "someone/xclip-base-patch32"}, {"someone/xclip-base-patch32": "unknown"}),
        ({"type": "i3d"}, {"i3d": "unknown"}),
        ({"type": "detectron2"}, {"detectron2's model zoo": "CC BY-SA 3.0"}),
        ({"type": "difference"}, {}),
    ],
)
def test_a_backbone_and_a_decoder_have_their_own_terms_or_unknown_ones(extractor, expected):
    values = read_description(STARTERS["starter-2"]).plain() | {
        "recipe": load_yaml({"streams": {"appearance": extractor}}),
        "model": {"encoder": "mean_pool", "decoder": "pretrained"},
        "made_from": [OWN_DATA],
    }
    terms = terms_of(Path(), Description.parse(values, "the test"))
    assert terms == expected | {"google/flan-t5-small": "Apache 2.0", OWN_DATA: "unknown"}


def test_terms_pass_from_a_teacher_to_a_start_and_outlast_it(experiment, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    lfan.train(experiment, ["training.epochs=1", "data.teacher=starter"], out=first, meteor=False)
    lfan.train(experiment, ["training.epochs=1", f"start_from.run={first}"], out=second, meteor=False)
    shutil.rmtree(first)
    more = ["training.epochs=2", f"start_from.run={first}"]
    (second / "model/weights.safetensors").unlink()  # so that resuming writes the model again
    lfan.train(experiment, more, out=second, meteor=False)
    alone = shutil.move(second / "model", tmp_path / "alone")
    assert lfan.inspect(alone)["terms"] == OF_THE_STARTER | {OWN_DATA: "unknown"}


def test_an_older_model_has_unknown_sources_unless_its_run_names_the_starter(tmp_path, monkeypatch):
    unpack("v3.zip", tmp_path, monkeypatch)
    assert terms_of(Path("tuned"))[UNRECORDED] == "unknown"
    config = Path("tuned/config.yaml")
    config.write_text(config.read_text().replace("run: start", "run: starter-2"))
    assert terms_of(Path("tuned")).items() > OF_THE_STARTER.items()
