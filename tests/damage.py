"""Seeded damage for the fuzz tests. LFAN_FUZZ_SCALE multiplies the number of cases."""

import os
import random
from contextlib import suppress
from copy import deepcopy

from lfan.runtime.errors import LfanError

SCALE = int(os.environ.get("LFAN_FUZZ_SCALE", "1"))
NUMBERS = [*map(bytes.fromhex, ["00000000", "ffffffff", "7fffffff", "ffffff7f", "00000001"]), bytes(64)]
JSON_PIECES = [*b'[] {} , : " null true -1 0 1e999'.split(), *[b" ", b"\n"] * 3]
YAML_PIECES = [
    *rb"""[ ] { } , . - # ' " &a *a ~ ? | = !!int !!set !!bool .nan .inf -1 0 1e999 0x1 2024-01-01 1:30 yes
    "\0" "\ud800" "\U99999999" null [] {}""".split(),
    *[b": ", b"\n", b"\n  ", b"\t", b"\n<<: ", b"\nbase: ", b"\nrecipe: ", b" type: ", b"\n---\n"],
    b"9" * 400,
]


def damaged_copies(content, count, pieces=NUMBERS):
    """Each copy has a few bytes changed, parts dropped, repeated or cut off, or `pieces` put in."""
    for seed in range(count * SCALE):
        chance, copy = random.Random(seed), bytearray(content)
        for _ in range(chance.choice([1, 1, 2, 5])):
            at, piece = chance.randrange(len(copy) + 1), chance.choice(pieces)
            span = chance.randrange(1, 16)
            length, replacement = chance.choice(
                [
                    *[(1, chance.randbytes(1)), (len(piece), piece), (0, piece)] * 3,
                    (span, b""),
                    (0, copy[at : at + span]),
                    (len(copy), b""),
                ]
            )
            copy[at : at + length] = replacement
        yield bytes(copy)


def mistyped_copies(content, count, strangers=()):
    """In each copy of these lists and dicts, one or two items are dropped or become something else."""
    others = [None, True, 0, -1, 10**18, 0.5, float("nan"), "", "a", "\ud800", [], [[]], [0], {}, {"a": {}}]
    for seed in range(count * SCALE):
        chance, top = random.Random(seed), [deepcopy(content)]
        for _ in range(chance.choice([1, 2])):
            holder, key = top, 0
            while isinstance(item := holder[key], list | dict) and item and chance.random() < 0.9:
                holder, key = item, chance.choice(list(item if isinstance(item, dict) else range(len(item))))
            if holder is not top and chance.random() < 0.2:
                del holder[key]
            else:
                holder[key] = deepcopy(chance.choice([*others, *strangers]))
        yield top[0]


def fuzz(path, copies, read):
    """Any exception but an LfanError fails. So does damage that is never refused, or always."""
    results = []
    for content in copies:
        path.write_bytes(content)
        results.append(False)
        with suppress(LfanError):
            read()
            results[-1] = True
    assert set(results) == {False, True}
