"""YAML text to plain values, within limits."""

import re
from pathlib import Path
from typing import Any

import yaml

from lfan.io.files import MAX_NESTING, nested_too_deeply, read_text
from lfan.runtime.errors import LfanError

MAX_YAML_BYTES = 2**20  # both as saved and with its aliases written out

_PLAIN_TAGS = {
    f"tag:yaml.org,2002:{name}"
    for name in ("null", "bool", "int", "float", "str", "timestamp", "seq", "map", "merge")
}
# Escapes in double quotes can spell these, and no path or output file can hold them.
_UNUSABLE_CHARACTER = re.compile("[\0\ud800-\udfff]")


class _Loader(yaml.SafeLoader):
    def construct_decimal(self, node: yaml.ScalarNode) -> int | str:
        """YAML 1.1 reads 010 as eight and 1:30 as ninety. Left as text, each key's own type decides."""
        text = self.construct_scalar(node)
        return int(text.replace("_", "")) if re.fullmatch(r"[-+]?(0|[1-9][0-9_]*)", text) else text


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)
# A date names a folder, so it stays text.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", _Loader.construct_scalar)  # type: ignore[type-var]


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path, limit=MAX_YAML_BYTES), path)


def parse_yaml(text: str, origin: str | Path) -> Any:
    try:
        loader = _Loader(text)
        if (root := loader.get_single_node()) is None:
            return None
        _checked_size(root, origin, depth=0)
        return loader.construct_document(root)
    except RecursionError:
        raise nested_too_deeply(origin) from None
    except (yaml.YAMLError, ValueError, LookupError, OverflowError) as error:
        hint = "\nIt has no-break spaces, as text from a web page may. Retype them." * ("\xa0" in text)
        cause = str(error).replace('in "<unicode string>", ', "at ")
        raise LfanError(f"{origin} is not valid YAML: {cause}{hint}") from error


def _checked_size(node: yaml.Node, origin: str | Path, depth: int) -> int:
    """The node's length with its aliases written out. Stopping at the limit keeps the count itself quick."""
    if node.tag not in _PLAIN_TAGS:
        raise _fault(node, f"the tag {node.tag} is not supported; write a plain value, in quotes if need be")
    if isinstance(node, yaml.ScalarNode):
        if _UNUSABLE_CHARACTER.search(node.value):
            raise _fault(node, "an escape gives no usable character; use single quotes")
        return 1 + len(node.value)
    if depth >= MAX_NESTING:
        raise nested_too_deeply(origin)
    children = node.value
    if isinstance(node, yaml.MappingNode):
        _refuse_repeated_keys(node)
        children = [part for pair in node.value for part in pair]
    size = 1
    for child in children:
        size += _checked_size(child, origin, depth + 1)
        if size > MAX_YAML_BYTES:
            raise LfanError(
                f"{origin} is over the limit of {MAX_YAML_BYTES >> 20} MiB once its aliases are written out. "
                "Use fewer aliases."
            )
    return size


def _refuse_repeated_keys(mapping: yaml.MappingNode) -> None:
    """PyYAML lets a repeated key silently discard the first."""
    seen = set()
    for key, _ in mapping.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _fault(key, "a key must be a plain name")
        if key.value in seen:
            raise _fault(key, f"{key.value!r} is set twice")
        seen.add(key.value)


def _fault(node: yaml.Node, problem: str) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
