"""The experiment that adapts a model, with a schedule that follows the size of the data."""

from collections.abc import Sequence
from typing import Any

from lfan.checkpoint.model_folder import Checkpoint
from lfan.config.loading import with_overrides
from lfan.data.clips import Clip
from lfan.text.splitting import Splitter, style_of

FOLDS, FEW_CLIPS = 3, 500  # more clips than that can spare some for validation
CAPTIONS_PER_CLIP = 8
CAPTIONS_SEEN = 16_000  # in one training, which keeps it to a minute or so on a CPU
FEWEST_EPOCHS, MOST_EPOCHS = 4, 32
RATE = 3e-4


def settings_for(
    start: str, donor: Checkpoint, clips: Sequence[Clip], data: dict[str, Any]
) -> dict[str, Any]:
    description, captions = donor.description.plain(), [text for clip in clips for text in clip.captions]
    model, text = description["model"], donor.vocabulary.splitter.plain()
    if text["tokens"] in ("word", "written"):
        text |= style_of(captions) | {"verbatim": False}
    longest = max(map(len, map(Splitter(**text).split, captions)))
    longest = max(longest, donor.description.search.max_tokens)
    longest = min(longest, model["decoder"].get("max_positions", longest + 1) - 1)

    lessons = sum(min(len(clip.captions), CAPTIONS_PER_CLIP) for clip in clips)
    training: dict[str, Any] = {
        "epochs": min(max(CAPTIONS_SEEN // lessons, FEWEST_EPOCHS), MOST_EPOCHS),
        "folds": FOLDS if len(clips) <= FEW_CLIPS else None,
        "videos_per_batch": 8 if len(clips) <= FEW_CLIPS else 32,
        "captions_per_video": 4,
        "lr": RATE,
        "schedule": "linear",
        "weight_decay": 0.05,
    }
    settings = {
        "data": data,
        "recipe": description["recipe"],
        "text": text | {"max_tokens": longest, "best_captions": CAPTIONS_PER_CLIP},
        "model": model,
        "start_from": {"run": start, "adapt": True},
        "training": training,
        "search": description["search"] | {"max_tokens": longest},
    }
    return with_overrides(settings, donor.description.model.kind.finetuning)
