"""Packages that only one optional job needs."""

from importlib.util import find_spec

from lfan.runtime.errors import LfanError


def require_extra(extra: str, job: str, *modules: str) -> None:
    """`job` begins the message, as in "Reading Excel files"."""
    if not all(map(find_spec, modules)):
        raise LfanError(f"{job} needs the `{extra}` extra. In lfan's folder, run `pip install '.[{extra}]'`.")
