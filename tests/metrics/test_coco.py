"""lfan's BLEU, ROUGE-L and CIDEr against pycocoevalcap's."""

import random

import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

import lfan
from lfan.data.clips import group_by_video
from lfan.data.formats.records import read_records
from lfan.metrics import scorer
from lfan.metrics.ptb import tokenize
from lfan.runtime import progress

# Few, so that n-grams repeat. The tokenizer drops `...`, and joins `1 1/2` with a no-break space.
WORDS = ["a", "A", "man's", "dog,", "runs.", "...", "1 1/2"]


def assert_equal_scores(predictions, references):
    ours = lfan.score(predictions, references, meteor=False)
    sides = (
        {video: list(map(tokenize, texts)) for video, texts in references.items()},
        {video: [tokenize(predictions[video])] for video in references},
    )
    theirs = [
        *Bleu(4).compute_score(*sides, verbose=0)[0],
        *(m().compute_score(*sides)[0] for m in (Rouge, Cider)),
    ]
    del ours["METEOR"], ours["identified"]
    assert list(ours.values()) == pytest.approx([100 * score for score in theirs], abs=1e-9, rel=0)


@pytest.mark.parametrize("seed", range(30))
def test_random_captions(seed, monkeypatch):
    monkeypatch.setattr(scorer, "VIDEOS_IN_BLOCK", 4)
    chance = random.Random(seed)
    longest = chance.choice([2, 9, 90])

    def sentence(shortest):
        return " ".join(chance.choices(WORDS, k=chance.randint(shortest, longest)))

    videos = map(str, range(chance.choice([1, 2, 13])))
    references = {video: ["a dog", *(sentence(1) for _ in range(chance.randint(0, 4)))] for video in videos}
    assert_equal_scores({video: sentence(0) for video in references}, references)


def test_predictions_that_are_all_empty():
    assert_equal_scores({"a": "", "b": "..."}, {"a": ["a cat", "..."], "b": ["a dog"]})


def test_real_captions(data_root):
    clips = group_by_video(read_records(data_root / "msrvtt-mini/videodatainfo.json"))[:200]
    assert_equal_scores(
        {c.video_id: c.captions[0] for c in clips}, {c.video_id: c.captions[1:] for c in clips}
    )


def test_a_large_set_shows_its_progress(monkeypatch, caplog):
    monkeypatch.setattr(scorer, "VIDEOS_IN_BLOCK", 2)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LOG_LINES", -1)
    captions = {video: f"a {video}" for video in "abcde"}
    with caplog.at_level("INFO", "lfan"):
        lfan.score(captions, captions, meteor=False)
    assert "Scoring: 2 of 3" in caplog.text
