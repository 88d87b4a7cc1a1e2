"""What a model knows of words, of a caption corpus, and of the training clips' pictures.

V counts words, G entries, M the words kept for an entry, and P the entries that have a picture.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.kinds.concepts.alignment import whitening
from lfan.kinds.corpus import CaptionCorpus
from lfan.metrics.cider import Tokens
from lfan.models.layers.masking import masked_mean
from lfan.structures import Stream
from lfan.text.vocabulary import SPECIAL_TOKENS

FIRST_WORD = len(SPECIAL_TOKENS)
WORDS_PER_ENTRY = 32
BLUR_AMONG = 40  # the nearest entries, of which text-only training mixes some in
MANY_CAPTIONS = 4  # from this many, a word that only one of an entry's captions has is taken for chance


class Likeness(NamedTuple):
    """Cosines with a batch of clips. They are -inf at a clip's own entry, which holds the answer."""

    frames: Tensor  # [B, V]: each word's with its best frame
    words: Tensor  # [B, V]
    aligned: Tensor  # [B, V]: products, after the maps that were learnt from pairs
    texts: Tensor  # [B, G]
    pictures: Tensor  # [B, P]


class ConceptIndex(nn.Module):
    """Keys are centred and held as int8, which halves a model's size. An entry's key is a sum of words'."""

    word_keys: Tensor  # [V, D]; zero for a word that was never embedded
    word_centre: Tensor  # [D]
    entry_words: Tensor  # [G, M]
    entry_shares: Tensor  # [G, M]: of the entry's captions, those that have the word
    entry_norms: Tensor  # [G]: the length of its key, after `key_map`
    entry_centre: Tensor  # [D]
    picture_keys: Tensor  # [P, D]
    picture_centre: Tensor  # [D]
    picture_whitening: Tensor  # [D, D]: for comparing pictures with each other
    query_map: Tensor  # [D, D]: with `key_map`, for comparing pictures with entries
    key_map: Tensor

    def __init__(self, corpus: CaptionCorpus, words: int, width: int) -> None:
        super().__init__()
        self.corpus, entries = corpus, len(corpus)
        self.pictured = [corpus.numbers[name] for name in corpus.pictured]
        self.register_buffer("word_keys", torch.zeros(words, width, dtype=torch.int8))
        self.register_buffer("entry_words", torch.zeros(entries, WORDS_PER_ENTRY, dtype=torch.int32))
        self.register_buffer("entry_shares", torch.zeros(entries, WORDS_PER_ENTRY))
        self.register_buffer("entry_norms", torch.ones(entries))
        self.register_buffer("picture_keys", torch.zeros(len(self.pictured), width, dtype=torch.int8))
        for kind in ("word", "entry", "picture"):
            self.register_buffer(f"{kind}_centre", torch.zeros(width))
        for name in ("picture_whitening", "query_map", "key_map"):
            self.register_buffer(name, torch.eye(width))
        self.register_load_state_dict_post_hook(_forget_tables)

    @cached_property
    def tables(self) -> "_Tables":
        words, shares = self.entry_words.long(), self.entry_shares
        priors = torch.zeros(len(self.word_keys), device=words.device)
        priors = priors.index_add_(0, words.flatten(), shares.flatten()) / len(words)
        holders = words[shares > 0].bincount(minlength=len(priors))
        rarities = (len(words) / holders.clamp(min=1)).log()
        unit_words, unit_pictures = (
            F.normalize(keys.float()) for keys in (self.word_keys, self.picture_keys)
        )
        pictured = torch.tensor(self.pictured, dtype=torch.long, device=words.device)
        return _Tables(unit_words, unit_pictures, pictured, words, shares * rarities[words], priors, rarities)

    def set_words(self, embeddings: Tensor) -> None:
        """`embeddings` are those of the ordinary words, in order."""
        self.word_centre.copy_(F.normalize(embeddings).mean(dim=0))
        self.word_keys[FIRST_WORD:] = as_int8(F.normalize(F.normalize(embeddings) - self.word_centre))
        _forget_tables(self)

    def set_entries(self, entries: Sequence[Sequence[Tokens]]) -> None:
        """The last entries, from their captions."""
        rows = range(len(self.entry_words) - len(entries), len(self.entry_words))
        for row, captions in zip(rows, entries, strict=True):
            words, shares = word_shares(captions)
            kept = shares > (1.5 / len(captions) if len(captions) >= MANY_CAPTIONS else 0)
            shares, order = shares[kept].sort(descending=True, stable=True)
            count = min(len(order), WORDS_PER_ENTRY)
            self.entry_words[row, :count], self.entry_shares[row, :count] = (
                words[kept][order][:count],
                shares[:count],
            )
        _forget_tables(self)
        if len(rows) == len(self.entry_words):
            self.entry_centre.zero_()
            self.entry_centre.copy_(self.entry_keys(torch.tensor(rows)).mean(dim=0))
        self._measure(torch.tensor(rows))

    def set_maps(self, query_map: Tensor, key_map: Tensor) -> None:
        self.query_map.copy_(query_map)
        self.key_map.copy_(key_map)
        self._measure(torch.arange(len(self.entry_words)))

    def set_pictures(self, clips: Sequence[Stream]) -> None:
        """The last pictures, from a stream for each. If that is all, they also set their scaling."""
        means = torch.cat([_mean_direction(clip) for clip in clips])
        if len(means) == len(self.picture_keys):
            self.picture_centre.copy_(means.mean(dim=0))
            self.picture_whitening.copy_(whitening(F.normalize(means - self.picture_centre)))
        self.picture_keys[-len(means) :] = as_int8((means - self.picture_centre) @ self.picture_whitening)
        _forget_tables(self)

    def query(self, stream: Stream) -> Tensor:
        """[B, D]."""
        return F.normalize(_mean_direction(stream) - self.picture_centre)

    def frame_directions(self, stream: Stream) -> Tensor:
        """[B, T, D]. Pictures and texts lie apart (the modality gap), so each is centred on its own mean."""
        return F.normalize(F.normalize(stream.values, dim=-1) - self.picture_centre, dim=-1)

    def forward(self, stream: Stream, video_ids: Sequence[str] = ()) -> Likeness:
        tables, query = self.tables, self.query(stream)
        frames = (self.frame_directions(stream) @ tables.words.T).masked_fill(~stream.mask[..., None], -1)
        words, is_own = query @ tables.words.T, self.corpus.is_own(video_ids, query.device)
        mapped = F.normalize(query @ self.query_map) @ self.key_map.T
        aligned = mapped @ tables.words.T
        return Likeness(
            frames.amax(dim=1),
            words,
            aligned,
            (self._with_entries(mapped, aligned) / self.entry_norms).masked_fill(is_own, -torch.inf),
            (F.normalize(query @ self.picture_whitening) @ tables.pictures.T).masked_fill(
                is_own[:, tables.pictured], -torch.inf
            ),
        )

    def imagined(self, entry_ids: Sequence[str], blur: int) -> Tensor:
        """Shares [B, V] for entries without video: their own, blurred by like entries as detection blurs."""
        own = self.corpus.numbers_of(entry_ids, self.word_keys.device)
        query = F.normalize(self.entry_keys(own))
        cosines = self._with_entries(query, query @ self.tables.words.T) / self._unmapped_norms
        near = cosines.topk(min(BLUR_AMONG, len(self.corpus))).indices
        others = near.gather(1, torch.randint(near.shape[1], [len(own), blur], device=own.device))
        weights = torch.rand(len(own), 1 + blur, device=own.device) ** 2
        weights[:, 0] = weights[:, 0].sqrt()
        return self.shares_in(torch.cat([own[:, None], others], dim=1), F.normalize(weights, p=1))

    def shares_in(self, entries: Tensor, weights: Tensor) -> Tensor:
        """Each word's share [B, V] in the mix of `entries` [B, K] with `weights` [B, K]."""
        words, shares = self.tables.entry_words[entries], self.entry_shares[entries] * weights[..., None]
        mixed = shares.new_zeros(len(entries), len(self.word_keys))
        return mixed.scatter_add_(1, words.flatten(1), shares.flatten(1))

    @cached_property
    def _unmapped_norms(self) -> Tensor:
        return self.entry_keys(torch.arange(len(self.entry_words))).norm(dim=1).clamp(min=1e-3)

    def _measure(self, entries: Tensor) -> None:
        self.entry_norms[entries] = (self.entry_keys(entries) @ self.key_map).norm(dim=1).clamp(min=1e-3)

    def entry_keys(self, entries: Tensor) -> Tensor:
        tables = self.tables
        words, weights = tables.entry_words[entries], tables.entry_weights[entries]
        return (
            F.embedding_bag(words, tables.words, per_sample_weights=weights, mode="sum") - self.entry_centre
        )

    def _with_entries(self, query: Tensor, words: Tensor) -> Tensor:
        """The product with a sum of keys is the sum of the products, so entries' keys are never stored."""
        entries, weights = self.tables.entry_words, self.tables.entry_weights
        if torch.compiler.is_exporting():  # ONNX would loop over the entries
            sums = (words.T[entries] * weights[..., None]).sum(dim=1)
        else:
            sums = F.embedding_bag(entries, words.T.contiguous(), per_sample_weights=weights, mode="sum")
        return sums.T - (query @ self.entry_centre)[:, None]

    def _apply(self, *arguments, **options):  # type: ignore[no-untyped-def]
        _forget_tables(self)  # they would stay on the old device
        return super()._apply(*arguments, **options)


class _Tables(NamedTuple):
    """What follows from the buffers."""

    words: Tensor  # [V, D], of unit length
    pictures: Tensor  # [P, D], of unit length
    pictured: Tensor  # [P]: each picture's entry
    entry_words: Tensor  # [G, M]
    entry_weights: Tensor  # [G, M]: TF-IDF
    priors: Tensor  # [V]: the mean share
    rarities: Tensor  # [V]: IDF


def word_shares(captions: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
    """The words of these captions, and the share of the captions that has each."""
    used = [word for caption in captions for word in set(caption) if word >= FIRST_WORD]
    words, counts = torch.tensor(used, dtype=torch.long).unique(return_counts=True)
    return words, counts / len(captions)


def as_int8(directions: Tensor) -> Tensor:
    """Each row is scaled to fill the range, since only its direction counts."""
    return (127 * F.normalize(directions, p=torch.inf)).round().to(torch.int8)


def _mean_direction(stream: Stream) -> Tensor:
    return F.normalize(masked_mean(F.normalize(stream.values, dim=-1), stream.mask))


def _forget_tables(index: nn.Module, *_: object) -> None:
    for name in ("tables", "_unmapped_norms"):
        vars(index).pop(name, None)
