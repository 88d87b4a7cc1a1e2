"""Captions over `text.max_tokens` never teach a model to end in mid-sentence."""

from types import SimpleNamespace

import pytest

import lfan
from lfan.text.vocabulary import TextConfig, Vocabulary
from lfan.training.lessons import make_lessons
from lfan.training.objectives.base import Task

SHORT, LONG = "a dog runs", "a dog runs after the ball"


def taught(captions, **settings):
    vocabulary = Vocabulary(LONG.split())
    clip = SimpleNamespace(video_id="a", store_id="a", captions=captions, glosses=())
    (lesson,) = make_lessons([clip], TextConfig(**settings), Task(None, vocabulary, (), None, None))
    return [
        [" ".join(vocabulary.tokens[token] for token in caption) for caption in group]
        for group in (lesson.captions, lesson.references)
    ]


def test_a_long_caption_is_left_out_and_stays_a_whole_reference():
    assert taught([LONG, SHORT], max_tokens=3) == [[f"{SHORT} <end>"], [f"{LONG} <end>", f"{SHORT} <end>"]]


@pytest.mark.parametrize("whole_captions", [False, True])
def test_a_clip_with_no_shorter_caption_keeps_a_beginning_that_does_not_end(whole_captions):
    assert taught([LONG], max_tokens=4, whole_captions=whole_captions)[0] == ["a dog runs after the"]


def test_whole_captions_also_leaves_out_those_with_an_unknown_word():
    assert taught(["a cat runs", SHORT], whole_captions=True)[0] == [f"{SHORT} <end>"]


def test_a_limit_that_few_clips_fit_is_refused_with_one_that_works_in_the_same_folder(experiment, tmp_path):
    with pytest.raises(lfan.LfanError, match=r"mid-sentence\. Set text\.max_tokens=\d+") as refusal:
        lfan.train(experiment, ["training.epochs=1", "text.max_tokens=3"], out=tmp_path, meteor=False)
    remedy = str(refusal.value).split()[-1].removesuffix(".")
    assert lfan.train(experiment, ["training.epochs=1", remedy], out=tmp_path, meteor=False).test.captions
