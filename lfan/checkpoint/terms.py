"""The terms of what a model was made from. Only those that docs/sources.md confirms are known."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from lfan.checkpoint.description import Description
from lfan.checkpoint.finding import STARTERS, starter_name
from lfan.checkpoint.model_folder import folder_of, read_description
from lfan.checkpoint.run_folder import Run
from lfan.config.schema import PartConfig
from lfan.features.extractors import EXTRACTORS
from lfan.pretrained.weights import PRETRAINED, RANDOM
from lfan.runtime.errors import LfanError

UNKNOWN, RESEARCH = "unknown", "research use only"
OWN_DATA = "the videos and captions that it was given"
UNRECORDED = "any model or word vectors that it started from"
TERMS = {
    **dict.fromkeys(["MSR-VTT", "MSVD", "VATEX", "Flickr30k"], RESEARCH),
    "google/siglip2-base-patch16-224": "Apache 2.0",
    "microsoft/xclip-base-patch32": "MIT",
    "facebook/dinov2-small": "Apache 2.0",
    "facebook/detr-resnet-50": "Apache 2.0",
    "google/owlvit-base-patch32": "Apache 2.0",
    "timm/resnet18.a1_in1k": "Apache 2.0",
    "timm/inception_resnet_v2.tf_in1k": "Apache 2.0",
    "detectron2's model zoo": "CC BY-SA 3.0",
    "glove.6B": "PDDL",
    "google-bert/bert-base-uncased": "Apache 2.0",
    "google/flan-t5-small": "Apache 2.0",
    "HuggingFaceTB/SmolVLM2-256M-Video-Instruct": "Apache 2.0",
}


def terms_of(path: Path, description: Description | None = None) -> dict[str, str]:
    """Of a run or a model folder, by source. A changed `description` replaces the saved one."""
    description = description or read_description(path)
    sources = [*_pretrained_parts(description), *(description.made_from or _of_an_older_model(path))]
    return {source: TERMS.get(source, UNKNOWN) for source in sources}


def sources_of(model: str) -> list[str]:
    """What goes into a model that learns from this one. One that is not at hand stands for itself."""
    with suppress(LfanError):
        return list(terms_of(STARTERS[name] if (name := starter_name(model)) else Path(model)))
    return [public_name(model)]


def with_earlier_sources(description: Description, run: Run) -> Description:
    """A resumed run keeps those that it recorded, since its start may be gone by now."""
    with suppress(LfanError):
        if recorded := read_description(run.model).made_from:
            return description.model_copy(update={"made_from": recorded})
    return description


def public_name(source: str) -> str:
    """A Hub id without its revision, or a file's name without its folders."""
    if PureWindowsPath(source).root or source.count("/") > 1 or Path(source).exists():
        return PureWindowsPath(source.partition("?")[0]).name
    return source.partition("@")[0]


def _pretrained_parts(description: Description) -> Iterator[str]:
    if not description.recipe:
        yield "the extractors of its ready-made features"
    for extractor in description.recipe.streams.values() if description.recipe else ():
        yield from _weights_of(extractor)
    if language_model := getattr(description.model.decoder, "model", None):
        yield public_name(language_model)


def _weights_of(extractor: PartConfig) -> list[str]:
    model, weights = getattr(extractor, "model", None), getattr(extractor, "weights", None)
    if weights == RANDOM or (not model and not weights and extractor.type in EXTRACTORS.built_in):
        return []
    if weights not in (None, PRETRAINED):
        return [public_name(str(weights))]
    if extractor.type == "detectron2" and not Path(str(model)).is_absolute():
        return ["detectron2's model zoo"]
    return [f"timm/{model}" if extractor.type == "timm" else public_name(str(model or extractor.type))]


def _of_an_older_model(path: Path) -> list[str]:
    """It recorded no sources, but its run may name a starter."""
    run = Run(folder_of(path).parent)
    settings = run.settings() if run.exists() and run.model == folder_of(path) else {}
    start = (settings.get("start_from") or {}).get("run")
    return [*(sources_of(start) if start and starter_name(start) else [UNRECORDED]), OWN_DATA]
