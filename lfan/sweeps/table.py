"""One table, for the terminal, Markdown, CSV and LaTeX. Variants' names stay text in each."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from pydantic import Field

from lfan.metrics.verdict import Verdict

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_LATEX |= {mark: f"{{{mark}}}" for mark in "[]*"} | {mark: f"\\{mark}" for mark in "&%$#_{}"}


class Spread(NamedTuple):
    mean: float
    deviation: float | None  # the sample standard deviation over seeds; None for one seed


class Gain(NamedTuple):
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Quoted:
    """A paper's scores for a variant."""

    dataset: str
    scores: dict[str, float]
    note: str  # says which paper, and how its scores differ from ours

    def title(self, metric: str) -> str:
        return f"paper's {metric} (full {self.dataset})"


@dataclass(frozen=True)
class Row:
    variant: str
    finished: int
    planned: int
    figures: dict[str, Spread]
    parameters: int | None = None
    minutes: float | None = None  # of training, for one seed
    difference: Gain | None = None  # in the main metric on test, against the baseline
    flops: float | None = None  # for one caption
    milliseconds: float | None = None
    paper: Annotated[Quoted | None, Field(exclude_if=lambda it: it is None)] = None

    def quoted(self) -> dict[str, float]:
        """The paper's scores, by the titles of their columns."""
        return {self.paper.title(name): it for name, it in self.paper.scores.items()} if self.paper else {}


@dataclass(frozen=True)
class Table:
    rows: Sequence[Row]
    baseline: str
    metric: str  # the one that is compared with the baseline
    verdicts: Sequence[Verdict] = ()  # one for each group of variants that can be compared

    def notes(self) -> list[str]:
        """The sentences that go with the table."""
        return [*map(str, self.verdicts), *dict.fromkeys(row.paper.note for row in self.rows if row.paper)]

    def text(self) -> str:
        cells = self.cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        return "".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in cells)

    def markdown(self) -> str:
        header, *body = self.cells()
        lines = [header, ["---"] * len(header), *([_markdown(name), *rest] for name, *rest in body)]
        table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
        return table + "".join(f"\n{_markdown(note)}\n" for note in self.notes())

    def latex(self) -> str:
        cells, escapes = self.cells(), str.maketrans(_LATEX)
        header, *body = (" & ".join(cell.translate(escapes) for cell in line) + r" \\" for line in cells)
        begin = r"\begin{tabular}{l" + "r" * (len(cells[0]) - 1) + "}"
        return "\n".join([begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}", ""])

    def csv(self, costs: bool = True) -> str:
        """Numbers in full, one to a cell. `costs` are the last two columns, those of a caption."""
        names, file, end = self._figure_names(), io.StringIO(), None if costs else -2
        # All text is quoted, or a spreadsheet that splits at semicolons would cut a name into cells.
        writer = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
        figures = [f"{name}{suffix}" for name in names for suffix in ("", " deviation")]
        compared = [f"{self.metric} {part}" for part in ("difference", "low", "high")]
        sizes = ["parameters", "minutes", "FLOPs a caption", "ms a caption"]
        quoted = [title for name in names for title in self._quoted_titles(name)]
        titles = ["variant", "seeds finished", "seeds planned", *figures, *quoted, *compared, *sizes]
        writer.writerow(titles[:end])
        for row in self.rows:
            # A spreadsheet would run a name that begins like a formula.
            name = "'" * row.variant.startswith(("=", "+", "-", "@")) + row.variant
            numbers = [number for figure in names for number in row.figures.get(figure, (None, None))]
            numbers += map(row.quoted().get, quoted)
            difference = row.difference or (None, None, None)
            cost = row.parameters, row.minutes, row.flops, row.milliseconds
            writer.writerow([name, row.finished, row.planned, *numbers, *difference, *cost][:end])
        return file.getvalue()

    def _figure_names(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row.figures))

    def _quoted_titles(self, name: str) -> list[str]:
        papers = [row.paper for row in self.rows if row.paper and name in row.paper.scores]
        return list(dict.fromkeys(paper.title(name) for paper in papers))

    def cells(self) -> list[list[str]]:
        names = [title for name in self._figure_names() for title in (name, *self._quoted_titles(name))]
        noise = "95%" if self.rows[0].planned > 1 else "95%, without seed noise"
        costs = ["parameters", "minutes", "MFLOPs a caption", "ms a caption"]
        cells = [["variant", "seeds", *names, f"{self.metric} gain ({noise})", *costs]]
        for row in self.rows:
            seeds = str(row.planned) if row.finished == row.planned else f"{row.finished} of {row.planned}"
            spreads = row.figures | {title: Spread(it, None) for title, it in row.quoted().items()}
            figures = [_plus_minus(spreads.get(name)) for name in names]
            gain = "{:+.1f} ({:+.1f}, {:+.1f})".format(*row.difference) if row.difference else "n/a"
            gain = "baseline" if row.variant == self.baseline else gain
            size = "n/a" if row.parameters is None else f"{row.parameters / 1e6:.2f} M"
            spent = row.minutes, row.flops and row.flops / 1e6, row.milliseconds
            cost = ["n/a" if each is None else f"{each:.1f}" for each in spent]
            cells.append([" ".join(row.variant.split()), seeds, *figures, gain, size, *cost])
        return cells if any(row.flops is not None for row in self.rows) else [line[:-2] for line in cells]


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))


def _plus_minus(spread: Spread | None) -> str:
    if spread is None:
        return "n/a"
    return f"{spread.mean:.1f}" + ("" if spread.deviation is None else f" ± {spread.deviation:.1f}")
