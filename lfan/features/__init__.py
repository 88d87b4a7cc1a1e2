"""Frames to streams of features, and streams on disk."""
