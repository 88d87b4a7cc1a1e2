"""Region extractors, on random weights."""

import importlib.util
import pickle

import numpy as np
import pytest
import torch
import transformers
from torchvision.models import get_model
from torchvision.models.detection import fasterrcnn_resnet50_fpn
from torchvision.ops import box_iou
from torchvision.transforms.functional import pil_to_tensor

from lfan.features.extractors.regions import cell_regions, pad_regions
from lfan.features.extractors.torchvision_rcnn import TorchvisionRegions
from lfan.runtime.errors import LfanError

HAS_DETECTRON2 = importlib.util.find_spec("detectron2") is not None
needs_detectron2 = pytest.mark.skipif(not HAS_DETECTRON2, reason="needs detectron2: see environment.yml")
SMALL = {"short_side": 96, "proposals": 12, "regions": 14}


def assert_distinct_then_masked(found, width):
    count = found.mask.sum()
    assert found.values.shape == (1, SMALL["regions"], width)
    assert 0 < count <= SMALL["proposals"]
    assert found.mask[0, :count].all()
    assert not found.values[0, count:].any()
    boxes = torch.tensor(found.boxes[0, :count])
    assert box_iou(boxes, boxes).triu(1).max() <= 0.5 + 1e-4


def test_a_cell_has_the_box_of_its_part_of_the_map():
    feature_map = torch.zeros(1, 1, 4, 4)
    feature_map[..., :2, 2:] = 1
    values, boxes, _ = cell_regions(feature_map, grid=2)
    assert boxes[values[..., 0] == 1].tolist() == [[0.5, 0.0, 1.0, 0.5]]


@pytest.mark.parametrize(
    ("model", "width"), [("resnet18", 512), ("test_vit", 64), ("swin_tiny_patch4_window7_224", 768)]
)
def test_cells_come_from_convolutional_and_token_models(features, model, width):
    assert features(type="timm", model=model, weights="random", cells=2).values.shape == (1, 4, width)


def test_a_frame_without_detections_is_masked():
    one = torch.ones(1, 3), torch.tensor([[10.0, 10, 40, 20]])
    _, boxes, mask = pad_regions([one, (torch.ones(0, 3), torch.ones(0, 4))], count=2, size=(20, 40))
    assert mask.tolist() == [[True, False], [False, False]]
    assert boxes[0, 0].tolist() == [0.25, 0.5, 1, 1]


def test_a_detector_that_finds_nothing_gives_only_masked_regions(features, tmp_path):
    name = "fasterrcnn_mobilenet_v3_large_fpn"  # it drops unlikely proposals
    state = get_model(name, weights_backbone=None).state_dict()
    state["rpn.head.cls_logits.bias"].fill_(-50)
    torch.save(state, tmp_path / "blind.pth")
    found = features(type="faster_rcnn", model=name, weights=str(tmp_path / "blind.pth"), **SMALL)
    assert found.values.shape == (1, SMALL["regions"], 1024)
    assert not any(array.any() for array in found.arrays().values())


def test_bfloat16_does_not_round_torchvisions_boxes(middle_frame):
    settings = {"type": "faster_rcnn", "model": "fasterrcnn_mobilenet_v3_large_fpn", "weights": "random"}
    extractor = TorchvisionRegions(TorchvisionRegions.Config(**settings, **SMALL)).eval()
    extractor.model.rpn.head.bbox_pred.bias.data.fill_(0.1)  # off the anchors' whole numbers
    with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16):
        _, boxes, _, _ = extractor.detect(extractor.prepare(middle_frame))
    assert (boxes != boxes.bfloat16()).any()


def test_detr_boxes_are_the_libraries_own_in_order_of_confidence(features, middle_frame, tmp_path):
    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1])
    sizes = {
        "d_model": 16,
        "encoder_ffn_dim": 16,
        "decoder_ffn_dim": 16,
        "encoder_layers": 1,
        "decoder_layers": 1,
    }
    config = transformers.DetrConfig(
        backbone=None,
        use_timm_backbone=False,
        use_pretrained_backbone=False,
        backbone_config=backbone,
        num_queries=9,
        num_labels=1,
        init_std=0.5,
        **sizes,
    )
    model = transformers.DetrForObjectDetection(config).eval()
    processor = transformers.DetrImageProcessor(size={"shortest_edge": 48, "longest_edge": 80})
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)

    with torch.no_grad():
        output = model(**processor(middle_frame, return_tensors="pt"))
    (expected,) = processor.post_process_object_detection(output, threshold=0, target_sizes=[(1, 1)])
    best = expected["scores"].topk(4).indices
    found = features(type="detr", model=str(tmp_path), regions=4)
    assert found.boxes[0] == pytest.approx(expected["boxes"][best].clamp(0, 1).numpy(), abs=1e-4)
    assert found.values[0] == pytest.approx(output.last_hidden_state[0, best].numpy(), abs=1e-3)


def test_torchvision_regions_are_what_the_whole_model_pools(features, middle_frame, tmp_path):
    model = fasterrcnn_resnet50_fpn(
        weights_backbone=None, min_size=96, max_size=160, rpn_post_nms_top_n_test=12
    )
    torch.save(model.state_dict(), tmp_path / "weights.pth")
    seen = {}
    model.roi_heads.register_forward_pre_hook(lambda _, inputs: seen.update(boxes=inputs[1][0]))
    model.roi_heads.box_predictor.register_forward_hook(
        lambda _, inputs, outputs: seen.update(values=inputs[0], logits=outputs[0])
    )
    with torch.no_grad():
        model.eval()([pil_to_tensor(middle_frame) / 255])
    best = seen["logits"].softmax(dim=1)[:, 1:].amax(dim=1).argmax()

    found = features(type="faster_rcnn", weights=str(tmp_path / "weights.pth"), **SMALL)
    assert_distinct_then_masked(found, 1024)
    assert found.boxes[0, 0] * [128, 96, 128, 96] == pytest.approx(seen["boxes"][best].numpy(), abs=0.1)
    assert found.values[0, 0] == pytest.approx(seen["values"][best].numpy(), rel=0.01, abs=0.05)


@needs_detectron2
@pytest.mark.parametrize(("model", "width"), [("R_50_C4_1x", 2048), ("R_50_FPN_1x", 1024)])
def test_detectron2_loads_a_checkpoint_in_the_zoo_format(features, tmp_path, model, width):
    from lfan.features.extractors.detectron2_rcnn import Detectron2Regions

    stream = {"type": "detectron2", "model": f"COCO-Detection/faster_rcnn_{model}.yaml", **SMALL}
    torch.manual_seed(0)  # as for `weights: random`
    state = Detectron2Regions(Detectron2Regions.Config(**stream, weights="random")).model.state_dict()
    arrays = {key: value.numpy() for key, value in state.items()}
    path = tmp_path / "model_final.pkl"

    path.write_bytes(pickle.dumps({"model": {key: 0.5 * value for key, value in arrays.items()}}, protocol=2))
    halved = features(**stream, weights=str(path))
    path.write_bytes(pickle.dumps({"model": arrays, "__author__": "Detectron2 Model Zoo"}))
    found = features(**stream, weights=str(path))
    assert_distinct_then_masked(found, width)
    assert np.array_equal(found.values, features(**stream, weights="random").values)
    assert not np.array_equal(found.values, halved.values)

    del arrays["roi_heads.box_predictor.cls_score.weight"]
    path.write_bytes(pickle.dumps({"model": arrays}))
    with pytest.raises(LfanError, match=r"lacks .*cls_score.*fbaipublicfiles"):
        features(**stream, weights=str(path))


@needs_detectron2
def test_a_cascade_is_refused(features):
    with pytest.raises(LfanError, match="cascade heads"):
        features(type="detectron2", model="Misc/cascade_mask_rcnn_R_50_FPN_1x.yaml", weights="random")


@pytest.mark.skipif(HAS_DETECTRON2, reason="detectron2 is installed")
def test_without_detectron2_the_error_says_how_to_get_it(features):
    with pytest.raises(LfanError, match=r"environment\.yml"):
        features(type="detectron2")
