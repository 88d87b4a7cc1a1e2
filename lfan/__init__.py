"""Turn videos into sentences.

The names here are the public Python interface. They load on first use, since most need torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lfan.runtime.errors import LfanError
from lfan.runtime.startup import let_idle_threads_sleep

if TYPE_CHECKING:
    from lfan.apps.captioner import Captioner
    from lfan.apps.density.pipeline import density
    from lfan.apps.evaluation import evaluate
    from lfan.apps.finetuning.pipeline import finetune
    from lfan.apps.inspection import inspect
    from lfan.apps.pages.demo import serve
    from lfan.apps.pages.report import report
    from lfan.apps.results import Alternative, CaptionResult
    from lfan.apps.sharing.push import push
    from lfan.apps.subtitles import Segment, to_srt, to_vtt
    from lfan.apps.sweeps.pipeline import sweep
    from lfan.config.plugins import load_plugin
    from lfan.extraction.pipeline import extract
    from lfan.metrics.comparison import compare
    from lfan.metrics.scoring import score
    from lfan.objectives.signcl_loss import signcl_loss
    from lfan.runs.pipeline import train
    from lfan.video.reader import VideoError

__all__ = [
    "Alternative",
    "CaptionResult",
    "Captioner",
    "LfanError",
    "Segment",
    "VideoError",
    "compare",
    "density",
    "evaluate",
    "extract",
    "finetune",
    "inspect",
    "load_plugin",
    "push",
    "report",
    "score",
    "serve",
    "signcl_loss",
    "sweep",
    "to_srt",
    "to_vtt",
    "train",
]

_HOMES = {
    "Alternative": "lfan.apps.results",
    "CaptionResult": "lfan.apps.results",
    "Captioner": "lfan.apps.captioner",
    "Segment": "lfan.apps.subtitles",
    "VideoError": "lfan.video.reader",
    "compare": "lfan.metrics.comparison",
    "density": "lfan.apps.density.pipeline",
    "evaluate": "lfan.apps.evaluation",
    "extract": "lfan.extraction.pipeline",
    "finetune": "lfan.apps.finetuning.pipeline",
    "inspect": "lfan.apps.inspection",
    "load_plugin": "lfan.config.plugins",
    "push": "lfan.apps.sharing.push",
    "report": "lfan.apps.pages.report",
    "score": "lfan.metrics.scoring",
    "serve": "lfan.apps.pages.demo",
    "signcl_loss": "lfan.objectives.signcl_loss",
    "sweep": "lfan.apps.sweeps.pipeline",
    "to_srt": "lfan.apps.subtitles",
    "to_vtt": "lfan.apps.subtitles",
    "train": "lfan.runs.pipeline",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lfan' has no attribute {name!r}")
    if name in ("Captioner", "extract", "serve"):
        let_idle_threads_sleep()
    return getattr(import_module(_HOMES[name]), name)
