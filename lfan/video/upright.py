"""Decoded frames to the RGB pictures that a player shows."""

from collections.abc import Callable
from pathlib import Path

import av
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import VideoReformatter
from PIL import Image

from lfan.video.colours import HLG, PQ, opaque, tone_map
from lfan.video.container import VideoError, check_frame_size

BT709, UNSPECIFIED, BT601, BT2020 = 1, 2, 6, 9  # colour tags, as ITU-T H.273 numbers them
MATRIX_NAMES = {BT709: "BT.709", BT601: "BT.601", BT2020: "BT.2020"}


class Upright:
    """Shows every frame as a player shows the first: at its size, in square pixels, turned and mirrored."""

    def __init__(
        self, path: Path, first: av.VideoFrame, pixel_aspect: float, warn: Callable[[str], None]
    ) -> None:
        self.path, self.warn = path, warn
        self.width, self.height = round(first.width * pixel_aspect), first.height
        check_frame_size(path, self.width, self.height)
        # PyAV's `rotation` mistakes a mirror for a half turn, so the display matrix is read directly:
        # x' = ax + cy, y' = bx + dy. `first.side_data` would tie the frame into a reference cycle.
        matrix = SideDataContainer(first).get("DISPLAYMATRIX")  # type: ignore[call-arg]
        a, b, _, c, d = memoryview(matrix).cast("i")[:5] if matrix else (1, 0, 0, 0, 1)
        sideways = abs(b) > abs(a)
        steps = {
            Image.Transpose.TRANSPOSE: sideways,
            Image.Transpose.FLIP_LEFT_RIGHT: (c if sideways else a) < 0,
            Image.Transpose.FLIP_TOP_BOTTOM: (b if sideways else d) < 0,
        }
        self.steps = [step for step, needed in steps.items() if needed]
        # PyAV 18's shared converter never ends its threads, and a forked process would wait for them.
        self.converter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Image.Image:
        curve = tone_map(frame.color_trc, frame.color_primaries != BT709) if _is_hdr(frame) else None
        if frame.colorspace == UNSPECIFIED:
            frame.colorspace = _usual_matrix(frame)
        try:
            image = self._converted(frame)
        except av.FFmpegError:
            image = self._with_usual_colours(frame)
        if curve:
            image = image.filter(curve)
        if image.mode == "RGBA":
            # Recorders of 32-bit AVI leave the fourth byte at zero, and players ignore it.
            is_unused = frame.format.name == "bgra" and not image.getbbox()
            image = image.convert("RGB") if is_unused else opaque(image)
        for step in self.steps:
            image = image.transpose(step)
        return image

    def _converted(self, frame: av.VideoFrame) -> Image.Image:
        layout = "rgba" if any(each.is_alpha for each in frame.format.components) else "rgb24"
        return Image.fromarray(self.converter.reformat(frame, self.width, self.height, layout).to_ndarray())

    def _with_usual_colours(self, frame: av.VideoFrame) -> Image.Image:
        """A tag that FFmpeg rejects is usually a recorder's mistake."""
        frame.colorspace = _usual_matrix(frame)
        frame.color_primaries = frame.color_trc = UNSPECIFIED
        try:
            image = self._converted(frame)
        except av.FFmpegError as error:
            reason = "FFmpeg cannot turn its pixels into RGB. Convert it to H.264."
            raise VideoError(self.path, reason) from error
        name = MATRIX_NAMES[frame.colorspace]
        self.warn(f"FFmpeg rejects its colour tags, so it is read as {name}. Its colours may be off.")
        return image


def _is_hdr(frame: av.VideoFrame) -> bool:
    return frame.color_trc in (PQ, HLG)


def _usual_matrix(frame: av.VideoFrame) -> int:
    """Players go by the size. Here an upright frame counts as it would on its side."""
    if _is_hdr(frame):
        return BT2020
    short, long = sorted((frame.width, frame.height))
    return BT709 if short > 576 or long >= 1280 else BT601
