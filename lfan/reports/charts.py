"""The reports' charts, as pictures that a page can hold."""

import base64
import io
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any, cast

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

BLUE, ORANGE = "#2563eb", "#c2410c"
LABEL_WIDTH = 30  # characters a line
# Variants' names stay text: no formulas, and drawn by the browser, which has fonts for every script.
STYLE: Any = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def curve(title: str, values: Sequence[float], kept: int) -> str:
    """One value for each epoch. The epoch `kept`, counted from 1, is marked if it is among them."""
    with rc_context(STYLE):
        axes = _axes(title, height=2.6)
        axes.plot(range(1, len(values) + 1), values, color=BLUE, marker="o", markersize=3)
        if 1 <= kept <= len(values):
            axes.axvline(kept, color=ORANGE, linewidth=1, linestyle="--", label=f"best epoch: {kept}")
            axes.plot(kept, values[kept - 1], "o", color=ORANGE)
            axes.legend(frameon=False)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set_xlabel("epoch")
        return _data_url(axes)


def error_bars(title: str, bars: Mapping[str, tuple[float, float, float]], mark_zero: bool = False) -> str:
    """A row for each name, with its value and its bar's two ends."""
    # Names are wrapped and never cut: those of a grid may differ in one character, anywhere.
    labels = [textwrap.wrap(name, LABEL_WIDTH) for name in bars]
    with rc_context(STYLE):
        axes = _axes(title, height=0.9 + (0.13 + 0.17 * max(map(len, labels))) * len(bars))
        rows, (values, lows, highs) = range(len(bars)), zip(*bars.values(), strict=True)
        axes.hlines(rows, lows, highs, color=BLUE)
        axes.plot(values, rows, "o", color=BLUE)
        axes.set_yticks(rows, ["\n".join(lines) for lines in labels])
        axes.set_ylim(len(bars) - 0.5, -0.5)
        if mark_zero:
            axes.axvline(0, color="grey", linewidth=1)
        return _data_url(axes)


def _axes(title: str, height: float) -> Axes:
    figure = Figure((5.2, height), layout="constrained")
    figure.suptitle(title, fontsize=11)
    axes = figure.subplots()
    axes.grid(alpha=0.25)
    return axes


def _data_url(axes: Axes) -> str:
    file = io.BytesIO()
    cast(Figure, axes.figure).savefig(file, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
