"""An extractor's preprocessing as plain data, so that an exported model can do it without torch."""

from typing import Annotated

import numpy as np
from PIL.Image import Image, Resampling
from pydantic import Field

from lfan.config.schema import Config

Side = Annotated[int, Field(gt=0, le=8192)]


class Framing(Config):
    """Resize, crop the centre, and standardise. Sizes are (width, height)."""

    size: tuple[Side, Side] | Side  # one number is the short side, and keeps the shape
    longest: Side | None = None  # a limit to the long side
    crop: tuple[Side, Side] | None = None
    round_crop: bool = False  # an odd margin is split as torchvision does it, and not as transformers
    resample: Resampling = Resampling.BILINEAR
    mean: tuple[float, float, float] = (0, 0, 0)  # of values from 0 to 1
    std: tuple[float, float, float] = (1, 1, 1)

    @property
    def is_fixed(self) -> bool:
        """Whether frames of any shape give pixels of one."""
        return bool(self.crop) or isinstance(self.size, tuple)

    def __call__(self, frame: Image) -> np.ndarray:
        """Bytes [H, W, 3]. The graph does the rest."""
        frame = frame.resize(self._resized(*frame.size), self.resample)
        if self.crop:
            margins = (np.array(frame.size) - self.crop) / 2
            left, top = (margins.round() if self.round_crop else margins).astype(int).tolist()
            frame = frame.crop((left, top, left + self.crop[0], top + self.crop[1]))
        return np.asarray(frame)

    def _resized(self, width: int, height: int) -> tuple[int, int]:
        if isinstance(self.size, tuple):
            return self.size
        short, long = sorted((width, height))
        sides = self.size, int(self.size * long / short)
        if self.longest and self.size * long / short > self.longest:
            sides = max(1, round(self.longest * short / long)), self.longest
        return sides if width < height else sides[::-1]
