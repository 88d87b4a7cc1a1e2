"""Captioning with the help of a caption corpus, whose entries share an embedding space with video."""
