"""The scorers that an experiment, or `lfan score`, can name."""

from lfan.config.tables import PartTable
from lfan.metrics.scorer import Scorer

SCORERS = PartTable(
    "lfan.metrics",
    Scorer,
    {
        "coco": "lfan.metrics.coco:CocoScorer",
        "sacrebleu": "lfan.metrics.translation:SacreBleuScorer",
        "exact": "lfan.metrics.exact:ExactScorer",
    },
)
