"""CIDEr-D of one real caption for each of 2,990 videos, against 20 others. Both sides get tokenized text."""

from pycocoevalcap.cider.cider import Cider as CocoCider

from lfan.config.paths import data_root
from lfan.data.clips import group_by_video
from lfan.data.formats.records import read_records
from lfan.metrics.cider import Cider, Rarity
from lfan.metrics.ptb import tokenize

from .work import Setting, Work

VIDEOS = 2990


def _captions() -> tuple[list[str], list[list[str]]]:
    clips = group_by_video(read_records(data_root() / "msrvtt/train_val_videodatainfo.json", "utf-8"))
    references = [[tokenize(text) for text in clip.captions] for clip in clips[:VIDEOS]]
    return [tokenize(clip.captions[0]) for clip in clips[-VIDEOS:]], references


def prepared(_: Setting) -> Work:
    predictions, references = _captions()
    ids: dict[str, int] = {}

    def encode(text: str) -> list[int]:
        return [ids.setdefault(word, len(ids)) for word in text.split()]

    documents = [list(map(encode, texts)) for texts in references]
    scorer = Cider(documents, Rarity.of(documents))
    return lambda: len(scorer.scores(list(map(encode, predictions)), range(VIDEOS)))


def coco(_: Setting) -> Work:
    predictions, references = _captions()
    candidates = {video: [text] for video, text in enumerate(predictions)}
    return lambda: len(CocoCider().compute_score(dict(enumerate(references)), candidates)[1])
