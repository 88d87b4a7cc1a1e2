from collections import Counter
from types import SimpleNamespace

import numpy as np

from lfan.data.batches import Lesson, TrainingBatches
from lfan.data.clips import Clip
from lfan.structures import Features
from lfan.text.vocabulary import TextConfig, Vocabulary


def test_an_epoch_gives_every_caption_once_beside_its_own_video():
    counts = [1, 4, 9, 2, 7]
    clips = [
        Clip(str(n), str(n), captions=[f"v{n} c{c}" for c in range(count)]) for n, count in enumerate(counts)
    ]
    vocabulary = Vocabulary.build((text for clip in clips for text in clip.captions), TextConfig())
    # Clip n has n + 1 frames, all of the value n.
    reader = SimpleNamespace(read=lambda stem: {"only": Features(np.full((int(stem) + 1, 1), int(stem)))})
    encoded = [[vocabulary.encode(text, 5) for text in clip.captions] for clip in clips]
    batches = TrainingBatches(
        [Lesson(str(n), str(n), each, each, []) for n, each in enumerate(encoded)], reader, pad=0
    )

    seen, rows = Counter(), 0
    for groups in batches.plan(videos=3, captions_per_video=4, chance=np.random.default_rng(0)):
        batch = batches[groups]
        streams, targets = batch.streams, batch.targets
        assert 2 <= targets.shape[0] <= 3
        assert targets.shape[1] <= 4
        for values, mask, captions in zip(streams["only"].values, streams["only"].mask, targets, strict=True):
            texts = [text for text in map(vocabulary.decode, captions.tolist()) if text]
            assert {text.split()[0] for text in texts} == {f"v{values[0, 0]}"}
            assert mask.sum() == values[0, 0] + 1
            seen.update(texts)
            rows += 1
    assert seen == Counter(text for clip in clips for text in clip.captions)
    assert rows == 1 + 1 + 3 + 1 + 2
