"""Ordering shots whose embeddings are constructed: each shows one axis."""

from pathlib import Path

import numpy as np
import pytest
import torch

from lfan import LibraryRow
from lfan.features.store.source import Source
from lfan.searching import ranking
from lfan.searching.ranking import Ranking
from lfan.searching.shots import Shots
from lfan.searching.words import WordIndex, stems

DOG, CAT, ROAD, NOTHING = np.eye(4, dtype=np.float16)


def library(rows=(), **files):
    """Each file is a list of shots: a start, an end and a vector. Its content is its name's first letter."""
    places, shots = {}, []
    for name, own in files.items():
        numbers = range(len(shots), len(shots) + len(own))
        places[Path("/", name)] = Source(f"/{name}", name[0], 1, 2), numbers
        shots += own
    spans, vectors = np.array([it[:2] for it in shots], float), np.array([it[2] for it in shots])
    return Ranking(Shots(places, spans, vectors), rows)


def row(name, caption, corrected=False, **fields):
    place = {"video_id": name, "path": Path("/", name), "fingerprint": name[0], "stamp": "1:2"}
    return LibraryRow(**place | fields, caption=caption, corrected=corrected)


def found(index, query="", like=NOTHING, count=10):
    """Real cosines lie within about 0.15 of each other."""
    matches = index.best(query, 0.15 * torch.from_numpy(like), count)
    return [(each.path.name, each.start, each.end) for each in matches]


def test_without_captions_the_pictures_decide():
    index = library(a=[(0, 4, CAT), (4, 9, DOG)], b=[(0, 3, ROAD)])
    assert found(index, like=DOG, count=1) == [("a", 4, 9)]
    assert found(index, like=ROAD)[0] == ("b", 0, 3)
    assert len(found(index, like=DOG)) == 3


def test_a_scenes_cosine_is_that_of_its_mean():
    chance = np.random.default_rng(0)
    vectors = torch.nn.functional.normalize(torch.randn(9, 4)).half()
    edges, query = np.cumsum(chance.uniform(1, 15, 10)), torch.tensor([0.5] * 4)
    shots = list(zip(edges, edges[1:], vectors.numpy(), strict=False))
    scores = library(a=shots[:6], b=shots[6:]).scores("", query)
    middles, in_a = (edges[1:] + edges[:-1]) / 2, np.arange(9) < 6
    for number, score in enumerate(scores):
        near = (abs(middles - middles[number]) < ranking.CONTEXT_SECONDS) & (in_a == in_a[number])
        scene = (np.diff(edges) * near) @ vectors.double().numpy()
        own, around = float(vectors[number].sum()) / 2, scene.sum() / 2 / np.linalg.norm(scene)
        assert score == pytest.approx(own + ranking.CONTEXT_SHARE * (around - own), abs=2e-3)


def test_a_models_words_settle_a_tie_and_a_persons_outweigh_the_picture():
    files = {"a": [(0, 5, DOG)], "b": [(0, 5, DOG)], "c": [(0, 5, CAT)]}
    said = [row("b", "two dogs are running"), row("c", "a dog runs")]
    assert [it[0] for it in found(library(said, **files), "a running dog", DOG)] == ["b", "a", "c"]
    said[1] = row("c", "Our dog Zoë runs.", corrected=True)
    assert found(library(said, **files), "zoe", DOG)[0][0] == "c"
    said[1] = row("c", "a dog runs", keywords=("dog", "Zoë"), edited=True)
    assert found(library(said, **files), "zoe", DOG)[0][0] == "c"


def test_a_caption_counts_for_the_seconds_that_it_covers():
    said = [row("a", "a dog", start=0, end=4.1), row("a", "Rex", True, start=4.1, end=7)]
    index = library(said, a=[(0, 4, DOG), (4, 12, CAT)], b=[(0, 5, ROAD)])
    assert found(index, "rex")[0] == ("a", 4.1, 7)
    assert found(index, "dog")[0] == ("a", 0, 4)


def test_what_no_caption_covers_is_still_found():
    index = library([row("a", "a cat", start=0, end=4)], a=[(0, 12, DOG)])
    assert sorted(found(index, like=DOG)) == [("a", 0, 4), ("a", 4, 12)]


def test_a_long_shot_is_one_match_until_its_picture_changes_or_breaks_off():
    parts = [(15 * at, 15 * at + 15, it) for at, it in enumerate([DOG, DOG, DOG, CAT])]
    index = library(a=[*parts, (70, 80, CAT)], b=[(80, 90, CAT)])
    assert sorted(found(index, like=DOG)) == [("a", 0, 45), ("a", 45, 60), ("a", 70, 80), ("b", 80, 90)]


def test_captions_follow_a_videos_content(caplog):
    files = {name: [(0, 5, DOG)] for name in ("z", "a1", "a2", "a3")}

    def captions(*rows):
        return {it.path.name: it.caption for it in library(rows, **files).best("", torch.zeros(4), 9)}

    assert captions(row("a1", "one"), row("a2", "two")) == {"z": None, "a1": "one", "a2": "two", "a3": "one"}
    assert captions(row("z", "first format", fingerprint=None))["z"] == "first format"
    assert not caplog.text
    assert captions(row("z", "stale", fingerprint="changed"))["z"] is None
    assert "None of the captions" in caplog.text


def test_rare_words_count_for_more_in_any_script():
    texts = ["a man talks", "a man walks", "a violin", "一只狗在厨房", "Собака на кухне"]
    index = WordIndex(dict.fromkeys(stems(text), 1.0) for text in texts)
    assert [index.scores(it).argmax() for it in ("man with violins", "狗", "СОБАКА")] == [2, 3, 4]
    assert index.scores("the man walking").tolist() == pytest.approx([0.387, 1, 0, 0, 0], abs=1e-3)
    assert not index.scores("of the").any()
