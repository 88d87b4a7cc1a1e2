"""From what any release stored to what this one reads. It happens in memory, on reading.

An older file is known by what it holds, since a resumed run rewrites its files one at a time.
"""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any, Literal, TypeVar

from lfan.config.schema import Config

FORMAT_VERSION = 4  # of runs and model folders

Section = TypeVar("Section", bound=Config)

_LITERAL_LFAN = {
    "skips": False,
    "position_gain": None,
    "latent_edges": "gelu",
    "latent_residual": False,
    "latent_centring": False,
    "track_motion": False,
}
# Defaults that have changed, with their first values, by section and by that section's `type`.
# Stored settings name every key that existed, so one that is missing was added later.
FORMER_DEFAULTS: dict[tuple[str, ...], dict[str | None, dict[str, Any]]] = {
    ("model", "encoder"): dict.fromkeys(["lfan", "baseline", "gcn", "gat"], _LITERAL_LFAN),
    ("model", "decoder"): {"pretrained": {"skip": False}},
    ("objectives", "signcl"): {None: {"variant": "paper", "weight": 0.01}},
    ("scoring",): {"sacrebleu": {"tokenize": "13a"}},
}


def upgrade(
    what: Literal["settings", "weights", "state"],
    stored: Mapping[str, Any],
    decayed: Mapping[str, bool] | None = None,
) -> dict[str, Any]:
    """`settings` are a config.yaml or a model.json. To resume a `state`, say which weights are `decayed`."""
    match what:
        case "settings":
            return _settings(deepcopy(dict(stored)))
        case "weights":
            # The gloss head was a part of the model, and a concept model had keys for blank pictures.
            old, new = "gloss_head.", "objectives.gloss_ctc.head."
            return {
                new + name.removeprefix(old) if name.startswith(old) else name: tensor
                for name, tensor in stored.items()
                if name != "concepts.blank_keys"
            }
        case "state":
            return _state(dict(stored), decayed or {})


def with_defaults_of(config: Section, earlier: Mapping[str, Any]) -> Section:
    """Where `config` leaves a changed default unset, it takes the value in the `earlier` settings."""
    values = config.plain()
    for path, section, keys in _changed_defaults(values):
        own: Any = config
        for name in path:
            own = getattr(own, name)
        theirs = _at(earlier, path)
        section |= {key: theirs[key] for key in keys if key in theirs and key not in own.model_fields_set}
    return config if values == config.plain() else config.parse(values, "The earlier model")


def _settings(values: dict[str, Any]) -> dict[str, Any]:
    for _, section, former in _changed_defaults(values):
        section |= former | section
    for name in _at(values, ("streams",)):
        if isinstance((shape := _at(values, ("streams", name))).get("regions"), bool):
            shape["kind"] = "regions" if shape.pop("regions") else "frames"
    for key in ("blanks", "blank_likeness"):
        _at(values, ("model", "concepts")).pop(key, None)
    if isinstance(parts := _at(values, ("start_from",)).get("parts"), list):
        parts[:] = ["objectives.gloss_ctc" if part == "gloss_head" else part for part in parts]
    return values


def _state(state: dict[str, Any], decayed: Mapping[str, bool]) -> dict[str, Any]:
    """Version 1 numbered Adam's moments: the decayed parameters and then the rest, in the weights' order."""
    state["weights"] = upgrade("weights", state["weights"])
    if average := state.get("average"):
        kept = {name.removeprefix("module."): it for name, it in average.items() if name != "n_averaged"}
        state["average"] = upgrade("weights", kept)
    if decayed and (optimiser := state.pop("optimizer", None)):
        names = sorted((name for name in state["weights"] if name in decayed), key=lambda it: not decayed[it])
        moments = {names[number]: each for number, each in optimiser["state"].items()}
        state |= {"moments": moments, "partway": None}
    return state


def _changed_defaults(values: Any) -> Iterator[tuple[tuple[str, ...], dict[str, Any], dict[str, Any]]]:
    for path, by_type in FORMER_DEFAULTS.items():
        section = _at(values, path)
        for kind, former in by_type.items():
            if section and section.get("type") == kind:
                yield path, section, former


def _at(values: Any, path: tuple[str, ...]) -> dict[str, Any]:
    """The section, or an empty one. Parsing reports what is wrong with a damaged file."""
    for name in path:
        values = values.get(name) if isinstance(values, dict) else None
    return values if isinstance(values, dict) else {}
