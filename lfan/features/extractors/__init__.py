"""The extractors that a recipe can name."""

from lfan.config.tables import PartTable
from lfan.features.extractors.base import Extractor

EXTRACTORS = PartTable(
    "lfan.extractors",
    Extractor,
    {
        "timm": "lfan.features.extractors.timm_image:TimmImage",
        "transformers": "lfan.features.extractors.hub:TransformersImage",
        "xclip": "lfan.features.extractors.xclip:XClip",
        "siglip": "lfan.features.extractors.siglip:Siglip",
        "i3d": "lfan.features.extractors.i3d:I3DMotion",
        "difference": "lfan.features.extractors.pixels:FrameDifference",
        "thumbnail": "lfan.features.extractors.pixels:Thumbnail",
        "pixels": "lfan.features.extractors.pixels:Pixels",
        "colour_regions": "lfan.features.extractors.pixels:ColourRegions",
        "faster_rcnn": "lfan.features.extractors.torchvision_rcnn:TorchvisionRegions",
        "detectron2": "lfan.features.extractors.detectron2_rcnn:Detectron2Regions",
        "detr": "lfan.features.extractors.detr:DetrRegions",
        "owlvit": "lfan.features.extractors.owlvit:OwlVitRegions",
        "vision_language": "lfan.features.extractors.vision_language:VisionLanguageTower",
    },
)
