"""Reading text and JSON within limits, and writing files atomically."""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from lfan.runtime.errors import LfanError

MAX_TEXT_BYTES = 512 * 2**20
MAX_NESTING = 64  # lists and mappings inside each other, in JSON and YAML

Value = TypeVar("Value")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Names the file in the block's disk and permission errors. The system names none once it is open."""
    try:
        yield
    except OSError as error:
        raise LfanError(
            f"Cannot read {path}: {error.strerror or error}. Check the path and its permissions."
        ) from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Like `reading`, for a file or a folder that the block writes."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        # torch.save wraps the OSError of a failed write in a RuntimeError.
        cause = error if isinstance(error, OSError) else error.__context__
        if not isinstance(cause, OSError):
            raise
        raise LfanError(
            f"Cannot write {path}: {cause.strerror or cause}. Check the path, its permissions and the free "
            "space, then run the same command again. Finished work is kept."
        ) from error


def read_text(path: Path, encoding: str = "utf-8", limit: int = MAX_TEXT_BYTES) -> str:
    """The file's text, without a byte-order mark and with its line ends as they are."""
    with reading(path), path.open("rb") as file:
        size = path.stat().st_size if path.is_file() else 0
        content = b"" if size > limit else file.read(size or limit + 1)  # a pipe has no size
    if max(size, len(content)) > limit:
        raise LfanError(
            f"{path} is over the limit of {limit >> 20} MiB for such a file. Check the path, or split it."
        )
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError as error:
        raise LfanError(
            f"{path} is not {encoding} text. Save it as UTF-8. For captions other than JSON and WebVTT, "
            "you can instead name its encoding in the `encoding` option."
        ) from error
    except LookupError as error:
        raise LfanError(f"Unknown `encoding` {encoding!r}. Use a name such as cp1252 or utf-16.") from error


def split_lines(text: str) -> list[str]:
    """Unlike `str.splitlines`, this keeps Unicode's other line breaks inside their line."""
    end = "\n" if "\n" in text else "\r"
    return text.removesuffix(end).split(end)


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, numbered from 1."""
    return ((number, line) for number, line in enumerate(split_lines(text), start=1) if line.strip())


def parse_json(text: str, origin: str | Path) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(fields := dict(pairs)) < len(pairs):
            for key, value in pairs:
                if fields[key] is not value and fields[key] != value:
                    raise LfanError(
                        f"{origin} gives the key {key!r} twice, and only the last value would count. "
                        "Give it once, with a list if it has several captions."
                    )
        return fields

    try:
        value = json.loads(text, object_pairs_hook=without_repeats)
    except ValueError as error:
        raise LfanError(f"{origin} is not valid JSON: {error}.") from error
    except RecursionError:
        raise nested_too_deeply(origin) from None
    level = [value]
    for _ in range(MAX_NESTING + 1):
        if not (holders := [item for item in level if isinstance(item, list | dict)]):
            return value
        level = [item for held in holders for item in (held.values() if isinstance(held, dict) else held)]
    raise nested_too_deeply(origin)


def nested_too_deeply(origin: str | Path) -> LfanError:
    return LfanError(f"{origin} is nested deeper than the limit of {MAX_NESTING} levels. Flatten it.")


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def read_json_as(path: Path, shape: type[Value]) -> Value:
    """Read a JSON file that lfan wrote, refusing one that does not validate as `shape`."""
    try:
        return TypeAdapter(shape).validate_python(read_json(path))
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "top level"
        raise LfanError(f"{path} is damaged ({place}: {fault['msg']}). Restore it from a copy.") from None


def read_versioned(path: Path, kind: str, version: int) -> dict[str, Any]:
    """Read the JSON file that heads a stored format, refusing versions newer than `version`."""
    header = read_json(path)
    found = header.get("format_version") if isinstance(header, dict) else None
    if not isinstance(found, int):
        raise LfanError(f"{path} has no format_version, so it is not part of an lfan {kind}.")
    if found > version:
        raise LfanError(
            f"{path.parent} has {kind} format {found}; this lfan reads up to {version}. Upgrade lfan."
        )
    return header


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary name to write to. It replaces `path` only if the block succeeds."""
    temporary = path.parent / f".{path.name[:50]}.{secrets.token_hex(4)}.partial"  # a name has 255 bytes
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()


def remove_partial_files(folder: Path) -> None:
    """Delete the temporary files of killed writers. The caller must hold the folder's lock."""
    for leftover in folder.glob(".*.partial"):
        with writing(leftover):
            leftover.unlink(missing_ok=True)


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Lock an output folder for one command. The system releases the lock if the process is killed."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(folder / ".lock").acquire(blocking=False)
        except Timeout:
            raise LfanError(
                f"Another command is working in {folder}. Wait, or choose another --out."
            ) from None
    with lock:
        remove_partial_files(folder)
        yield


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as temporary:
        # JSON input may hold a lone surrogate, which UTF-8 cannot encode. It is written as its escape.
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")
