"""Turn videos into sentences.

The names here are the public Python interface. They load on first use, since most need torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lfan.runtime.errors import LfanError
from lfan.runtime.startup import let_idle_threads_sleep

if TYPE_CHECKING:
    from lfan.config.plugins import load_plugin
    from lfan.evaluation.command import evaluate
    from lfan.features.pipeline import extract
    from lfan.finetuning.pipeline import finetune
    from lfan.inference.captioner import Captioner
    from lfan.inference.library.job import caption_library
    from lfan.inference.results import Alternative, CaptionResult
    from lfan.inference.subtitles import Segment, to_srt, to_vtt
    from lfan.inspection import inspect
    from lfan.metrics.comparison import compare
    from lfan.metrics.scoring import score
    from lfan.reports.report import report
    from lfan.server.serve import serve
    from lfan.sharing.push import push
    from lfan.sign.pipeline import density
    from lfan.sweeps.pipeline import sweep
    from lfan.training.objectives.signcl_loss import signcl_loss
    from lfan.training.pipeline import train
    from lfan.video.reader import VideoError

__all__ = [
    "Alternative",
    "CaptionResult",
    "Captioner",
    "LfanError",
    "Segment",
    "VideoError",
    "caption_library",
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
    "Alternative": "lfan.inference.results",
    "CaptionResult": "lfan.inference.results",
    "Captioner": "lfan.inference.captioner",
    "Segment": "lfan.inference.subtitles",
    "VideoError": "lfan.video.reader",
    "caption_library": "lfan.inference.library.job",
    "compare": "lfan.metrics.comparison",
    "density": "lfan.sign.pipeline",
    "evaluate": "lfan.evaluation.command",
    "extract": "lfan.features.pipeline",
    "finetune": "lfan.finetuning.pipeline",
    "inspect": "lfan.inspection",
    "load_plugin": "lfan.config.plugins",
    "push": "lfan.sharing.push",
    "report": "lfan.reports.report",
    "score": "lfan.metrics.scoring",
    "serve": "lfan.server.serve",
    "signcl_loss": "lfan.training.objectives.signcl_loss",
    "sweep": "lfan.sweeps.pipeline",
    "to_srt": "lfan.inference.subtitles",
    "to_vtt": "lfan.inference.subtitles",
    "train": "lfan.training.pipeline",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lfan' has no attribute {name!r}")
    if name in ("Captioner", "caption_library", "extract", "serve"):
        let_idle_threads_sleep()
    return getattr(import_module(_HOMES[name]), name)
