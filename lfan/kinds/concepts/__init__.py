"""Captioning in two steps: find the words that people would use of a clip, and make a sentence of them."""
