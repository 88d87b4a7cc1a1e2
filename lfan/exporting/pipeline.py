"""`lfan export`: from a model to a folder that runs by itself."""

import hashlib
import logging
from collections.abc import Sequence
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from lfan.checkpoint.finding import is_foreign, load_checkpoint, takes_prompt
from lfan.checkpoint.model_folder import WEIGHTS, Checkpoint
from lfan.checkpoint.terms import terms_of
from lfan.data.batches import stack_videos, to_device
from lfan.features.digests import weights_digests
from lfan.features.featurizer import Featurizer
from lfan.features.frames import Sampling
from lfan.inference.export_format import DESCRIPTION, NETWORK, Export, ExportedStream, graph_of
from lfan.inference.identity import model_digest
from lfan.io.files import write_json, write_text, writing
from lfan.io.tensors import write_tensors
from lfan.kinds import Network
from lfan.models.decoders.borrowing import BorrowingDecoder
from lfan.ranking.corrections import STREAM
from lfan.ranking.profiles import PROFILES
from lfan.ranking.ranker import RARITY, VOCABULARY
from lfan.runtime.errors import LfanError
from lfan.runtime.extras import require_extra
from lfan.structures import Features, Stream, UnpairedStream

CPU = torch.device("cpu")

log = logging.getLogger(__name__)


def export(model: str | Path | None = None, *, out: str | Path, overrides: Sequence[str] = ()) -> Path:
    """Write a model, by default the starter, into the new folder `out`, which appears only when whole.

    It is ONNX, which `Captioner` runs without torch. A vision-language model becomes a transformers folder.
    """
    out = Path(out)
    if out.is_file() or any(out.glob("*")):
        raise LfanError(f"{out} exists and is not empty. Choose a new folder for --out.")
    saved = load_checkpoint(model, overrides)
    if is_foreign(saved.folder):
        raise LfanError(f"{model} is a transformers model already. Export one that `lfan finetune` made.")
    with writing(out):
        out.absolute().parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f".{out.name[:50]}.", dir=out.absolute().parent) as beside:
            (folder := Path(beside, "export")).mkdir()
            if takes_prompt(saved.folder):
                from lfan.exporting.merged import write_merged

                write_merged(saved, folder)
            else:
                _write_onnx(saved, folder)
            folder.replace(out)
    return out


@torch.no_grad()
def _write_onnx(saved: Checkpoint, folder: Path) -> None:
    require_extra("export", "Exporting", "onnx", "onnxscript", "onnxruntime")
    from lfan.exporting.graphs import write_search

    description, network = saved.description, saved.network()
    if not (recipe := description.recipe):
        raise LfanError("This model was trained on ready-made features, so it has no extractors to export.")
    if not description.model.decoder or isinstance(network.decoder, BorrowingDecoder):
        raise LfanError("Only a model with a decoder of its own, and not a pretrained one, exports to ONNX.")
    if type(network).propose is not Network.propose:
        raise LfanError("This kind of model writes its own `propose`, and only `find` can be exported.")
    network.require_searchable(description.search)

    streams, trial = _write_streams(saved, folder)
    log.info("Exporting the network and its search.")
    write_search(network, description.search, _one_video(trial, streams), folder / NETWORK)

    saved.vocabulary.save(folder / VOCABULARY)
    write_tensors(folder / RARITY, vars(saved.rarity))
    write_tensors(folder / PROFILES, vars(saved.corpus.profiles))
    if saved.corrections:
        saved.corrections.write(folder)
    own = model_digest(network, saved.folder / WEIGHTS, description.search, recipe)
    written = Export(
        streams=streams,
        dtype=recipe.dtype,
        search=description.search,
        terms=terms_of(saved.folder, description),
        digest=hashlib.sha256(f"{own} as ONNX".encode()).hexdigest(),
    )
    write_json(folder / DESCRIPTION, written.plain())
    for file in files("lfan.exporting").joinpath("assets").iterdir():
        write_text(folder / file.name, file.read_text().replace("{version}", version("lfan")))


def _write_streams(saved: Checkpoint, folder: Path) -> tuple[dict[str, ExportedStream], dict[str, Features]]:
    """And each one's features of a trial picture."""
    from lfan.exporting.graphs import framing_of, write_backbone
    from lfan.exporting.int8 import quantize

    description, recipe = saved.description, saved.description.recipe
    assert recipe
    extractors = Featurizer(recipe, CPU, float32=recipe.streams).load(description.streams)
    description.require_same_weights(weights_digests(recipe, description.weights_digests))
    named = {name: f"The {recipe.streams[name].type} extractor of the stream {name!r}" for name in extractors}
    framings = {name: framing for name, it in extractors.items() if (framing := framing_of(it))}
    for name in extractors.keys() - framings.keys():
        raise LfanError(f"{named[name]} cannot be exported. docs/export.md lists those that can.")

    streams, trial = {}, {}
    for name, extractor in extractors.items():
        log.info("Exporting the stream %r.", name)
        own, file = recipe.of_stream(name), folder / graph_of(name)
        trial[name] = write_backbone(extractor, framings[name], file, named[name])
        if is_int8 := getattr(own.extractor, "int8", False):
            quantize(file)
        is_grouped = len(extractor.groups(1)[0]) > 1
        streams[name] = ExportedStream(
            sampling=Sampling(frames=own.frames, fps=own.fps),
            kind=trial[name].kind,
            offsets=tuple(extractor.offsets),
            framing=framings[name],
            groups=[extractor.groups(rows + 1) for rows in range(own.frames)] if is_grouped else None,
            precision="int8" if is_int8 else "float32",
        )
    return streams, trial


def _one_video(trial: dict[str, Features], streams: dict[str, ExportedStream]) -> dict[str, Stream]:
    """A batch of one, with as many frames as the recipe ever gives."""
    samplings = {name: it.sampling for name, it in streams.items() if name != STREAM}
    full = {name: trial[name].resampled(it.frames) for name, it in samplings.items()}
    video = to_device(stack_videos([full]), CPU)
    if len(set(samplings.values())) == 1:
        return video
    return {
        name: UnpairedStream(it.values, it.mask, it.boxes, lengths=torch.tensor([samplings[name].frames]))
        for name, it in video.items()
    }
