"""Whole models. Each kind is one subclass of `Network`, which a section of its name in `model` picks."""

from lfan.config.tables import PartTable
from lfan.kinds.network import Network

KINDS = PartTable(
    "lfan.kinds",
    Network,
    {
        "retrieval": "lfan.kinds.retrieval:RetrievingNetwork",
        "concepts": "lfan.kinds.concepts.network:ConceptNetwork",
    },
)
