"""How results and logs look. Users' text is printed as it is, never as markup."""

import json
import logging
import re
from collections.abc import Mapping
from typing import Any

from lfan.runtime.progress import console


class ConsoleHandler(logging.Handler):
    """Logs through the progress bars' console, so that lines appear above a bar and not across it."""

    def emit(self, record: logging.LogRecord) -> None:
        label = f"{record.levelname.capitalize()}: " if record.levelno > logging.INFO else ""
        console.out(label + record.getMessage(), highlight=False)


def one_line(text: str) -> str:
    """Tabs, line ends and other control characters become their backslash escapes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", lambda it: repr(it[0])[1:-1], text)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def print_scores(columns: Mapping[str, Mapping[str, Any]]) -> None:
    """One row for each metric, and one column for each set of scores."""

    def cell(value: float | None) -> str:
        return "unavailable" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)

    rows = {metric: value for scores in columns.values() for metric, value in scores.items()}
    signature = rows.pop("signature", None)
    titles = [title.rjust(max(13, len(title) + 2)) for title in columns]
    print(" " * 14 + "".join(titles))
    for metric in rows:
        cells = [cell(scores.get(metric, 0)) for scores in columns.values()]
        print(f"{metric:<14}" + "".join(map(str.rjust, cells, map(len, titles))))
    if signature:
        print(f"sacreBLEU {signature}")
