"""How often a model says that constructed black frames, colour bars and title cards show no scene.

python experiments/starter-2/blanks.py MODEL [SEED]
"""

import random
import sys
from collections import Counter
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFont

import lfan

SIZE, EACH = (320, 240), 20
TITLES = [
    *("THE END", "Chapter 3", "Thanks for watching", "Summer 2019", "Episode 12\nThe Return", "SUBSCRIBE"),
    *("Part One", "Directed by\nthe second unit", "Safety Training\nModule 4", "Coming soon", "Intermission"),
    *("How to bake bread", "A day at the zoo", "Quarterly report", "Six months later", "Welcome"),
]
BARS = [(1, 1, 1), (1, 1, 0), (0, 1, 1), (0, 1, 0), (1, 0, 1), (1, 0, 0), (0, 0, 1), (0, 0, 0)]


def colour(chance: random.Random) -> tuple[int, ...]:
    return chance.choice([(0, 0, 0), (255, 255, 255), tuple(chance.choices(range(256), k=3))])


def plain(chance: random.Random) -> Image.Image:
    grain = np.random.default_rng(chance.randrange(2**32)).normal(
        0, chance.choice([0, 2, 5]), (*SIZE[::-1], 1)
    )
    return Image.fromarray((colour(chance) + grain).clip(0, 255).astype(np.uint8))


def bars(chance: random.Random) -> Image.Image:
    rows = np.array([BARS[: chance.choice([7, 8])]] * 4) * chance.choice([191, 255])
    if chance.random() < 0.5:
        rows[3] = np.linspace(0, 255, rows.shape[1])[:, None]
    return Image.fromarray(rows.astype(np.uint8)).resize(SIZE, Image.Resampling.NEAREST)


def title(chance: random.Random) -> Image.Image:
    picture = Image.new("RGB", SIZE, ground := colour(chance))
    ink, font = "black" if sum(ground) > 380 else "white", ImageFont.load_default(chance.randrange(18, 34))
    ImageDraw.Draw(picture).text((160, 120), chance.choice(TITLES), ink, font, anchor="mm", align="center")
    return picture


KINDS: list[Callable[[random.Random], Image.Image]] = [plain, bars, title]

if __name__ == "__main__":
    captioner, chance = lfan.Captioner.from_pretrained(sys.argv[1]), random.Random(" ".join(sys.argv[2:]))
    for kind in KINDS:
        results = list(captioner.caption_many(kind(chance) for _ in range(EACH)))
        print(
            kind.__name__,
            f"{sum(it.blank for it in results)} of {EACH}",
            Counter(it.caption for it in results),
        )
