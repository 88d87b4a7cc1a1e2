"""Where an experiment's data lies."""

import os
from pathlib import Path

from lfan.runtime.errors import LfanError


def data_root(default: str = "data") -> Path:
    return Path(os.environ.get("LFAN_DATA") or default).expanduser().absolute()


def data_path(root: Path, name: str, key: str) -> Path:
    path = root / Path(name).expanduser()
    if not path.exists():
        raise LfanError(
            f"{key}: {path} does not exist. Relative paths start from LFAN_DATA, now {root}; "
            "set that variable, or correct the path."
        )
    return path
