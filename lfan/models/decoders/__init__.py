"""The decoders that an experiment can name."""

from lfan.config.tables import PartTable
from lfan.models.decoders.base import Decoder

DECODERS = PartTable(
    "lfan.decoders",
    Decoder,
    {
        "recurrent": "lfan.models.decoders.recurrent:RecurrentDecoder",
        "transformer": "lfan.models.decoders.transformer:TransformerDecoder",
        "pretrained": "lfan.models.decoders.pretrained:PretrainedDecoder",
        "vision_language": "lfan.models.decoders.vision_language:VisionLanguageDecoder",
    },
)
