"""One table, for the terminal, Markdown, CSV and LaTeX. Variants' names stay text in each."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass

from lfan.sweeps.summary import Row, Spread

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_LATEX |= {mark: f"\\{mark}" for mark in "&%$#_{}"}


@dataclass(frozen=True)
class Table:
    rows: Sequence[Row]
    baseline: str
    metric: str  # the one that is compared with the baseline

    def text(self) -> str:
        cells = self.cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in cells)

    def markdown(self) -> str:
        header, *body = self.cells()
        body = [[re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", name), *rest] for name, *rest in body]
        return "".join(f"| {' | '.join(line)} |\n" for line in [header, ["---"] * len(header), *body])

    def latex(self) -> str:
        header, *body = (
            " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in line) + r" \\"
            for line in self.cells()
        )
        columns = "l" + "r" * (len(self.cells()[0]) - 1)
        lines = [
            rf"\begin{{tabular}}{{{columns}}}",
            r"\hline",
            header,
            r"\hline",
            *body,
            r"\hline",
            r"\end{tabular}",
        ]
        return "\n".join(lines) + "\n"

    def csv(self) -> str:
        """Numbers in full, one to a cell."""
        names = self._figure_names()
        file = io.StringIO()
        # All text is quoted, or a spreadsheet that splits at semicolons would cut a name into cells.
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        figures = [f"{name}{suffix}" for name in names for suffix in ("", " deviation")]
        compared = [f"{self.metric} {part}" for part in ("difference", "low", "high")]
        costs = ["parameters", "minutes", "FLOPs a caption", "ms a caption"]
        writer.writerow(["variant", "seeds finished", "seeds planned", *figures, *compared, *costs])
        for row in self.rows:
            # A spreadsheet would run a name that begins like a formula.
            name = "'" * row.variant.startswith(("=", "+", "-", "@")) + row.variant
            numbers = [number for figure in names for number in row.figures.get(figure, (None, None))]
            difference = row.difference or (None, None, None)
            cost = row.parameters, row.minutes, row.flops, row.milliseconds
            writer.writerow([name, row.finished, row.planned, *numbers, *difference, *cost])
        return file.getvalue()

    def _figure_names(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row.figures))

    def cells(self) -> list[list[str]]:
        names = self._figure_names()
        noise = "95%" if self.rows[0].planned > 1 else "95%, without seed noise"
        costs = ["parameters", "minutes", "MFLOPs a caption", "ms a caption"]
        cells = [["variant", "seeds", *names, f"{self.metric} gain ({noise})", *costs]]
        for row in self.rows:
            gain = "{:+.1f} ({:+.1f}, {:+.1f})".format(*row.difference) if row.difference else "n/a"
            cells.append(
                [
                    " ".join(row.variant.split()),
                    str(row.planned) if row.finished == row.planned else f"{row.finished} of {row.planned}",
                    *(_plus_minus(row.figures.get(name)) for name in names),
                    "baseline" if row.variant == self.baseline else gain,
                    "n/a" if row.parameters is None else f"{row.parameters / 1e6:.2f} M",
                    "n/a" if row.minutes is None else f"{row.minutes:.1f}",
                    "n/a" if row.flops is None else f"{row.flops / 1e6:.1f}",
                    "n/a" if row.milliseconds is None else f"{row.milliseconds:.1f}",
                ]
            )
        # A table that release 0.1.0 wrote has no costs.
        return cells if any(row.flops is not None for row in self.rows) else [line[:-2] for line in cells]


def _plus_minus(spread: Spread | None) -> str:
    if spread is None:
        return "n/a"
    return f"{spread.mean:.1f}" + ("" if spread.deviation is None else f" ± {spread.deviation:.1f}")
