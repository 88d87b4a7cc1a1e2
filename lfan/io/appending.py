"""Adding to a file that its user may be editing, and that therefore is not written anew."""

import os
from pathlib import Path

from lfan.io.files import writing


def append_text(path: Path, text: str, encoding: str = "utf-8", errors: str = "backslashreplace") -> None:
    """All of `text` or none: what a full disk cuts short is taken back."""
    with writing(path):
        size = path.stat().st_size if path.exists() else 0
        file = path.open("a", encoding=encoding, errors=errors, newline="")
        try:
            with file:
                file.write(text)
        except OSError:
            os.truncate(path, size)
            raise
