"""An exported extractor gives the features that it gives in torch, for frames of any shape."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from lfan.exporting.graphs import framing_of, write_backbone
from lfan.exporting.int8 import quantize
from lfan.features.extractors import EXTRACTORS
from lfan.features.extractors.pixels import Thumbnail
from lfan.inference.graph import Graph
from tests.builders import require_hub_model

TOWER = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}


def built(kind, **settings):
    return EXTRACTORS[kind](EXTRACTORS[kind].Config(type=kind, **settings)).eval()


def frames_of(size, count):
    noise = np.random.default_rng(1).integers(256, size=(count, 6, 6, 3), dtype=np.uint8)
    return [Image.fromarray(each).resize(size) for each in noise]


@torch.no_grad()
def both_ways(extractor, file, frames, **options):
    """The first group's arrays from the graph, and from torch."""
    group, framing = extractor.groups(len(frames))[0], framing_of(extractor)
    ours = Graph(file, **options)({"pixels": np.stack([framing(frames[row]) for row in group])[:, None]})
    theirs = extractor(torch.stack([extractor.prepare(each) for each in frames])[:, None])
    return ours.values(), [
        each[group].numpy() for each in (theirs if isinstance(theirs, tuple) else [theirs])
    ]


@torch.no_grad()
def written(extractor, folder):
    write_backbone(extractor, framing_of(extractor), folder / "graph.onnx", "It")
    return folder / "graph.onnx"


@pytest.fixture
def tiny_xclip(tmp_path):
    vision = TOWER | {"image_size": 32, "patch_size": 16, "num_frames": 4, "mit_hidden_size": 16}
    config = transformers.XCLIPConfig(
        text_config=TOWER | {"vocab_size": 8}, vision_config=vision, projection_dim=16
    )
    transformers.XCLIPModel(config).save_pretrained(tmp_path / "xclip")
    pictures = transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    pictures.save_pretrained(tmp_path / "xclip")
    return built("xclip", model=str(tmp_path / "xclip"))


def test_xclip_sees_the_same_groups_and_changes_little_in_int8(tiny_xclip, tmp_path, monkeypatch):
    file = written(tiny_xclip, tmp_path)
    for count in (1, 2, 3, 8):
        (ours,), (theirs,) = both_ways(tiny_xclip, file, frames_of((75, 50), count))
        np.testing.assert_allclose(ours, theirs, atol=0.03)

    size = file.stat().st_size
    quantize(file)
    (rounded,), _ = both_ways(tiny_xclip, file, frames_of((75, 50), 8), is_int8=True)
    assert 0 < np.linalg.norm(rounded - ours) < 0.03 * np.linalg.norm(ours)
    assert file.stat().st_size < size * 0.7

    monkeypatch.setattr("lfan.inference.graph._overflows", lambda _: True)  # as on a processor without VNNI
    (exact,), _ = both_ways(tiny_xclip, file, frames_of((75, 50), 8), is_int8=True)
    np.testing.assert_allclose(exact, rounded, atol=1e-3)


def test_detr_takes_wide_and_tall_frames(tmp_path):
    require_hub_model("facebook/detr-resnet-50")
    file = written(detr := built("detr", short_side=96, regions=100), tmp_path)
    for size in [(128, 96), (96, 150)]:  # these need no resizing, which would reorder near ties
        for ours, theirs in zip(*both_ways(detr, file, frames_of(size, 1)), strict=True):
            theirs = theirs.clip(0, 1) if theirs.shape[-1] == 4 else theirs
            np.testing.assert_allclose(np.sort(ours, axis=1), np.sort(theirs, axis=1), atol=2e-3)


def test_a_subclass_that_prepares_frames_otherwise_is_not_exported():
    class Mirrored(Thumbnail):
        def prepare(self, frame):
            return super().prepare(frame).flip(-1)

    assert framing_of(built("thumbnail")) and not framing_of(Mirrored(Thumbnail.Config(type="own")))
