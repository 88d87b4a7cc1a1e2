"""The SigLIP extractor against transformers' own, and its eight-bit layers against exact ones."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from torch import nn

from lfan.features.extractors.int8 import Int8Linear, has_int8
from lfan.features.extractors.siglip import Siglip
from lfan.features.featurizer import Featurizer
from lfan.features.reading import features_of
from lfan.features.recipe import Recipe
from lfan.runtime.errors import LfanError
from lfan.runtime.lanes import in_lanes
from lfan.video.reader import VideoError
from tests.builders import write_video

CPU = torch.device("cpu")
TOWER = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2}
needs_int8 = pytest.mark.skipif(not has_int8(CPU), reason="needs an x86 CPU")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Of a SigLIP with random weights."""
    folder = tmp_path_factory.mktemp("siglip")
    text = TOWER | {"vocab_size": 9, "bos_token_id": 0, "eos_token_id": 1}
    config = transformers.SiglipConfig(text_config=text, vision_config=TOWER | {"image_size": 48})
    transformers.SiglipModel(config).save_pretrained(folder)
    transformers.SiglipImageProcessor(size={"height": 48, "width": 48}).save_pretrained(folder)
    return str(folder)


@torch.no_grad()
def features(folder, frame, **settings):
    extractor = Siglip(Siglip.Config(type="siglip", model=folder, **settings)).eval()
    extractor.placed_on(CPU)
    return extractor(extractor.prepare(frame)[None, None])


@pytest.fixture
def frame():
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)).resize((90, 60))


def test_it_gives_what_transformers_gives(folder, frame):
    pixels = transformers.AutoImageProcessor.from_pretrained(folder)(frame, return_tensors="pt")[
        "pixel_values"
    ]
    expected = transformers.SiglipModel.from_pretrained(folder).vision_model(pixels).pooler_output
    torch.testing.assert_close(features(folder, frame), expected.detach(), atol=5e-3, rtol=0)


@needs_int8
def test_eight_bits_change_the_features_a_little(folder, frame):
    exact = features(folder, frame)
    assert 0 < (features(folder, frame, int8=True) - exact).norm() < 0.05 * exact.norm()


@needs_int8
@torch.no_grad()
def test_neither_an_extreme_row_nor_an_extreme_value_among_zeros_spoils_the_result():
    layer, rows = nn.Linear(512, 8), torch.randn(3, 512)
    layer.weight += 0.05  # so that errors with one sign add up
    rows[0] *= 1000
    rows[1] = 0
    rows[1, :2] = torch.tensor([30, -0.17])
    errors = (Int8Linear(layer)(rows) - layer(rows)).norm(dim=1) / layer(rows).norm(dim=1)
    assert errors.max() < 0.05


@needs_int8
def test_clips_in_lanes_get_the_features_that_they_get_alone(folder, tmp_path, monkeypatch):
    stream = {"type": "siglip", "model": folder, "int8": True}
    recipe = Recipe.parse({"frames": 3, "streams": {"a": stream}}, "test")
    noise = np.random.default_rng(0).integers(256, size=(5, 4, 32, 32, 3), dtype=np.uint8)
    clips = {str(at): write_video(tmp_path / f"{at}.mp4", list(frames)) for at, frames in enumerate(noise)}
    clips["2"].write_bytes(b"no video")
    featurizer = Featurizer(recipe, CPU)
    with monkeypatch.context() as patch:
        patch.setattr("lfan.features.featurizer.in_lanes", lambda _, *job: in_lanes(3, *job))
        outcomes = dict(features_of(featurizer, clips, {name: ["a"] for name in clips}))
    assert list(outcomes) == list(clips)
    assert isinstance(outcomes.pop("2"), VideoError)
    for video, made in outcomes.values():
        np.testing.assert_allclose(made["a"].values, featurizer(video, ["a"])["a"].values, atol=2e-3)


def test_another_kind_of_model_is_refused_with_the_remedy(tmp_path):
    transformers.ViTConfig().save_pretrained(tmp_path)
    transformers.ViTImageProcessor().save_pretrained(tmp_path)
    with pytest.raises(LfanError, match="Set its `type` to transformers"):
        Siglip(Siglip.Config(type="siglip", model=str(tmp_path)))
