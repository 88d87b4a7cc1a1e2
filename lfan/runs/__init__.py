"""Experiments from file to scores, and the folders that they write."""
