"""Three discs stand still, and each in turn swells and shrinks. Only the order of those events differs."""

import random
from itertools import combinations

from lfan.data.drawn.scene import FRAMES, SIDE, Scene, Shape, colours_for

DISCS, RADIUS, LARGEST = 3, 6, 15
SWELLING = (0.5, 1, 1, 0.5)  # through the frames of one event


def order_scene(split: str, chance: random.Random) -> Scene:
    colours = colours_for(split, DISCS, chance)
    while True:
        places = [complex(*(chance.randrange(LARGEST, SIDE - LARGEST) for _ in "xy")) for _ in colours]
        if all(abs(one - other) > LARGEST + RADIUS for one, other in combinations(places, 2)):
            break
    frames = []
    for frame in range(FRAMES):
        turn, moment = divmod(frame, len(SWELLING))
        radii = [RADIUS] * DISCS
        radii[turn] += round(SWELLING[moment] * (LARGEST - RADIUS))
        frames.append([Shape(colours[disc], at.real, at.imag, radii[disc]) for disc, at in enumerate(places)])
    return Scene(frames, chance.randrange(60), ["{} swells then {} then {}".format(*colours)])
