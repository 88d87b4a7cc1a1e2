"""Caption files. Each layout is a `CaptionFormat` in this table, and `records.py` reads through it."""

from lfan.config.tables import PartTable
from lfan.data.formats.base import CaptionFormat

# The last format that owns a file reads it. So the general ones stand first, and plug-ins follow them all.
FORMATS = PartTable(
    "lfan.formats",
    CaptionFormat,
    {
        "sidecars": "lfan.data.formats.text_layouts:Sidecars",
        "lines": "lfan.data.formats.text_layouts:IdLines",
        "uni-sign": "lfan.data.formats.text_layouts:UniSign",
        "charades": "lfan.data.formats.text_layouts:Charades",
        "table": "lfan.data.formats.general:Table",
        "subtitles": "lfan.data.formats.subtitles:Subtitles",
        "videofolder": "lfan.data.formats.general:VideoFolder",
        "webvid": "lfan.data.formats.datasets:WebVid",
        "vatex": "lfan.data.formats.datasets:Vatex",
        "msvd": "lfan.data.formats.datasets:Msvd",
        "chat": "lfan.data.formats.general:Chat",
        "didemo": "lfan.data.formats.datasets:DiDeMo",
        "tvc": "lfan.data.formats.datasets:Tvc",
        "open-sora-plan": "lfan.data.formats.datasets:OpenSoraPlan",
        "youcook2": "lfan.data.formats.datasets:YouCook2",
        "phoenix": "lfan.data.formats.datasets:Phoenix",
        "how2sign": "lfan.data.formats.datasets:How2Sign",
        "csl-daily": "lfan.data.formats.datasets:CslDaily",
        "pickled": "lfan.data.formats.pickled:PickledDict",
        "rmn": "lfan.data.formats.pickled:Rmn",
        "care": "lfan.data.formats.pickled:Care",
        "x-modaler": "lfan.data.formats.pickled:XModaler",
        "coco": "lfan.data.formats.datasets:Coco",
        "msrvtt": "lfan.data.formats.datasets:MsrVtt",
        "gfslt": "lfan.data.formats.datasets:Gfslt",
    },
)
