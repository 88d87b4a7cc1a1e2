"""Four discs that differ only in colour. One follows, passes or hits another, and two drift apart from them.

Played backwards, "red follows blue" has the same frames and is "blue follows red"; likewise for "hits".
Points and directions in the frame are complex numbers.
"""

import cmath
import random
from itertools import combinations, product

from lfan.data.drawn.scene import COLOURS, SIDE, TIMES, Scene, Shape, colours_for

RELATIONS = ("follows", "passes", "hits")
RADIUS, BYSTANDERS = 5, 2
CLEARANCE = 3 * RADIUS  # between the centres of a bystander and any other disc
LEAST_ANGLE = 0.6  # in radians, between a bystander's course and any other, so that it follows nothing

Path = list[complex]  # a point for each frame


def relations_scene(split: str, chance: random.Random) -> Scene:
    relation = chance.choice(RELATIONS)
    agent, patient = colours_for(split, 2, chance, shift=2 * RELATIONS.index(relation))
    others = chance.sample([colour for colour in COLOURS if colour not in (agent, patient)], BYSTANDERS)
    while True:
        courses = [_direction(chance) for _ in range(1 + BYSTANDERS)]
        shapes = [_pair(relation, chance), *([_drift(chance)] for _ in others)]
        groups = [
            [[centre + course * point for point in path] for path in paths]
            for paths, course, centre in zip(shapes, courses, [_point(chance) for _ in courses], strict=True)
        ]
        if _is_clear(groups, courses):
            break
    paths = dict(zip([agent, patient, *others], (path for group in groups for path in group), strict=True))
    frames = [
        [Shape(colour, round(path[at].real), round(path[at].imag), RADIUS) for colour, path in paths.items()]
        for at in range(len(TIMES))
    ]
    return Scene(frames, chance.randrange(60), [f"{agent} {relation} {patient}"])


def _pair(relation: str, chance: random.Random) -> list[Path]:
    """The agent's path and the patient's, along the real axis and around zero."""
    length, times = chance.uniform(40, 60), [time - 0.5 for time in TIMES]
    if relation == "follows":
        gap = chance.uniform(3, 4) * RADIUS
        return [[0.8 * length * time + ahead * gap / 2 for time in times] for ahead in (-1, 1)]
    if relation == "passes":
        aside = chance.choice([-1.3j, 1.3j]) * RADIUS
        return [[length * time + aside for time in times], [length * time / 3 - aside for time in times]]
    return [
        [length * min(time, 0) - RADIUS for time in times],
        [length * max(time, 0) + RADIUS for time in times],
    ]


def _drift(chance: random.Random) -> Path:
    length = chance.uniform(15, 50)
    return [length * (time - 0.5) for time in TIMES]


def _point(chance: random.Random) -> complex:
    return complex(*(chance.uniform(3 * RADIUS, SIDE - 3 * RADIUS) for _ in "xy"))


def _direction(chance: random.Random) -> complex:
    return cmath.rect(1, chance.uniform(0, cmath.tau))


def _is_clear(groups: list[list[Path]], courses: list[complex]) -> bool:
    points = [point for group in groups for path in group for point in path]
    if any(not RADIUS <= each < SIDE - RADIUS for point in points for each in (point.real, point.imag)):
        return False
    for (first, one_way), (second, other_way) in combinations(zip(groups, courses, strict=True), 2):
        apart = (abs(a - b) for one, other in product(first, second) for a, b in zip(one, other, strict=True))
        if abs(cmath.phase(one_way / other_way)) < LEAST_ANGLE or min(apart) < CLEARANCE:
            return False
    return True
