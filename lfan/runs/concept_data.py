"""An experiment's data, as a concept model takes it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from lfan.concepts.fitting import Pair, fill
from lfan.concepts.model import ConceptModel
from lfan.data.batches import stack_videos
from lfan.data.clips import Clip
from lfan.data.corpus import Corpus
from lfan.retrieval.caption_corpus import embed_groups
from lfan.runs.experiment import Experiment
from lfan.runtime.devices import pick_device
from lfan.runtime.errors import LfanError
from lfan.text.vocabulary import Vocabulary

WHOLE_CAPTION = 1000  # tokens: a word counts even where training cuts it off


def fill_concepts(
    model: ConceptModel, vocabulary: Vocabulary, experiment: Experiment, corpus: Corpus
) -> None:
    stream, recipe = model.concepts.config.stream, experiment.recipe
    pairs = pairs_of(corpus, stream, vocabulary)

    def embed(texts: Sequence[str]) -> Tensor:
        assert recipe
        groups, device = [[text] for text in texts], pick_device(experiment.device)
        keys = torch.from_numpy(embed_groups(groups, experiment.caption_corpus, recipe, stream, device))
        if pairs[0].stream.values.shape[2:] != keys.shape[1:]:
            raise LfanError(
                f"model.concepts.stream: the model of {stream!r} embeds words {keys.shape[1]} wide, and its "
                "features are not so. Name the model that made the features."
            )
        return keys

    fill(model, vocabulary.words, [encoded(entry, vocabulary) for entry in corpus.entries], pairs, embed)


def pairs_of(corpus: Corpus, stream: str, vocabulary: Vocabulary) -> list[Pair]:
    return [
        Pair(
            clip.video_id,
            stack_videos([corpus.reader.read(clip.store_id)])[stream].to(torch.device("cpu")),
            encoded(clip, vocabulary),
        )
        for clip in corpus.splits["train"]
    ]


def encoded(clip: Clip, vocabulary: Vocabulary) -> list[list[int]]:
    return [vocabulary.encode(caption, WHOLE_CAPTION) for caption in clip.captions]
