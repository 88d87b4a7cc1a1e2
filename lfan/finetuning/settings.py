"""The experiment that adapts a model, with a schedule that follows the size of the data."""

from collections.abc import Sequence
from typing import Any

from lfan.checkpoint.finding import FOREIGN_CONFIG, is_foreign
from lfan.checkpoint.model_folder import Checkpoint
from lfan.config.loading import with_overrides
from lfan.data.clips import Clip
from lfan.io.files import read_json
from lfan.text.echoes import echoes
from lfan.text.splitting import Splitter, style_of
from lfan.training.lessons import MANY_CUT

FOLDS, FEW_CLIPS = 3, 500  # more clips than that can spare some for validation
CAPTIONS_PER_CLIP = 8
CAPTIONS_SEEN = 16_000  # in one training, which keeps it to a minute or so on a CPU
FEWEST_EPOCHS, MOST_EPOCHS = 4, 32
RATE = 3e-4
MANY_ECHOES = 0.1  # of the captions; with more, saying a word twice is the user's style
CLIPS_SEEN = 200  # by a vision-language model, whose step takes a CPU about a second a clip


def settings_for(
    start: str, donor: Checkpoint, clips: Sequence[Clip], data: dict[str, Any]
) -> dict[str, Any]:
    description, captions = donor.description.plain(), [text for clip in clips for text in clip.captions]
    model, text = description["model"], donor.vocabulary.splitter.plain()
    if text["tokens"] in ("word", "written"):
        text |= style_of(captions) | {"verbatim": False}
    split = Splitter(**text).split
    lengths = [[len(split(each)) for each in clip.captions] for clip in clips]
    longest, decoder = max(*map(max, lengths), donor.description.search.max_tokens), model["decoder"]
    if longest >= (positions := decoder.get("max_positions", longest + 1)):
        # Further positions start untrained, so they are added only if many clips need them.
        if sum(min(each) >= positions for each in lengths) > MANY_CUT * len(clips):
            decoder["max_positions"] = max(map(min, lengths)) + 1
        longest = decoder["max_positions"] - 1

    lessons = sum(min(len(clip.captions), CAPTIONS_PER_CLIP) for clip in clips)
    training: dict[str, Any] = {
        "epochs": min(max(CAPTIONS_SEEN // lessons, FEWEST_EPOCHS), MOST_EPOCHS),
        "folds": FOLDS if len(clips) <= FEW_CLIPS or data.get("learn_test") else None,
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
    if sum(echoes(each) > 0 for each in captions) > MANY_ECHOES * len(captions):
        settings["search"]["echoes"] = True
    if decoder["type"] == "vision_language":
        settings = with_overrides(settings, _for_a_vision_language_model(donor, len(clips), data))
    if is_foreign(donor.folder):  # it is loaded by name, and has no weights to hand on
        del settings["start_from"]
    return with_overrides(settings, donor.description.model.kind.finetuning)


def _for_a_vision_language_model(donor: Checkpoint, clips: int, data: dict[str, Any]) -> list[str]:
    """Folds would take four times as long, so a validation split chooses the epoch."""
    changes = [
        f"training.epochs={min(max(round(CLIPS_SEEN / clips), 2), 8)}",
        f"training.folds={FOLDS if data.get('learn_test') else 'null'}",
        "training={videos_per_batch: 4, captions_per_video: 5, evaluation_batch: 16}",
        "training={lr: 0.0006, warmup: 0.1, weight_decay: 0}",
    ]
    if not donor.weights:
        changes.append("model.decoder.tuning=lora")
    if is_foreign(donor.folder) and read_json(donor.folder / FOREIGN_CONFIG)["model_type"] == "smolvlm":
        changes.append("recipe.streams.tower.size=384")  # half the work of 512
    return changes
