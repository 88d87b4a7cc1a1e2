"""Which folder holds an experiment's run. Runs are the same if all their settings and plug-ins are."""

import hashlib
import json
import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from lfan.checkpoint.run_folder import Run
from lfan.config.changes import changeable_keys
from lfan.config.schema import differences
from lfan.runtime.errors import LfanError
from lfan.training.experiment import Experiment

log = logging.getLogger(__name__)


class RunFolders:
    """A run is known by its stored settings as they read today, so a new neutral key changes nothing.

    The content of its plug-ins is not among them, so a mark of that ends the folder's name.
    """

    def __init__(self, runs: Path) -> None:
        self.runs, self.folders = runs, sorted(runs.glob("*"))
        self.stored: dict[Path, Experiment] = {}
        self.known: dict[tuple[str, str], Path] = {}
        self.loaded: set[tuple[str, ...]] = set()

    def of(self, experiment: Experiment, variant: str) -> Path:
        """Its plug-ins must be loaded, since a run that used them can be read only then."""
        if experiment.plugins not in self.loaded:
            self.loaded.add(experiment.plugins)
            self._read()
        key = short_hash(_settings(experiment)), _mark(experiment) if experiment.plugins else ""
        if key not in self.known:
            label = re.sub(r"\W+", "-", variant.lower()).strip("-")[:40] or "run"
            name = f"{label}-seed{experiment.seed}-"
            self._explain(name, experiment)
            while (folder := self.runs / (name + "-".join(filter(None, key)))) in self.stored:
                name += "new-"  # that run has since been given other settings
            self.known[key] = folder
        return self.known[key]

    def _read(self) -> None:
        for folder in self.folders:
            with suppress(LfanError, OSError):  # it never began, is damaged, or needs other plug-ins
                stored = self.stored[folder] = Experiment.of_run(Run(folder))
                mark = folder.name.rpartition("-")[2] if stored.plugins else ""
                self.known.setdefault((short_hash(_settings(stored)), mark), folder)

    def _explain(self, name: str, experiment: Experiment) -> None:
        """A changed default is otherwise a mystery to someone who changed nothing."""
        if earlier := [folder for folder in self.stored if folder.name.startswith(name)]:
            found = differences(_settings(self.stored[earlier[0]]), _settings(experiment))
            reason = "; ".join(phrase for _, phrase in found) or "a plug-in has changed"
            log.info("%s is not reused: %s.", earlier[0].name, reason)


def short_hash(values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:12]


def _settings(experiment: Experiment) -> Any:
    """A default of 1 is stored as such and read as 1.0, so whole floats become integers."""
    text = json.dumps(_deciding(experiment) | {"plugins": len(experiment.plugins)})
    return json.loads(text, parse_float=lambda it: int(float(it)) if float(it).is_integer() else float(it))


def _mark(experiment: Experiment) -> str:
    """By content, so that an edited file trains again and a moved one does not. Stored names end in it."""
    contents = [hashlib.sha256(Path(file).read_bytes()).hexdigest() for file in experiment.plugins]
    return short_hash(_deciding(experiment, exclude_defaults=True) | {"plugins": contents})


def _deciding(experiment: Experiment, exclude_defaults: bool = False) -> dict[str, Any]:
    """The settings, without those that only say where or how fast a run works."""
    left_out: dict[str, Any] = {}
    for key in changeable_keys(Experiment, "sweep"):
        section, _, name = key.partition(".")
        left_out[section] = {*left_out.get(section, ()), name} if name else True
    return experiment.model_dump(
        mode="json", serialize_as_any=True, exclude_defaults=exclude_defaults, exclude=left_out
    )
