"""Parts from a user's own Python file. This is the only place where lfan runs a file as code."""

import runpy
from functools import cache
from pathlib import Path

from lfan.io.files import reading
from lfan.runtime.errors import LfanError

# In order of loading. Of two parts with one name and base class, a table takes the later.
LOCAL_PARTS: list[tuple[str, type]] = []


def load_plugin(file: str | Path) -> None:
    """Run a Python file, and let experiments and models name the classes in its `PARTS` dictionary."""
    path = Path(file).expanduser()
    with reading(path):
        if not path.is_file():
            raise LfanError(f"The plug-in {path} is not a file. Check the path.")
        content = path.read_bytes()
    LOCAL_PARTS.extend(_parts_of(path.absolute(), content).items())


@cache  # a file runs again only if its content has changed
def _parts_of(path: Path, _content: bytes) -> dict[str, type]:
    # An exception in the file keeps its traceback, which its author needs.
    parts = runpy.run_path(str(path), run_name="lfan_plugin").get("PARTS")
    if not (isinstance(parts, dict) and parts and all(isinstance(part, type) for part in parts.values())):
        raise LfanError(f'{path} must name its classes, as in PARTS = {{"my_loss": MyLoss}}.')
    return parts
