"""The commands that score anyone's predictions."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import lfan
from lfan.cli.options import AsJson, Encoding, Meteor, Plugins
from lfan.cli.output import print_json, print_scores

References = Annotated[list[Path], Option(help="An annotation file or folder. Repeat for several.")]
Lines = Annotated[
    bool, Option("--lines", help="One bare caption a line, in the order of the references' videos.")
]
ReferenceLines = Annotated[bool, Option("--reference-lines", help="All files hold one bare caption a line.")]
Scorer = Annotated[
    str | None, Option(help="coco, sacrebleu, exact, or a plug-in's name.", show_default="coco")
]
Tokenize = Annotated[
    str | None, Option(help="sacreBLEU's tokenizer: 13a, zh, char, intl or none.", show_default="by script")
]
IdPrefix = Annotated[str, Option(help="Put before each predicted id: `vid` makes 1301 vid1301.")]
IdMap = Annotated[Path | None, Option(help="A file with two ids for one video on each line.")]
CaptionField = Annotated[str | None, Option(help="The references' field, such as VATEX's chCap.")]


def score(
    predictions: Annotated[Path, Argument(help="One caption for each video.")],
    references: References,
    lines: Lines = False,
    reference_lines: ReferenceLines = False,
    scorer: Scorer = None,
    tokenize: Tokenize = None,
    id_prefix: IdPrefix = "",
    id_map: IdMap = None,
    caption_field: CaptionField = None,
    encoding: Encoding = "utf-8",
    plugins: Plugins = None,
    meteor: Meteor = True,
    as_json: AsJson = False,
) -> None:
    """Score anyone's predictions, on the videos that they name."""
    scores = lfan.score(**_for_the_function(locals()))
    if as_json:
        print_json(scores)
    else:
        print_scores({"score": scores})


def compare(
    a: Annotated[Path, Argument(help="One caption for each video.")],
    b: Annotated[Path, Argument(help="Other captions for the same videos.")],
    references: References,
    lines: Lines = False,
    reference_lines: ReferenceLines = False,
    scorer: Scorer = None,
    tokenize: Tokenize = None,
    id_prefix: IdPrefix = "",
    id_map: IdMap = None,
    caption_field: CaptionField = None,
    encoding: Encoding = "utf-8",
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Test whether B scores differently from A, video by video."""
    result = lfan.compare(**_for_the_function(locals()))
    if as_json:
        print_json(asdict(result))
        return
    print(f"{'':<10}{'A':>8}{'B':>8}{'B - A':>8}{'95% interval':>20}{'p':>8}")
    for name, it in result.metrics.items():
        interval = f"({it.low:+.2f}, {it.high:+.2f})"
        print(f"{name:<10}{it.a:>8.2f}{it.b:>8.2f}{it.gain:>+8.2f}{interval:>20}{it.p:>8.4f}")
    print(result.verdict)


def _for_the_function(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command has the arguments of the function of its name, and two of its own."""
    return {name: value for name, value in arguments.items() if name not in ("plugins", "as_json")}
