"""Captioning videos: the `Captioner`, shots, subtitles and whole libraries."""
