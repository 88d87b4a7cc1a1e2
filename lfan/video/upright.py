"""Decoded frames to the RGB pictures that a player shows."""

from collections.abc import Callable
from pathlib import Path

import av
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import VideoReformatter
from PIL import Image

from lfan.video.container import VideoError, check_frame_size

BT709, UNSPECIFIED, BT601 = 1, 2, 6  # colour tags, as ITU-T H.273 numbers them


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
        try:
            rgb = self.converter.reformat(frame, self.width, self.height, "rgb24")
        except av.FFmpegError:
            rgb = self._with_usual_colours(frame)
        image = Image.fromarray(rgb.to_ndarray())
        for step in self.steps:
            image = image.transpose(step)
        return image

    def _with_usual_colours(self, frame: av.VideoFrame) -> av.VideoFrame:
        """A tag that FFmpeg rejects is usually a recorder's mistake. Players then go by the frame's size."""
        name, frame.colorspace = ("BT.709", BT709) if frame.height > 576 else ("BT.601", BT601)
        frame.color_primaries = frame.color_trc = UNSPECIFIED
        try:
            rgb = self.converter.reformat(frame, self.width, self.height, "rgb24")
        except av.FFmpegError as error:
            reason = "FFmpeg cannot turn its pixels into RGB. Convert it to H.264."
            raise VideoError(self.path, reason) from error
        self.warn(f"FFmpeg rejects its colour tags, so it is read as {name}. Its colours may be off.")
        return rgb
