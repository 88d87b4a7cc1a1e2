"""The quick start's task: one coloured shape crosses the frame."""

import random

from lfan.data.drawn.scene import FRAMES, SIDE, Scene, Shape

RADII = {"small": 10, "large": 19}
DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}
CHOICES = {
    "size": [*RADII],
    "colour": ["red", "green", "blue", "yellow", "white"],
    "shape": ["circle", "square", "triangle"],
    "direction": [*DIRECTIONS],
}
PHRASINGS = (
    "a {size} {colour} {shape} moves {direction}",
    "a {size} {colour} {shape} slides {direction}",
    "the {size} {colour} {shape} is moving {direction}",
)


def shapes_scene(split: str, chance: random.Random) -> Scene:
    words = {name: chance.choice(options) for name, options in CHOICES.items()}
    radius, (step_x, step_y) = RADII[words["size"]], DIRECTIONS[words["direction"]]
    reach = SIDE / 2 - radius - 2
    aside, shade = chance.uniform(-reach, reach), chance.randrange(60)
    frames = []
    for index in range(FRAMES):
        ahead = reach * (2 * index / (FRAMES - 1) - 1)
        x, y = SIDE / 2 + ahead * step_x + aside * step_y, SIDE / 2 + ahead * step_y + aside * step_x
        frames.append([Shape(words["colour"], x, y, radius, words["shape"])])
    return Scene(frames, shade, [phrasing.format(**words) for phrasing in PHRASINGS])
