"""Confidence intervals for scores, given that the clips are a sample."""

from lfan.metrics.verdict import interval

__all__ = ["interval"]
