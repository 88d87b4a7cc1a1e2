"""Ordering shots by their pictures and their captions together.

A piece is a shot, or a part of one that a caption covers or leaves. S counts shots, and P pieces.
"""

import logging
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from lfan.features.store.source import Source
from lfan.inference.library.reading import LibraryRow
from lfan.searching.shots import Shots
from lfan.searching.words import WordIndex, stems

# What all of the query's words add to a cosine. `benchmarks/quality/search.py` chooses the first.
MODELS_WEIGHT = 0.08
USERS_WEIGHT = 0.2  # more than cosines differ by, so that a name which no picture shows is found
# People describe a scene, and not one shot of it. So those within some seconds have this share of the cosine.
CONTEXT_SHARE, CONTEXT_SECONDS = 0.5, 15
LEAST_OVERLAP = 0.5  # of the shorter of a shot and a row, since their cuts may differ
LEAST_GAP = 1.0  # seconds between captions that are a piece of their own
ALIKE = 0.9  # the cosine from which neighbouring parts of a long shot are one match

log = logging.getLogger(__name__)

Piece = tuple[int, float, float, LibraryRow | None]  # the shot's number, a start, an end, and what is said


@dataclass(frozen=True)
class Match:
    """`start` and `end` are in seconds on the player's clock. Scores compare only within one query."""

    path: Path
    start: float
    end: float
    score: float
    caption: str | None


class Ranking:
    def __init__(self, shots: Shots, rows: Iterable[LibraryRow]) -> None:
        self._vectors, self._paths = torch.from_numpy(shots.vectors), list(shots.files)
        self._files = np.repeat(range(len(self._paths)), [len(its) for _, its in shots.files.values()])
        self._scenes = _Scenes(shots)
        by_content: dict[object, list[LibraryRow]] = defaultdict(list)
        for row in rows:
            by_content[row.fingerprint or (row.path.resolve(), row.stamp)].append(row)
        pieces = [
            piece
            for path, (source, numbers) in shots.files.items()
            for piece in _pieces(shots.spans, numbers, _rows_of(path, source, by_content))
        ]
        if by_content and not any(row for *_, row in pieces):
            log.warning("None of the captions is of these videos as they are now, so only pictures count.")
        self._shots = np.array([piece[0] for piece in pieces], int)
        self._spans = np.array([piece[1:3] for piece in pieces])
        self._captions = [row and row.caption for *_, row in pieces]
        self._words = WordIndex(_weighted_stems(row) if row else {} for *_, row in pieces)

    def scores(self, query: str, embedding: Tensor) -> np.ndarray:
        """[P], from the query and its `embedding` [D]."""
        cosines = (self._vectors @ embedding.half()).float().numpy()
        pictures = (1 - CONTEXT_SHARE) * cosines + CONTEXT_SHARE * self._scenes.cosines(cosines)
        return pictures[self._shots] + self._words.scores(query)

    def best(self, query: str, embedding: Tensor, count: int) -> list[Match]:
        if not len(self._shots):
            return []
        scores, matches = self.scores(query, embedding), list[Match]()
        is_taken = np.zeros(len(scores), bool)
        for piece in np.argsort(-scores):
            if len(matches) == count:
                break
            if not is_taken[piece]:
                first, last = (self._reach(piece, step, is_taken) for step in (-1, 1))
                is_taken[first : last + 1] = True
                start, end = round(float(self._spans[first, 0]), 3), round(float(self._spans[last, 1]), 3)
                path = self._paths[self._files[self._shots[piece]]]
                matches.append(Match(path, start, end, round(float(scores[piece]), 4), self._captions[piece]))
        return matches

    def _reach(self, piece: int, step: int, is_taken: np.ndarray) -> int:
        """The farthest piece that goes on showing the same, so that one long shot does not fill the list."""
        shot, reached = self._shots[piece], piece
        while 0 <= (beside := reached + step) < len(self._shots) and not is_taken[beside]:
            earlier, other = min(reached, beside), self._shots[beside]
            is_joined = self._files[other] == self._files[shot] and np.isclose(
                self._spans[earlier, 1], self._spans[earlier + 1, 0], rtol=0, atol=0.01
            )
            is_alike = self._vectors[other] @ self._vectors[shot] >= ALIKE
            if not (is_joined and is_alike and self._captions[beside] == self._captions[piece]):
                break
            reached = beside
        return reached


class _Scenes:
    """Each shot with those around it in its file, weighted by their seconds."""

    def __init__(self, shots: Shots) -> None:
        middles, self._seconds = shots.spans.mean(axis=1), shots.spans[:, 1] - shots.spans[:, 0]
        self._bounds, self._lengths = np.zeros((len(middles), 2), int), np.ones(len(middles))
        for _, numbers in shots.files.values():
            reach = middles[numbers, None] + [-CONTEXT_SECONDS, CONTEXT_SECONDS]
            self._bounds[numbers] = numbers.start + np.searchsorted(middles[numbers], reach)
        vectors, seconds = torch.from_numpy(shots.vectors), torch.from_numpy(self._seconds).float()
        for number, (first, stop) in enumerate(self._bounds.tolist()):
            self._lengths[number] = (seconds[first:stop] @ vectors[first:stop].float()).norm()

    def cosines(self, of_shots: np.ndarray) -> np.ndarray:
        """A query's cosine with each shot [S] to that with each scene's mean [S]."""
        totals = np.r_[0, np.cumsum(of_shots * self._seconds)][self._bounds]
        return (totals[:, 1] - totals[:, 0]) / self._lengths


def _rows_of(path: Path, source: Source, by_content: dict[object, list[LibraryRow]]) -> list[LibraryRow]:
    """Copies of a video share its rows, unless they have their own. The first format knew only stamps."""
    stamped = Path(source.path), f"{source.size}:{source.modified_ns}"
    rows = by_content.get(source.fingerprint) or by_content.get(stamped, [])
    if len(paths := {row.path for row in rows}) < 2:
        return rows
    own = min(paths, key=lambda each: (each != path.absolute(), each))
    return [row for row in rows if row.path == own]


def _pieces(spans: np.ndarray, numbers: range, rows: Sequence[LibraryRow]) -> Iterator[Piece]:
    """Of one file's shots, whose `spans` [S, 2] are at `numbers`, in order."""
    starts, ends = spans[numbers].T.tolist()
    covering: list[list[Piece]] = [[] for _ in numbers]
    for row in sorted((it for it in rows if it.corrected or not it.blank), key=lambda it: it.start or 0):
        since, until = row.start or 0, row.end or np.inf
        for place in range(bisect(ends, since), bisect(starts, until)):
            start, end = max(starts[place], since), min(ends[place], until)
            if end - start >= LEAST_OVERLAP * min(ends[place] - starts[place], until - since):
                covering[place].append((numbers[place], start, end, row))
    for number, start, end, pieces in zip(numbers, starts, ends, covering, strict=True):
        for piece in [*pieces, None]:
            until = piece[1] if piece else end
            if until - start > (LEAST_GAP if pieces else 0):
                yield number, start, until, None
            if piece:
                yield piece
                start = max(start, piece[2])


def _weighted_stems(row: LibraryRow) -> dict[str, float]:
    """Beside a corrected caption, the keywords are probably still the model's."""
    of_keywords = USERS_WEIGHT if row.edited and not row.corrected else MODELS_WEIGHT
    of_caption = USERS_WEIGHT if row.corrected else MODELS_WEIGHT
    weights = dict.fromkeys(stems(" ".join(row.keywords)), of_keywords)
    return weights | {stem: max(of_caption, weights.get(stem, 0)) for stem in stems(row.caption)}
