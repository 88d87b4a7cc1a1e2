"""ROUGE-L as the COCO scorer defines it."""

from collections.abc import Iterable

BETA = 1.2  # how much more recall counts than precision


def rouge_l(prediction: str, references: Iterable[str]) -> float:
    """From 0 to 100, for texts whose tokens are joined by single spaces.

    The best precision and the best recall may come from different references.
    """
    tokens = prediction.split(" ")
    places: dict[str, int] = {}  # for each token, a bit for each place at which the prediction has it
    for place, token in enumerate(tokens):
        places[token] = places.get(token, 0) | 1 << place
    all_places = (1 << len(tokens)) - 1
    longest, recall = 0, 0.0
    for reference in references:
        # The bit-parallel longest common subsequence. `row` is a row of the usual dynamic programme,
        # with a zero bit wherever the length grows by one.
        row, words = all_places, reference.split(" ")
        for word in words:
            if matches := row & places.get(word, 0):
                row = ((row + matches) | (row - matches)) & all_places
        common = len(tokens) - row.bit_count()
        longest, recall = max(longest, common), max(recall, common / len(words))
    precision = longest / len(tokens)
    return 100 * (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision) if longest else 0.0
