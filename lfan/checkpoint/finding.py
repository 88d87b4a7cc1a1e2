"""Finding a model: the starter, a folder, or a repository on the Hub."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lfan.checkpoint.description import Description
from lfan.checkpoint.model_folder import DESCRIPTION, MODEL_FILES, Checkpoint, read_description
from lfan.config.changes import require_allowed
from lfan.config.loading import with_overrides
from lfan.features.frames import Sampling
from lfan.features.recipe import Recipe
from lfan.io.files import read_json
from lfan.pretrained import chats
from lfan.ranking import corrections
from lfan.runtime.errors import LfanError
from lfan.text.vocabulary import Vocabulary

STARTERS = dict.fromkeys(["starter-2", "starter-3"], Path(__file__).parents[1] / "starter2")
STARTER_CHANGES = {"starter-3": ["search.echoes=false"]}  # to the folder that it shares
NEWEST_STARTER = "starter-3"
FOREIGN_CONFIG = "config.json"  # of a transformers model
HUB_ID = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>.+))?")


def load_checkpoint(
    path_or_id: str | Path | None, overrides: Sequence[str] = (), prompt: str | None = None
) -> Checkpoint:
    """To caption with. A model that has corrections also needs the stream by which it knows their clips."""
    checkpoint = read_checkpoint(path_or_id, overrides, prompt)
    saved, recipe = checkpoint.description, checkpoint.description.recipe
    if not checkpoint.corrections or not recipe:
        return checkpoint
    name = corrections.STREAM
    added = {
        "streams": recipe.streams | Recipe.model_validate(corrections.RECIPE).streams,
        "sampling": recipe.sampling | {name: Sampling(frames=corrections.FRAMES)},
    }
    changes = {
        "recipe": recipe.model_copy(update=added),
        "streams": saved.streams | {name: corrections.SHAPE},
    }
    return replace(checkpoint, description=saved.model_copy(update=changes))


def read_checkpoint(
    path_or_id: str | Path | None, overrides: Sequence[str] = (), prompt: str | None = None
) -> Checkpoint:
    """As it was saved or published, but for the `overrides` and a vision-language model's `prompt`."""
    folder, asked = model_folder(path_or_id), {} if prompt is None else {"prompt": prompt}
    if is_foreign(folder):
        from lfan.checkpoint.published import published_checkpoint  # it brings transformers

        return published_checkpoint(str(path_or_id), folder, with_overrides({}, overrides) | asked)
    if asked and not takes_prompt(folder):
        raise LfanError(
            "Only a vision-language model takes a prompt. Leave it out, or name one with --model."
        )
    checkpoint = Checkpoint.read(folder)
    saved = checkpoint.description
    own = STARTER_CHANGES.get(NEWEST_STARTER if path_or_id is None else starter_name(path_or_id) or "", [])
    changed = with_overrides(saved.plain(), [*own, *overrides])
    if asked:
        changed["model"]["decoder"] |= asked
    description = Description.parse(changed, "--set or --prompt" if asked else "--set")
    require_allowed(saved, description, "caption")
    source, before = (getattr(each.model.decoder, "model", None) for each in (description, saved))
    if source != before:  # a pretrained decoder has moved, and its tokenizer with it
        moved = {"wordpiece_model": source}
        vocabulary = Vocabulary(
            checkpoint.vocabulary.words, checkpoint.vocabulary.splitter.model_copy(update=moved)
        )
        checkpoint = replace(checkpoint, vocabulary=vocabulary)
    return replace(checkpoint, description=description)


def model_folder(path_or_id: str | Path | None) -> Path:
    """A path that exists, or else a starter's name, or OWNER/NAME[@REVISION] on the Hub."""
    if path_or_id is None:
        return STARTERS[NEWEST_STARTER]
    if name := starter_name(path_or_id):
        return STARTERS[name]
    hub_id = HUB_ID.fullmatch(path_or_id) if isinstance(path_or_id, str) else None
    if not hub_id or Path(path_or_id).exists():
        return Path(path_or_id)

    def fetch(files: list[str]) -> Path:
        from huggingface_hub import HfApi

        remedy = "Check the name and the connection; for a private model, run `hf auth login`."
        with hub_errors(f"{path_or_id} is not a folder here, and cannot be fetched from the Hub", remedy):
            return Path(
                HfApi().snapshot_download(hub_id["repo"], revision=hub_id["revision"], allow_patterns=files)
            )

    folder = fetch([*MODEL_FILES, FOREIGN_CONFIG])
    if is_foreign(folder):
        return fetch(chats.FILES)
    if not (folder / DESCRIPTION).is_file():
        raise LfanError(
            f"{path_or_id} on the Hub is not an lfan model. Name one made by `lfan push`, or a "
            "vision-language model."
        )
    return folder


def starter_name(path_or_id: str | Path) -> str | None:
    """Its lasting name, if this is a starter. Plain `starter` is the newest."""
    name = NEWEST_STARTER if str(path_or_id) == "starter" else str(path_or_id)
    return name if name in STARTERS and not Path(path_or_id).exists() else None


def is_foreign(folder: Path) -> bool:
    if (folder / DESCRIPTION).exists() or not (folder / FOREIGN_CONFIG).is_file():
        return False
    config = read_json(folder / FOREIGN_CONFIG)
    return isinstance(config, dict) and "vision_config" in config


def takes_prompt(folder: Path) -> bool:
    return is_foreign(folder) or hasattr(read_description(folder).model.decoder, "prompt")


@contextmanager
def hub_errors(fault: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the Hub's client and its HTTP library share no narrower kind
        raise LfanError(f"{fault} ({' '.join(str(error).split())[:300]}). {remedy}") from error
