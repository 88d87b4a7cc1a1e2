"""Captioning many files, in work that can be stopped, resumed and split."""
