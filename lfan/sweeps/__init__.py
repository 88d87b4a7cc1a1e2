"""Variants × seeds, to one table."""
