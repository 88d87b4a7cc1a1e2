"""What an ordinary screen shows of HDR and of transparency."""

from functools import cache

import numpy as np
from PIL import Image, ImageFilter

PQ, HLG = 16, 18  # the HDR transfer functions, as ITU-T H.273 numbers them
WHITE_NITS = 203  # a sheet of paper in HDR, by ITU-R BT.2408
KNEE = 0.5  # light up to this share of white is kept, and all above it is squeezed into the rest
BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593])
BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
FAINT = 32  # levels out of 255


@cache
def tone_map(transfer: int, is_wide_gamut: bool) -> ImageFilter.Color3DLUT:
    """A filter from PQ or HLG to BT.709.

    FFmpeg's scaler takes seconds to set up for this, and then either clips highlights or dims everything.
    """
    levels = np.linspace(0, 1, 65)
    signal = np.stack(np.meshgrid(levels, levels, levels, indexing="ij")[::-1], axis=-1)  # red varies fastest
    light = (_pq_nits if transfer == PQ else _hlg_nits)(signal) / WHITE_NITS
    if is_wide_gamut:
        light = (light @ BT2020_TO_BT709.T).clip(min=0)
    peak = light.max(axis=-1, keepdims=True).clip(min=KNEE)  # scaling the channels alike keeps the hue
    excess = (peak - KNEE) / (1 - KNEE)
    light *= (KNEE + (1 - KNEE) * excess / (1 + excess)) / peak
    return ImageFilter.Color3DLUT(len(levels), (light ** (1 / 2.4)).astype(np.float32))


def _pq_nits(signal: np.ndarray) -> np.ndarray:
    """The light that ITU-R BT.2100 gives for RGB [..., 3] from 0 to 1."""
    power = signal ** (1 / 78.84375)
    return 10_000 * ((power - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * power)) ** (
        1 / 0.1593017578125
    )


def _hlg_nits(signal: np.ndarray) -> np.ndarray:
    """Likewise, on a display of 1,000 nits."""
    highlights = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, highlights)
    return 1000 * scene * (scene @ BT2020_LUMINANCE)[..., None] ** 0.2


def opaque(picture: Image.Image) -> Image.Image:
    """RGB, with white behind what is transparent. A white title, which that would hide, gets black."""
    if not picture.has_transparency_data:
        return picture.convert("RGB")
    layer = picture if picture.mode == "RGBA" else picture.convert("RGBA")
    if layer.getchannel("A").getextrema()[0] == 255:
        return layer.convert("RGB")
    on_white = _on("white", layer)
    return on_white if _contrast(on_white) > FAINT else max(on_white, _on("black", layer), key=_contrast)


def _on(colour: str, layer: Image.Image) -> Image.Image:
    canvas = Image.new("RGB", layer.size, colour)
    canvas.paste(layer, mask=layer)
    return canvas


def _contrast(picture: Image.Image) -> int:
    return int(np.ptp(np.asarray(picture.convert("L"))))
