"""The encoders that an experiment can name."""

from lfan.config.tables import PartTable
from lfan.models.encoders.base import Encoder

ENCODERS = PartTable(
    "lfan.encoders",
    Encoder,
    {
        "mean_pool": "lfan.models.encoders.mean_pool:MeanPoolEncoder",
        "baseline": "lfan.models.encoders.lfan.presets:BaselineEncoder",
        "lfan": "lfan.models.encoders.lfan.encoder:LfanEncoder",
        "gcn": "lfan.models.encoders.lfan.presets:GcnEncoder",
        "gat": "lfan.models.encoders.lfan.presets:GatEncoder",
        "transformer": "lfan.models.encoders.transformer:TransformerEncoder",
        "st2": "lfan.models.encoders.st2.encoder:St2Encoder",
        "temporal_conv": "lfan.models.encoders.temporal_conv:TemporalConvEncoder",
        "tokens": "lfan.models.encoders.tokens:TokensEncoder",
    },
)
