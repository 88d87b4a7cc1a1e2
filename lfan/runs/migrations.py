"""From format version 1 of runs and model folders to the current one. It happens in memory, on reading."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from lfan.training.optimisation import is_decayed


def current_weight_names(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The gloss head was a part of the model, and is now its objective's."""
    old, new = "gloss_head.", "objectives.gloss_ctc.head."
    return {
        new + name.removeprefix(old) if name.startswith(old) else name: it for name, it in weights.items()
    }


def current_state(state: dict[str, Any], parameters: Mapping[str, Tensor]) -> dict[str, Any]:
    """Version 1 numbered Adam's moments: the decayed parameters and then the rest, in the weights' order."""
    if "optimizer" not in state:
        return state
    weights, average = current_weight_names(state["weights"]), state["average"]
    names = [name for name in weights if name in parameters]
    names.sort(key=lambda name: not is_decayed(name, parameters[name]))
    if average:
        average = {name.removeprefix("module."): it for name, it in average.items() if name != "n_averaged"}
    return {
        "weights": weights,
        "average": average and current_weight_names(average),
        "moments": {names[number]: moments for number, moments in state["optimizer"]["state"].items()},
        "history": state["history"],
        "partway": None,
    }
