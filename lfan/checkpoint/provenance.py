"""What a model was trained on, so that no held-out clip counts as unseen when it is not."""

import json
import logging
from dataclasses import replace
from pathlib import Path

from lfan.checkpoint.finding import STARTERS, is_foreign
from lfan.checkpoint.model_folder import MODEL_FOLDER, TRAINED_ON, Checkpoint, folder_of
from lfan.checkpoint.run_folder import Run
from lfan.data.leaks import Identity
from lfan.data.manifest import Manifest
from lfan.features.store.folder import Store, StoreReader
from lfan.io.files import read_json_as, write_text

log = logging.getLogger(__name__)


def write_trained_on(folder: Path, identities: list[Identity]) -> None:
    rows = ({key: it for key, it in vars(each).items() if it is not None} for each in identities)
    write_text(folder / TRAINED_ON, "[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")


def trained_on(path: Path, by_name: bool = True) -> list[Identity]:
    """Of a run or a model folder. One that kept no record knows only its corpus, and that `by_name`."""
    if is_foreign(path):
        return []
    folder = folder_of(path)
    if (folder / TRAINED_ON).exists():
        return read_json_as(folder / TRAINED_ON, list[Identity])
    if folder.name == MODEL_FOLDER and (run := Run(folder.parent)).splits.exists():
        return recorded_manifest(run).trained_on
    log.warning("%s has no %s, so leaks from its training can't be checked.", path, TRAINED_ON)
    return [Identity([name]) for name in Checkpoint.read(folder).corpus.entries] if by_name else []


def recorded_manifest(run: Run) -> Manifest:
    """Before format version 4, a run could not know a starter's clips."""
    manifest = run.manifest() if run.videos.exists() else _from_ids(run)
    if not manifest.splits and (start := (run.settings().get("start_from") or {}).get("run")) in STARTERS:
        return replace(manifest, trained_on=[*manifest.trained_on, *trained_on(STARTERS[start])])
    return manifest


def _from_ids(run: Run) -> Manifest:
    """Format version 1 kept only those, though its store may know more."""
    settings, fingerprints = run.settings(), {}
    data, ids = settings["data"], [] if settings["caption_corpus"]["text_only"] else run.membership()["train"]
    if settings["recipe"] and not (data["drawn"] or data["features"]):
        store = Store(Path(data["store"] or run.path / "features"))
        reader = StoreReader(store, settings["recipe"]["streams"])
        fingerprints = {name: it for name, it in reader.fingerprints().items() if not reader.ambiguous(name)}
    identities = [
        # With the content known, the name is not needed, and another data set may have it too.
        Identity([name], fingerprints.get(name), captions="" if name in fingerprints else None)
        for name in dict.fromkeys([*ids, *Checkpoint.read(run.path).corpus.entries])
    ]
    return Manifest(fingerprints=fingerprints, trained_on=identities)
