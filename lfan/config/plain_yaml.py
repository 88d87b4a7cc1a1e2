"""Between YAML text and plain values, within limits."""

import re
from io import StringIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, SafeConstructor, ScalarNode, YAMLError
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError

from lfan.io.files import MAX_NESTING, nested_too_deeply, read_text
from lfan.runtime.errors import LfanError

MAX_YAML_BYTES = 2**20  # both as saved and with its aliases written out

_PLAIN_TAG = re.compile("tag:yaml.org,2002:(null|bool|int|float|str|timestamp|seq|map|merge)")
# Escapes in double quotes can spell these, and no path or output file can hold them.
_UNUSABLE_CHARACTER = re.compile("[\0\ud800-\udfff]")


class _Constructor(SafeConstructor):
    def number_or_text(self, node: ScalarNode) -> int | float | str:
        """010, 1e-4 and 2024-01-01 may be names. Left as text, each key's own type decides."""
        text = self.construct_scalar(node)
        if re.fullmatch(r"[-+]?(0|[1-9][0-9_]*)", text):
            return self.construct_yaml_int(node)
        is_decimal = re.fullmatch(r"([-+]?[0-9][0-9_]*\.|\.[0-9])[0-9_]*([eE][-+][0-9]+)?", text)
        return self.construct_yaml_float(node) if is_decimal else text


for kind in ("int", "float", "timestamp"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{kind}", _Constructor.number_or_text)


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path, limit=MAX_YAML_BYTES), path)


def parse_yaml(text: str, origin: str | Path) -> Any:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor, yaml.max_depth = _Constructor, MAX_NESTING + 1
    try:
        if (root := yaml.compose(text)) is None:
            return None
        _checked_size(root, origin, depth=0)
        return yaml.constructor.construct_document(root)
    except MaxDepthExceededError:
        raise nested_too_deeply(origin) from None
    except (YAMLError, ValueError, LookupError, OverflowError, AssertionError) as error:
        hint = "\nIt has no-break spaces, as text from a web page may. Retype them." * ("\xa0" in text)
        cause = str(error).replace('in "<unicode string>", ', "at ")
        raise LfanError(f"{origin} is not valid YAML: {cause}{hint}") from error


def dump_yaml(values: Any, compact: bool = False) -> str:
    """Keys keep their order. `compact` puts each innermost list or section on one line."""
    yaml, text = YAML(typ="safe", pure=True), StringIO()
    yaml.version = (1, 1)  # quotes `no` and writes 1.0e-05, which readers of either version understand
    yaml.default_flow_style, yaml.width = None if compact else False, 100
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(values, text)
    return text.getvalue().removeprefix("%YAML 1.1\n---").lstrip()


def _checked_size(node: Node, origin: str | Path, depth: int) -> int:
    """The node's length with its aliases written out. Stopping at the limit keeps the count itself quick."""
    if not _PLAIN_TAG.fullmatch(node.tag or ""):
        raise _fault(node, f"the tag {node.tag} is not supported; write a plain value, in quotes if need be")
    if isinstance(node, ScalarNode):
        if _UNUSABLE_CHARACTER.search(node.value):
            raise _fault(node, "an escape gives no usable character; use single quotes")
        return 1 + len(node.value)
    if depth >= MAX_NESTING:
        raise nested_too_deeply(origin)
    children = node.value
    if isinstance(node, MappingNode):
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


def _refuse_repeated_keys(mapping: MappingNode) -> None:
    """ruamel.yaml's own check is off in a section that has a `<<`."""
    seen = set()
    for key, _ in mapping.value:
        if not isinstance(key, ScalarNode):
            raise _fault(key, "a key must be a plain name")
        if key.value in seen:
            raise _fault(key, f"{key.value!r} is set twice")
        seen.add(key.value)


def _fault(node: Node, problem: str) -> YAMLError:
    return MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
