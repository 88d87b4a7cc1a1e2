"""OWL-ViT's regions, on a small model with random weights."""

import json
import string

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from torchvision.ops import box_convert, box_iou

from lfan.features.extractors.owlvit import OwlVitRegions
from lfan.runtime.errors import LfanError

TOWER = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
SIDE, WORDS = 64, ("dog", "kettle")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("owlvit")
    letters = [*string.ascii_lowercase, *(f"{letter}</w>" for letter in string.ascii_lowercase)]
    tokens = ["!", *letters, "<|startoftext|>", "<|endoftext|>"]
    (folder / "vocab.json").write_text(json.dumps({token: at for at, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    transformers.CLIPTokenizer.from_pretrained(folder, pad_token="!").save_pretrained(folder)
    text = TOWER | {
        "vocab_size": len(tokens),
        "bos_token_id": len(tokens) - 2,
        "eos_token_id": len(tokens) - 1,
    }
    vision = TOWER | {"image_size": SIDE, "patch_size": 16}
    torch.manual_seed(0)
    config = transformers.OwlViTConfig(text_config=text, vision_config=vision, projection_dim=16)
    model = transformers.OwlViTForObjectDetection(config)
    model.box_head.dense2.weight.data.normal_(std=1e-3)  # or every box is a point or the whole frame
    model.save_pretrained(folder)
    transformers.OwlViTImageProcessor(size={"height": SIDE, "width": SIDE}).save_pretrained(folder)
    return folder


def extractor_of(folder, **settings):
    settings = {"long_side": SIDE, "words": WORDS, "regions": 16, "max_overlap": 1} | settings
    return OwlVitRegions(OwlVitRegions.Config(type="owlvit", model=str(folder), **settings)).eval()


@torch.no_grad()
def regions_of(extractor, width, height):
    frame = Image.fromarray(np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8))
    pixels = extractor.prepare(frame)
    return pixels, extractor(pixels[None, None])


def test_at_full_size_the_regions_are_the_libraries_own_in_order_of_confidence(folder):
    pixels, found = regions_of(extractor_of(folder), 90, 90)
    words = transformers.AutoTokenizer.from_pretrained(folder)(list(WORDS), padding=True, return_tensors="pt")
    with torch.no_grad():
        own = transformers.OwlViTForObjectDetection.from_pretrained(folder)(
            pixel_values=pixels[None], **words
        )
    order = own.logits[0].amax(dim=-1).argsort(descending=True)
    torch.testing.assert_close(found.values[0], own.class_embeds[0, order])
    torch.testing.assert_close(
        found.boxes[0], box_convert(own.pred_boxes[0, order], "cxcywh", "xyxy").clamp(0, 1)
    )


def test_a_smaller_frame_keeps_its_shape_and_has_boxes_in_its_own_coordinates(folder):
    extractor = extractor_of(folder, long_side=48)
    extractor.model.box_head.dense2.weight.data.zero_()
    extractor.model.box_head.dense2.bias.data.zero_()
    pixels, found = regions_of(extractor, 300, 200)
    assert pixels.shape == (3, 32, 48)
    assert found.mask[0].tolist() == [True] * 6 + [False] * 10
    # With no offset, a box is one patch large, and centred on its patch's lower right corner.
    corners = sorted(found.boxes[0, :6, :2].round(decimals=2).tolist())
    expected = [[(column + 0.5) / 3, (row + 0.5) / 2] for column in range(3) for row in range(2)]
    np.testing.assert_allclose(corners, expected, atol=0.01)


def test_near_duplicates_are_left_out(folder):
    extractor = extractor_of(folder, max_overlap=0.5)
    extractor.model.box_head.dense2.bias.data[2:] = 3  # large boxes, which overlap
    _, found = regions_of(extractor, 64, 64)
    boxes = found.boxes[found.mask]
    assert 1 < len(boxes) < 16
    assert box_iou(boxes, boxes).triu(1).max() <= 0.5


def test_a_frame_larger_than_the_models_square_is_refused(folder):
    with pytest.raises(LfanError, match="at most 64 pixels"):
        extractor_of(folder, long_side=65)
