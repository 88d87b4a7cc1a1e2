"""Turn videos into sentences.

The names imported as themselves are the public interface. They load on first use, since most need torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lfan.runtime.errors import LfanError as LfanError
from lfan.runtime.startup import let_idle_threads_sleep

if TYPE_CHECKING:
    from lfan.config.plugins import load_plugin as load_plugin
    from lfan.evaluation.command import evaluate as evaluate
    from lfan.exporting.pipeline import export as export
    from lfan.features.pipeline import extract as extract
    from lfan.finetuning.pipeline import finetune as finetune
    from lfan.inference.captioner import Captioner as Captioner
    from lfan.inference.library.job import caption_library as caption_library
    from lfan.inference.library.reading import LibraryRow as LibraryRow
    from lfan.inference.library.reading import read_library as read_library
    from lfan.inference.results import Alternative as Alternative
    from lfan.inference.results import CaptionResult as CaptionResult
    from lfan.inference.results import Shot as Shot
    from lfan.inference.subtitles import Segment as Segment
    from lfan.inference.subtitles import to_srt as to_srt
    from lfan.inference.subtitles import to_vtt as to_vtt
    from lfan.inspection import inspect as inspect
    from lfan.metrics.comparison import compare as compare
    from lfan.metrics.scoring import score as score
    from lfan.reports.report import report as report
    from lfan.searching.index import SearchIndex as SearchIndex
    from lfan.searching.index import search as search
    from lfan.searching.ranking import Match as Match
    from lfan.server.serve import serve as serve
    from lfan.sharing.push import push as push
    from lfan.sign.pipeline import density as density
    from lfan.sweeps.dry_run import estimate_sweep as estimate_sweep
    from lfan.sweeps.pipeline import sweep as sweep
    from lfan.training.dry_run.rehearsal import estimate_training as estimate_training
    from lfan.training.objectives.signcl_loss import signcl_loss as signcl_loss
    from lfan.training.pipeline import train as train
    from lfan.video.reader import VideoError as VideoError

_HOMES = {
    "Alternative": "lfan.inference.results",
    "CaptionResult": "lfan.inference.results",
    "Captioner": "lfan.inference.captioner",
    "LfanError": "lfan.runtime.errors",
    "LibraryRow": "lfan.inference.library.reading",
    "Match": "lfan.searching.ranking",
    "SearchIndex": "lfan.searching.index",
    "Segment": "lfan.inference.subtitles",
    "Shot": "lfan.inference.results",
    "VideoError": "lfan.video.reader",
    "caption_library": "lfan.inference.library.job",
    "compare": "lfan.metrics.comparison",
    "density": "lfan.sign.pipeline",
    "estimate_sweep": "lfan.sweeps.dry_run",
    "estimate_training": "lfan.training.dry_run.rehearsal",
    "evaluate": "lfan.evaluation.command",
    "export": "lfan.exporting.pipeline",
    "extract": "lfan.features.pipeline",
    "finetune": "lfan.finetuning.pipeline",
    "inspect": "lfan.inspection",
    "load_plugin": "lfan.config.plugins",
    "push": "lfan.sharing.push",
    "read_library": "lfan.inference.library.reading",
    "report": "lfan.reports.report",
    "score": "lfan.metrics.scoring",
    "search": "lfan.searching.index",
    "serve": "lfan.server.serve",
    "signcl_loss": "lfan.training.objectives.signcl_loss",
    "sweep": "lfan.sweeps.pipeline",
    "to_srt": "lfan.inference.subtitles",
    "to_vtt": "lfan.inference.subtitles",
    "train": "lfan.training.pipeline",
}
if not TYPE_CHECKING:  # they would take a computed list for an empty one
    __all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lfan' has no attribute {name!r}")
    if name in ("Captioner", "SearchIndex", "caption_library", "extract", "search", "serve"):
        let_idle_threads_sleep()
    return getattr(import_module(_HOMES[name]), name)
