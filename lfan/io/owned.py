"""The rule for every output that a user names: lfan replaces only what it wrote and nobody has changed."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from lfan.io.files import atomic_path, read_json_as, reading, write_json
from lfan.runtime.errors import LfanError

RECORDS = ".lfan"  # a folder beside the files


class OwnedFile:
    """An output with a record of its content. `origin` says what it is made from, for skipping done work."""

    def __init__(self, path: Path, origin: str = "") -> None:
        self.path, self.origin = path, origin
        self._record = path.parent / RECORDS / f"{path.name}.json"

    def recorded_origin(self) -> str | None:
        """None unless the file is there as lfan wrote it."""
        with suppress(LfanError, OSError):  # in doubt, the file is the user's
            return read_json_as(self._record, dict[str, str]).get(_digest(self.path.read_bytes()))
        return None

    def is_users(self) -> bool:
        """An empty file that lfan never wrote, as `mktemp` leaves it, holds nobody's work."""
        if not os.path.lexists(self.path):
            return False
        is_placeholder = self.path.is_file() and not self.path.stat().st_size and not self._record.exists()
        return not is_placeholder and self.recorded_origin() is None

    def require_free(self) -> None:
        """Call this before long work, so that the refusal comes first."""
        if self.is_users():
            raise LfanError(
                f"{self.path} was not written by lfan, or has been changed since, so it is not replaced. "
                "Move or delete it, or write to another place."
            )

    def write(self, content: str | bytes) -> None:
        """The record maps digests to origins. It goes first, and also covers the file being replaced."""
        new = content.encode(errors="backslashreplace") if isinstance(content, str) else content
        with reading(self.path):
            record = {_digest(self.path.read_bytes()): ""} if self.path.is_file() else {}
        if _digest(new) not in record:
            self.require_free()
        write_json(self._record, record | {_digest(new): self.origin})
        with atomic_path(self.path) as temporary:
            temporary.write_bytes(new)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()  # git on Windows changes line ends
