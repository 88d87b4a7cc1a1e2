"""How results and logs look. Users' text is printed as it is, never as markup."""

import json
import logging
from collections.abc import Mapping
from typing import Any

from lfan.runtime.progress import console


class ConsoleHandler(logging.Handler):
    """Logs through the progress bars' console, so that lines appear above a bar and not across it."""

    def emit(self, record: logging.LogRecord) -> None:
        label = f"{record.levelname.capitalize()}: " if record.levelno > logging.INFO else ""
        console.out(label + record.getMessage(), highlight=False)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def print_scores(columns: Mapping[str, Mapping[str, Any]]) -> None:
    """One row for each metric, and one column for each set of scores."""

    def cell(value: float | None) -> str:
        return "unavailable" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)

    rows = {metric: value for scores in columns.values() for metric, value in scores.items()}
    signature = rows.pop("signature", None)
    widths = {title: max(13, len(title) + 2) for title in columns}
    print(" " * 14 + "".join(title.rjust(width) for title, width in widths.items()))
    for metric in rows:
        print(
            f"{metric:<14}"
            + "".join(cell(columns[title].get(metric, 0)).rjust(it) for title, it in widths.items())
        )
    if signature:
        print(f"sacreBLEU {signature}")
