"""Uploading a run's model with its card."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from huggingface_hub import HfApi

from lfan.io.files import write_text
from lfan.runs.pretrained import HUB_ID, hub_errors, load_model
from lfan.runs.run import Run
from lfan.runs.saved_model import SavedModel
from lfan.runtime.errors import LfanError
from lfan.sharing.card import file_name, model_card
from lfan.text.vocabulary import Vocabulary

log = logging.getLogger(__name__)


def push(run: str | Path, repo: str, overrides: Sequence[str] = (), *, public: bool = False) -> str:
    """Upload the run's model folder and a card to the Hub's `repo`, OWNER/NAME. Returns its address.

    A repository that must be made is private unless `public`. `overrides` are as for
    `Captioner.from_pretrained`, and are saved in the copy.
    """
    source, hub_id = Run(Path(run)), HUB_ID.fullmatch(repo)
    if not hub_id or hub_id["revision"]:
        raise LfanError(f"{repo!r} is not a repository's id. Write OWNER/NAME.")
    source.require_scores()
    model = load_model(source.path, overrides)
    _refuse_local_files(model)
    if not model.description.model.decoder:
        log.warning("This model has no decoder, so its corpus of captions is uploaded with it.")

    with TemporaryDirectory() as temporary:
        folder = Path(temporary)
        replace(model, vocabulary=_without_path(model.vocabulary)).write(folder)
        write_text(folder / "README.md", model_card(source, model, repo))
        with hub_errors(f"Cannot upload to {repo}", "Run `hf auth login` with a token that may write there."):
            hub = HfApi()
            address = hub.create_repo(repo, private=not public, exist_ok=True)
            hub.upload_folder(repo_id=repo, folder_path=folder, commit_message="Upload an lfan model")
    return str(address)


def _refuse_local_files(model: SavedModel) -> None:
    """Refuse a recipe that names local files: others could not load it, and it would reveal their paths."""
    recipe = model.description.plain()["recipe"] or {"streams": {}}
    for stream, settings in recipe["streams"].items():
        for key, value in settings.items():
            if isinstance(value, str) and _is_path(value):
                raise LfanError(
                    f"The recipe reads {value}, which others don't have. Say where it is published, with "
                    f"--set recipe.streams.{stream}.{key}=URL_OR_HUB_ID."
                )


def _without_path(vocabulary: Vocabulary) -> Vocabulary:
    """Cut a local WordPiece file's path down to its name. Captioning never opens that file."""
    pieces = vocabulary.splitter.wordpiece_model
    if HUB_ID.fullmatch(pieces):
        return vocabulary
    return Vocabulary(
        vocabulary.words, vocabulary.splitter.model_copy(update={"wordpiece_model": file_name(pieces)})
    )


def _is_path(value: str) -> bool:
    """A recipe's paths are made absolute when it is read."""
    return bool(PureWindowsPath(value).root)
