"""The extractors that a recipe can name."""

from lfan.config.tables import PartTable
from lfan.extraction.extractors.base import Extractor

EXTRACTORS = PartTable(
    "lfan.extractors",
    Extractor,
    {
        "timm": "lfan.extraction.extractors.timm_image:TimmImage",
        "transformers": "lfan.extraction.extractors.transformers_image:TransformersImage",
        "xclip": "lfan.extraction.extractors.xclip:XClip",
        "siglip": "lfan.extraction.extractors.siglip:Siglip",
        "i3d": "lfan.extraction.extractors.i3d:I3DMotion",
        "difference": "lfan.extraction.extractors.difference:FrameDifference",
        "thumbnail": "lfan.extraction.extractors.pixels:Thumbnail",
        "colour_regions": "lfan.extraction.extractors.pixels:ColourRegions",
        "faster_rcnn": "lfan.extraction.extractors.torchvision_rcnn:TorchvisionRegions",
        "detectron2": "lfan.extraction.extractors.detectron2_rcnn:Detectron2Regions",
        "detr": "lfan.extraction.extractors.detr:DetrRegions",
    },
)
