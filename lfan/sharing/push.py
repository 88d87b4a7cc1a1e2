"""Uploading a run's model with its card."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any

from huggingface_hub import HfApi

from lfan.checkpoint.finding import HUB_ID, hub_errors, read_checkpoint
from lfan.checkpoint.model_folder import (
    DESCRIPTION,
    MODEL_FILES,
    RARITY,
    TRAINED_ON,
    VOCABULARY,
    WEIGHTS,
    Checkpoint,
)
from lfan.checkpoint.provenance import trained_on, write_trained_on
from lfan.checkpoint.run_folder import Run
from lfan.io.files import write_text
from lfan.kinds.corpus import CORPUS, PROFILES
from lfan.metrics.cider import Rarity
from lfan.ranking.corrections import CORRECTIONS, THUMBNAILS
from lfan.runtime.errors import LfanError
from lfan.sharing.card import file_name, model_card
from lfan.text.vocabulary import Vocabulary

CARD = "README.md"
CONTENTS = {
    CARD: "the card, with the caption files' names, the settings and the scores",
    DESCRIPTION: "the recipe and the settings",
    VOCABULARY: "the words of the training captions",
    WEIGHTS: "the trained weights",
    RARITY: "an empty table",
}
PRIVATE = {
    WEIGHTS: "the trained weights, with any embeddings of the training clips and captions",
    RARITY: "hashes of the training captions' phrases",
    CORPUS: "the ids of the caption corpus, and its captions if the model has no decoder",
    PROFILES: "hashes of each entry's words and word pairs",
    CORRECTIONS: "your corrected captions, word for word, with digests of their files",
    THUMBNAILS: "small pictures of the corrected clips, which anyone can view",
    TRAINED_ON: "the ids of all that it was trained on, with digests of their files and captions",
}

log = logging.getLogger(__name__)


def push(
    run: str | Path,
    repo: str,
    overrides: Sequence[str] = (),
    *,
    public: bool = False,
    with_training_data: bool = False,
) -> str:
    """Upload a run's or a lone model, and a card, to the Hub's `repo`, OWNER/NAME. Returns its address.

    Only with `public` does it go to a public repository. Corrections, and all else that the model holds of
    single clips and phrases, go only `with_training_data`. `overrides` are as for
    `Captioner.from_pretrained`, and stay in the copy.
    """
    source, hub_id = Run(Path(run)), HUB_ID.fullmatch(repo)
    if not hub_id or hub_id["revision"]:
        raise LfanError(f"{repo!r} is not a repository's id. Write OWNER/NAME.")
    if source.exists():
        source.scores()  # it says if there are none yet
    model = _without_paths(read_checkpoint(source.path, overrides))
    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if with_training_data:
            write_trained_on(folder, trained_on(source.path))
        (model if with_training_data else _without_training_data(model)).write(folder)
        write_text(folder / CARD, model_card(source, model, repo))
        contents = CONTENTS | PRIVATE if with_training_data else CONTENTS
        listed = [f"\n  {name}: {what}" for name, what in contents.items() if (folder / name).exists()]

        remedy, hub = "Run `hf auth login` with a token that may write there.", HfApi()
        with hub_errors(f"Cannot upload to {repo}", remedy):
            address = hub.create_repo(repo, private=not public, exist_ok=True)
            is_private = hub.model_info(repo).private
        if not (is_private or public):
            raise LfanError(f"{repo} is public, so nothing was uploaded. Add --public, or name another.")
        log.info(
            "Uploading to the %s repository %s:%s",
            "private" if is_private else "public",
            repo,
            "".join(listed),
        )
        with hub_errors(f"Cannot upload to {repo}", remedy):
            message = "Upload an lfan model"
            hub.upload_folder(
                repo_id=repo, folder_path=folder, commit_message=message, delete_patterns=MODEL_FILES
            )
    return str(address)


def _without_training_data(model: Checkpoint) -> Checkpoint:
    needed = [CORRECTIONS, THUMBNAILS] if model.corrections else []
    needed += [RARITY] if model.corpus or model.description.search.consensus else []
    needed += [CORPUS, PROFILES, WEIGHTS] if model.corpus else []
    if needed:
        raise LfanError(
            f"This model captions with parts of its data: {'; '.join(PRIVATE[it] for it in needed)}. "
            "Nothing was uploaded. If those may go, add --with-training-data."
        )
    rarity = model.rarity
    return replace(model, rarity=Rarity(rarity.hashes[:0], rarity.videos_with[:0], rarity.videos))


def _without_paths(model: Checkpoint) -> Checkpoint:
    """Others could not load a model that names local files, and it would reveal their paths."""
    for key, value in _texts(model.description.plain()):
        if PureWindowsPath(value).root or (key.endswith(".model") and Path(value).expanduser().is_dir()):
            raise LfanError(
                f"The model reads {value}, which others don't have. Say where it is published, with "
                f"--set {key}=URL_OR_HUB_ID."
            )
    splitter = model.vocabulary.splitter
    if HUB_ID.fullmatch(pieces := splitter.wordpiece_model) and not Path(pieces).exists():
        return model
    # Captioning never opens a WordPiece file, so its name is enough.
    splitter = splitter.model_copy(update={"wordpiece_model": file_name(pieces)})
    return replace(model, vocabulary=Vocabulary(model.vocabulary.words, splitter))


def _texts(values: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(values, str):
        yield key.removeprefix("."), values
    values = dict(enumerate(values)) if isinstance(values, list) else values
    for name, value in values.items() if isinstance(values, dict) else ():
        yield from _texts(value, f"{key}.{name}")
