"""What the two Faster R-CNN back ends share: how proposals become a frame's regions."""

import math

from PIL.Image import Image
from torch import Tensor

from lfan.config.schema import Probability
from lfan.features.extractors.base import Count, Extractor, Regions, Side
from lfan.features.extractors.regions import pad_regions
from lfan.pretrained.weights import PRETRAINED, Weights


class RcnnRegions(Extractor):
    """Ranks proposals by their likeliest object class, drops near-duplicates and keeps the best.

    A region's box is its proposal's, since that is where its features were pooled.
    """

    class Config(Extractor.Config):
        weights: Weights = PRETRAINED
        regions: Count = 36
        short_side: Side = 600
        proposals: Count = 300
        max_overlap: Probability = 0.5  # intersection over union

    stream_kind = "regions"
    rows_per_pass = 1

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.regions = config.regions
        self.max_overlap = config.max_overlap
        self.short_side = config.short_side
        self.long_side = math.ceil(config.short_side * 5 / 3)

    def prepare(self, frame: Image) -> Tensor:
        """RGB bytes at the detector's input size."""
        from torchvision.transforms.functional import pil_to_tensor, resize

        return pil_to_tensor(resize(frame, self.short_side, max_size=self.long_side))

    def detect(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor, tuple[int, int]]:
        """One prepared frame's proposals.

        Returns features [P, D], boxes [P, 4], object-class probabilities [P, classes],
        and the (H, W) of the image that the boxes refer to.
        """
        raise NotImplementedError

    def forward(self, pixels: Tensor) -> Regions:
        from torchvision.ops import nms

        found = []
        for image in pixels[:, 0]:
            features, boxes, probabilities, size = self.detect(image)
            best = nms(boxes, probabilities.amax(dim=1), self.max_overlap)[: self.regions]
            found.append((features[best], boxes[best]))
        return pad_regions(found, self.regions, size)
