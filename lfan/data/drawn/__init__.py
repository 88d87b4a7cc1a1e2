"""A constructed data set that needs no download: one coloured shape crossing the frame in each clip."""

import json
import random
from collections.abc import Iterable
from pathlib import Path

import av
from PIL import Image, ImageDraw
from pydantic import PositiveInt

from lfan.config.schema import Config
from lfan.io.files import atomic_path, write_text
from lfan.runtime.progress import track

SIDE, FRAMES, FPS = 96, 12, 6
COLOURS = {"red": "#e53935", "green": "#43c047", "blue": "#3c6cff", "yellow": "#fde335", "white": "#f5f5f5"}
SHAPES = ("circle", "square", "triangle")
RADII = {"small": 10, "large": 19}
DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
CHOICES = {"size": [*RADII], "colour": [*COLOURS], "shape": [*SHAPES], "direction": [*DIRECTIONS]}
PHRASINGS = (
    "a {size} {colour} {shape} moves {direction}",
    "a {size} {colour} {shape} slides {direction}",
    "the {size} {colour} {shape} is moving {direction}",
)


class DrawnConfig(Config):
    """Clips in each split."""

    train: PositiveInt = 400
    validation: PositiveInt = 40
    test: PositiveInt = 60


def draw_dataset(config: DrawnConfig, folder: Path) -> Path:
    """Draw the clips that `folder` lacks. Returns the annotation file, which lies beside them."""
    clips = [(f"{split}{number:04d}", split) for split, count in config for number in range(count)]
    lines = []
    for video_id, split in track(clips, "Drawing"):
        chance = random.Random(video_id)
        scene = {name: chance.choice(options) for name, options in CHOICES.items()}
        if not (path := folder / f"{video_id}.mp4").exists():
            _write_video(path, _draw_frames(chance, **scene))
        captions = [phrasing.format(**scene) for phrasing in PHRASINGS]
        lines.append(json.dumps({"video_id": video_id, "split": split, "captions": captions}) + "\n")
    write_text(folder / "captions.jsonl", "".join(lines))
    return folder / "captions.jsonl"


def _draw_frames(
    chance: random.Random, size: str, colour: str, shape: str, direction: str
) -> list[Image.Image]:
    radius, (step_x, step_y) = RADII[size], DIRECTIONS[direction]
    reach = SIDE / 2 - radius - 2
    aside, shade = chance.uniform(-reach, reach), chance.randrange(60)
    frames = []
    for index in range(FRAMES):
        ahead = reach * (2 * index / (FRAMES - 1) - 1)
        x, y = SIDE / 2 + ahead * step_x + aside * step_y, SIDE / 2 + ahead * step_y + aside * step_x
        frames.append(Image.new("RGB", (SIDE, SIDE), (shade, shade, shade)))
        pen = ImageDraw.Draw(frames[-1])
        left, top, right, bottom = x - radius, y - radius, x + radius, y + radius
        if shape == "triangle":
            pen.polygon([(x, top), (right, bottom), (left, bottom)], COLOURS[colour])
        else:
            (pen.ellipse if shape == "circle" else pen.rectangle)((left, top, right, bottom), COLOURS[colour])
    return frames


def _write_video(path: Path, frames: Iterable[Image.Image]) -> None:
    """FFV1 in RGB is lossless and makes no choices, so a clip is the same on every run and every CPU."""
    with (
        atomic_path(path) as temporary,
        av.open(str(temporary.absolute()), "w", format="mp4", options={"fflags": "bitexact"}) as container,
    ):
        stream = container.add_stream("ffv1", rate=FPS, options={"threads": "1"})
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = SIDE, SIDE, "bgr0"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode(None))
