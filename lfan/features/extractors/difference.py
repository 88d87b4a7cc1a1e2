"""Motion without weights: how each part of the frame changes around an instant."""

from pydantic import PositiveFloat
from torch import Tensor

from lfan.features.extractors.base import Side
from lfan.features.extractors.pixels import Thumbnail


class FrameDifference(Thumbnail):
    """A row is the later thumbnail minus the earlier one, in grey: size × size values."""

    class Config(Thumbnail.Config):
        size: Side = 12
        seconds: PositiveFloat = 0.4  # between the two frames

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.offsets = (-config.seconds / 2, config.seconds / 2)

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels[:, 1] - pixels[:, 0]).mean(dim=1).flatten(1)
