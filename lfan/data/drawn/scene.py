"""What the constructed tasks share: the frame, the colours, and painting shapes."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw

SIDE, FRAMES, FPS = 96, 12, 6
COLOURS = {"red": "#e53935", "green": "#43c047", "blue": "#3c6cff", "yellow": "#fde335", "white": "#f5f5f5"}
COLOURS |= {"cyan": "#2fd8e0", "purple": "#b13ce6"}
TIMES = [frame / (FRAMES - 1) for frame in range(FRAMES)]


class Shape(NamedTuple):
    colour: str
    x: float
    y: float
    radius: float
    form: str = "circle"


class Scene(NamedTuple):
    frames: list[list[Shape]]
    shade: int  # of the grey background
    captions: list[str]

    def pictures(self) -> list[Image.Image]:
        pictures = [Image.new("RGB", (SIDE, SIDE), (self.shade,) * 3) for _ in self.frames]
        for picture, shapes in zip(pictures, self.frames, strict=True):
            pen = ImageDraw.Draw(picture)
            for colour, x, y, radius, form in shapes:
                left, top, right, bottom = box = x - radius, y - radius, x + radius, y + radius
                if form == "triangle":
                    pen.polygon([(x, top), (right, bottom), (left, bottom)], COLOURS[colour])
                else:
                    (pen.ellipse if form == "circle" else pen.rectangle)(box, COLOURS[colour])
        return pictures


def colours_for(split: str, count: int, chance: random.Random, shift: int = 0) -> Sequence[str]:
    """Distinct colours in a random order. A seventh of their sets is kept for each held-out split.

    A set is held out in every order, so that training gives no hint of the order either way.
    """
    while True:
        chosen = chance.sample(range(len(COLOURS)), count)
        if {0: "test", 1: "validation"}.get((sum(chosen) + shift) % len(COLOURS), "train") == split:
            return [[*COLOURS][number] for number in chosen]
