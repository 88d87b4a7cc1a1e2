"""Adding to a file that its user may be editing, and that therefore is not written anew."""

import os
from contextlib import suppress
from pathlib import Path

from lfan.runtime.errors import LfanError


def append_text(path: Path, text: str, encoding: str = "utf-8", errors: str = "backslashreplace") -> None:
    """All of `text` or none: what a full disk cuts short is taken back."""
    size = path.stat().st_size if path.exists() else 0
    try:
        with path.open("a", encoding=encoding, errors=errors, newline="") as file:
            file.write(text)
    except OSError as error:
        with suppress(OSError):
            os.truncate(path, size)
        raise LfanError(
            f"Cannot write {path}: {error.strerror}. Check the free space, then run the same command again. "
            "Finished work is kept."
        ) from error
