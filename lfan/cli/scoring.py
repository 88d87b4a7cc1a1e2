"""The commands that measure anyone's predictions or features."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import lfan
from lfan.cli.options import AsJson, Encoding, Meteor, Plugins, passed_on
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

log = logging.getLogger(__name__)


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
    scores = lfan.score(**passed_on(locals()))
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
    result = lfan.compare(**passed_on(locals()))
    if as_json:
        print_json(asdict(result))
        return
    print(f"{'':<10}{'A':>8}{'B':>8}{'B - A':>8}{'95% interval':>20}{'p':>8}")
    for name, it in result.metrics.items():
        interval = f"({it.low:+.2f}, {it.high:+.2f})"
        print(f"{name:<10}{it.a:>8.2f}{it.b:>8.2f}{it.gain:>+8.2f}{interval:>20}{it.p:>8.4f}")
    print(result.verdict)


def density(
    source: Annotated[Path, Argument(help="A run, a store, or a per-video HDF5 file.")],
    labels: Annotated[Path | None, Option(help="Annotations with a gloss for each video.")] = None,
    spans: Annotated[Path | None, Option(help="A table of video_id, gloss, start and end frames.")] = None,
    splits: Annotated[
        list[str] | None, Option("--split", help="Only this split. Repeat for several.")
    ] = None,
    stream: Annotated[str | None, Option(help="Which stream of a store.")] = None,
    instances: Annotated[
        Literal["labels", "spans", "ctc"] | None, Option(help="Where they come from.")
    ] = None,
    picture: Annotated[Path | None, Option(help="Draw the result to this PNG, SVG or PDF file.")] = None,
    encoding: Encoding = "utf-8",
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """The Sign Density Ratio of stored or encoded features, overall and for each gloss."""
    result = lfan.density(**passed_on(locals()))
    if as_json:
        print_json(asdict(result))
        return
    for gloss, ratio in sorted(result.per_gloss.items(), key=lambda item: item[1]):
        print(f"{ratio:7.2f}%  {gloss}")
    print(f"SDR {result.sdr:.2f}% of {result.instances} instances, by {result.method}")
    # Programs read the SDR from the last line of standard output, so this goes with the logs.
    log.info(
        "Effective rank %.1f; nearest-neighbour gloss accuracy %.1f%%.",
        result.effective_rank,
        result.gloss_accuracy,
    )
