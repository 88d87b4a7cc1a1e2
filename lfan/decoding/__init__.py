"""From a decoder to ranked captions: beam search, sampling and reranking."""
