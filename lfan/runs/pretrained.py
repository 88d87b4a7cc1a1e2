"""Finding a model: the starter, a folder, or a repository on the Hub."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from huggingface_hub import HfApi

from lfan.config.changes import require_allowed
from lfan.config.loading import with_overrides
from lfan.runs.description import ModelDescription
from lfan.runs.saved_model import DESCRIPTION, MODEL_FILES, SavedModel
from lfan.runtime.errors import LfanError

STARTER = Path(__file__).parents[1] / "starter"
HUB_ID = re.compile(r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>.+))?")


def load_model(path_or_id: str | Path | None, overrides: Sequence[str] = ()) -> SavedModel:
    """Text of the form OWNER/NAME[@REVISION] is a Hub id, unless it is a path that exists."""
    model = SavedModel.read(_folder(path_or_id))
    saved = model.description
    description = ModelDescription.parse(with_overrides(saved.plain(), overrides), "--set")
    require_allowed(saved, description, "caption")
    if description.recipe and saved.recipe:
        # Whoever names other weights for a stream vouches for them.
        kept = [name for name, it in saved.recipe.streams.items() if description.recipe.streams[name] == it]
        digests = {name: digest for name, digest in saved.weights_digests.items() if name in kept}
        description = description.model_copy(update={"weights_digests": digests})
    positions = getattr(description.model.decoder, "max_positions", None)
    if positions and description.search.max_tokens >= positions:
        raise LfanError(f"This model writes at most {positions - 1} tokens. Lower search.max_tokens.")
    return replace(model, description=description)


def _folder(path_or_id: str | Path | None) -> Path:
    if path_or_id is None:
        return STARTER
    hub_id = HUB_ID.fullmatch(path_or_id) if isinstance(path_or_id, str) else None
    if not hub_id or Path(path_or_id).exists():
        return Path(path_or_id)
    remedy = "Check the name and the connection; for a private model, run `hf auth login`."
    with hub_errors(f"{path_or_id} is not a folder here, and cannot be fetched from the Hub", remedy):
        folder = HfApi().snapshot_download(
            hub_id["repo"],
            revision=hub_id["revision"],
            allow_patterns=MODEL_FILES,
        )
    if not Path(folder, DESCRIPTION).is_file():
        raise LfanError(f"{path_or_id} on the Hub is not an lfan model. Name one made by `lfan push`.")
    return Path(folder)


@contextmanager
def hub_errors(fault: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the Hub's client and its HTTP library share no narrower kind
        raise LfanError(f"{fault} ({' '.join(str(error).split())[:300]}). {remedy}") from error
