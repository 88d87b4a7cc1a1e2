"""From the content of a model folder to a captioner."""

from lfan.concepts.captioner import ConceptCaptioner
from lfan.concepts.model import ConceptFinder, ConceptModel
from lfan.decoding.captioner import DecodingCaptioner, FeatureCaptioner
from lfan.io.tensors import blaming
from lfan.retrieval.captioner import retrieving_captioner
from lfan.runs.saved_model import WEIGHTS, SavedModel
from lfan.runs.size_check import require_no_larger


def build_captioner(saved: SavedModel) -> FeatureCaptioner:
    """With random weights."""
    section, streams, vocabulary = saved.description.model, saved.description.streams, saved.vocabulary
    if section.retrieval and saved.bank:
        return retrieving_captioner(
            section.retrieval, section.network, streams, saved.bank, vocabulary, saved.rarity
        )
    assert section.network
    if (concepts := section.concepts) and saved.bank and saved.bank.profiles:
        finder = ConceptFinder(concepts, saved.bank, len(vocabulary), streams[concepts.stream].width)
        model = ConceptModel(section.network, finder, streams, len(vocabulary), vocabulary.special_ids)
        return ConceptCaptioner(model, vocabulary, saved.rarity, profiles=saved.bank.profiles)
    network = section.network.build(streams, len(vocabulary), vocabulary.special_ids)
    return DecodingCaptioner(network, vocabulary, saved.rarity)


def restore_captioner(saved: SavedModel) -> FeatureCaptioner:
    """With the saved weights, on the CPU. Captioning needs none of the objectives' weights."""
    weights = {name: tensor for name, tensor in saved.weights.items() if not name.startswith("objectives.")}
    with blaming(saved.folder / WEIGHTS):
        require_no_larger(lambda: build_captioner(saved), weights)
        captioner = build_captioner(saved)
        captioner.network.load_state_dict(weights)
    captioner.network.eval()
    return captioner


def parameter_count(saved: SavedModel) -> int:
    """The model's and its objectives'."""
    tensors = [*restore_captioner(saved).network.parameters(), *saved.weights_below("objectives.").values()]
    return sum(tensor.numel() for tensor in tensors)
